#include "device/cmdline.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

void cmdline_split(const char *line, struct strlist *words)
{
    while (*line) {
        size_t length = 0;
        for (bool quoted = false; line[length] && (quoted || !isspace((unsigned char)line[length]));
             length++)
            quoted ^= line[length] == '"';
        if (length)
            strlist_adopt(words, xstrndup(line, length));
        line += length ? length : 1;
    }
}

/* The short marks must end a part of the name: iommu.passthrough and vconsole.keymap are none. */
static bool names_a_secret(const char *name, size_t length)
{
    static const char *const anywhere[] = {"passw", "passphrase", "secret", "token", "cred"};
    static const char *const endings[] = {"key", "keys", "pass", "pw", "pwd", "psk", "auth"};
    AUTO(drop_memory) char *lower = xstrndup(name, length);
    for (char *letter = lower; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    for (size_t i = 0; i < COUNT_OF(anywhere); i++)
        if (strstr(lower, anywhere[i]))
            return true;
    AUTO(drop_strlist) struct strlist parts = {0};
    strlist_split(&parts, lower, "._-");
    for (size_t part = 0; part < parts.count; part++)
        for (size_t i = 0; i < COUNT_OF(endings); i++)
            if (str_ends(parts.items[part], endings[i]))
                return true;
    return false;
}

/* A login or a query in an address. */
static bool holds_a_secret(const char *value)
{
    return (strstr(value, "://") || strstr(value, "iscsi:")) && strpbrk(value, "@?");
}

/* Every '=' is tried, since settings nest: systemd.setenv=DB_PASSWORD=x. */
static void add_masked(struct text *out, const char *word)
{
    for (const char *sign = strchr(word, '='); sign; sign = strchr(sign + 1, '=')) {
        if (names_a_secret(word, (size_t)(sign - word)) || holds_a_secret(sign + 1)) {
            size_t quotes = 0;
            for (const char *letter = word; letter < sign; letter++)
                quotes += *letter == '"';
            text_format(out, "%.*s=***%s", (int)(sign - word), word, quotes % 2 ? "\"" : "");
            return;
        }
    }
    text_add(out, holds_a_secret(word) ? "***" : word);
}

char *cmdline_masked(const char *line)
{
    AUTO(drop_strlist) struct strlist words = {0};
    struct text masked = {0};
    cmdline_split(line, &words);
    for (size_t i = 0; i < words.count; i++) {
        text_add(&masked, i ? " " : "");
        add_masked(&masked, words.items[i]);
    }
    return text_take(&masked);
}

bool cmdline_is_per_node(const char *word)
{
    /* BOOT_IMAGE and initrd hold a disk's name; the kernel's release is compared by itself. */
    static const char *const starts[] = {
        "ip=",
        "BOOTIF=",
        "BOOT_IMAGE=",
        "initrd=",
        "root=/dev/",
        "resume=",
        "resume_offset=",
        "nfsroot=",
        "nfsaddrs=",
        "ifname=",
        "bootdev=",
        "rd.lvm.lv=",
        "rd.iscsi.initiator=",
        "systemd.machine_id=",
        "wwid=",
        "nid=",
        "xname=",
        "NODE=",
    };
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (str_starts(word, starts[i]))
            return true;
    return strcasestr(word, "uuid") || strcasestr(word, "hostname=");
}
