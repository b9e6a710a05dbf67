#include "store/shared_disk.h"

#include <string.h>

#include "base/file.h"
#include "device/host.h"

static const char *shared_name(const char *type)
{
    static const char *const names[][2] = {
        {"nfs", "NFS"},
        {"nfs4", "NFS"},
        {"lustre", "Lustre"},
        {"gpfs", "GPFS"},
        {"beegfs", "BeeGFS"},
        {"ceph", "CephFS"},
        {"cifs", "SMB"},
        {"smb3", "SMB"},
        {"panfs", "PanFS"},
        {"wekafs", "WekaFS"},
        {"fuse.glusterfs", "GlusterFS"},
        {"fuse.sshfs", "SSHFS"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (str_equal(type, names[i][0]))
            return names[i][1];
    return NULL;
}

/* The kernel writes a space as \040. */
static void unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
}

/* Of the longest mount point above `folder`, and of several there, the last. */
static const char *shared_name_of(const char *folder)
{
    AUTO(drop_host) struct host *host = NULL;
    AUTO(drop_text) struct text table = {0};
    AUTO(drop_strlist) struct strlist lines = {0};
    AUTO(drop_memory) char *real = realpath(folder, NULL);
    AUTO(drop_memory) char *inside = path_join(real ? real : folder, "");
    struct error unknown;
    if (host_open(&host, &unknown) < 0 || host_read(host, "proc/mounts", &table, &unknown) < 0)
        return NULL;
    strlist_split(&lines, text_str(&table), "\n");
    const char *name = NULL;
    size_t longest = 0;
    for (size_t i = 0; i < lines.count; i++) {
        AUTO(drop_strlist) struct strlist fields = {0};
        strlist_split(&fields, lines.items[i], " ");
        if (fields.count < 3)
            continue;
        unescape(fields.items[1]);
        AUTO(drop_memory) char *point = path_join(fields.items[1], "");
        if (str_starts(inside, point) && strlen(point) >= longest) {
            longest = strlen(point);
            name = shared_name(fields.items[2]);
        }
    }
    return name;
}

char *shared_disk_advice(const struct workspace *workspace)
{
    const char *name = shared_name_of(workspace->db_folder);
    if (!name)
        return NULL;
    return xformat(
        "the databases are on %s, where locks may not hold between hosts and replacing a "
        "file breaks its readers; put them on a local disk with --db-dir or "
        "$RACKDYNO_DB_DIR",
        name);
}

int shared_disk_blame(const struct workspace *workspace, struct error *err)
{
    AUTO(drop_memory) char *advice = shared_disk_advice(workspace);
    bool unexplained = err->kind == ERR_SYSTEM && !strstr(err->message, "No space left");
    return advice && unexplained ? error_hint(err, "%s", advice) : -1;
}
