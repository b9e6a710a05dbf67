#include "knob/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "knob/owner.h"

#define SUFFIX ".json"
#define LOCK_PATIENCE_NS (20 * NS_PER_S)

void drop_entry(struct entry *entry)
{
    json_decref(entry->saved);
    *entry = (struct entry){0};
}

const struct gpu *entry_gpu(const struct entry *entry)
{
    return entry->knob->per_gpu ? &entry->gpu : NULL;
}

enum entry_state entry_state(const struct host *host, const struct entry *entry)
{
    if (!entry->holder.token[0])
        return ENTRY_LEFT;
    return owner_alive(host, entry->holder.token) ? ENTRY_HELD : ENTRY_ABANDONED;
}

static void put_party(json_t *object, const struct party *party)
{
    json_put_text(object, "purpose", party->purpose);
    json_put_integer(object, "pid", party->pid);
    json_put_integer(object, "uid", party->uid);
    json_put_time(object, "since", party->since_utc_ns);
}

json_t *entry_describe(const struct entry *entry, enum entry_state state)
{
    static const char *const state_names[] = {"held", "abandoned", "left"};
    const struct gpu *gpu = entry_gpu(entry);
    json_t *object = json_object();
    json_put_text(object, "knob", entry->knob->name);
    json_object_set_new(object, "gpu", gpu ? json_integer(gpu->node_index) : json_null());
    json_put_text(object, "uuid", gpu ? gpu->uuid : NULL);
    json_object_set_new(object, "value", knob_value_to_json(entry->knob, entry->value));
    json_put_text(object, "state", state_names[state]);
    put_party(object, state == ENTRY_LEFT ? &entry->setter : &entry->holder);
    return object;
}

int entry_refuse(const struct entry *entry, enum entry_state state, struct error *err)
{
    struct knob_label label = knob_label(entry->knob, entry_gpu(entry));
    const struct party *party = state == ENTRY_LEFT ? &entry->setter : &entry->holder;
    if (state == ENTRY_LEFT) {
        error_set(err, ERR_SYSTEM, "%s was left at %s by 'knob set' (uid %" PRId64 ", at %s)",
                  label.text, knob_format(entry->knob, entry->left_value).text, party->uid,
                  time_format(party->since_utc_ns).text);
        return error_hint(err, "that user or root can undo it: rackdyno knob restore --all");
    }
    error_set(err, ERR_SYSTEM, "%s is held by '%s' (pid %" PRId64 ", uid %" PRId64 ", since %s)",
              label.text, party->purpose, party->pid, party->uid,
              time_format(party->since_utc_ns).text);
    return error_hint(err, "wait for that process, or end it, which restores the knob");
}

struct entry_key knob_journal_key(const struct knob *knob, const struct gpu *gpu)
{
    struct entry_key key;
    snprintf(key.text, sizeof key.text, "%s%s%s", knob->name, knob->per_gpu ? "." : "",
             knob->per_gpu ? gpu->uuid : "");
    return key;
}

void knob_journal_list(const struct host *host, struct strlist *keys)
{
    AUTO(drop_strlist) struct strlist names = {0};
    host_list(host, JOURNAL_FOLDER, "cpu-", &names);
    host_list(host, JOURNAL_FOLDER, "gpu-", &names);
    for (size_t i = 0; i < names.count; i++)
        if (str_ends(names.items[i], SUFFIX))
            strlist_adopt(keys, xstrndup(names.items[i], strlen(names.items[i]) - strlen(SUFFIX)));
}

static char *entry_path(const struct host *host, const char *key)
{
    return xformat("%s/" JOURNAL_FOLDER "/%s" SUFFIX, host->root, key);
}

static void get_text(const json_t *object, const char *key, char *out, size_t size)
{
    const char *text = json_get_text(object, key);
    snprintf(out, size, "%s", text ? text : "");
}

static struct party read_party(const json_t *object)
{
    struct party party = {.pid = json_get_integer(object, "pid"),
                          .uid = json_get_integer(object, "uid"),
                          .since_utc_ns = json_get_time_ns(object, "since")};
    get_text(object, "token", party.token, sizeof party.token);
    get_text(object, "purpose", party.purpose, sizeof party.purpose);
    get_text(object, "job", party.job, sizeof party.job);
    return party;
}

static void write_party(json_t *file, const char *key, const struct party *party)
{
    json_t *object = json_object();
    put_party(object, party);
    json_put_text(object, "token", party->token);
    json_put_text(object, "job", party->job);
    json_object_set_new(file, key, object);
}

static bool parse_entry(json_t *file, const char *key, struct entry *out)
{
    const json_t *gpu = json_object_get(file, "gpu");
    struct entry entry = {
        .knob = knob_named(json_get_text(file, "knob")),
        .gpu = {.vendor = str_equal(json_get_text(gpu, "vendor"), "amd") ? GPU_AMD : GPU_NVIDIA,
                .node_index = (unsigned)json_get_integer(gpu, "index")},
        .saved = json_object_get(file, "saved"),
        .min = json_get_number(file, "min"),
        .max = json_get_number(file, "max"),
        .value = json_get_number(file, "value"),
        .restore_mhz = json_get_number(file, "restore_mhz"),
        .holder = read_party(json_object_get(file, "holder")),
        .left_value = json_get_number(file, "left_value"),
        .setter = read_party(json_object_get(file, "setter")),
    };
    get_text(gpu, "uuid", entry.gpu.uuid, sizeof entry.gpu.uuid);
    get_text(gpu, "pci_address", entry.gpu.pci_address, sizeof entry.gpu.pci_address);
    if (!entry.knob || !json_is_object(entry.saved) ||
        !str_equal(knob_journal_key(entry.knob, &entry.gpu).text, key))
        return false;
    json_incref(entry.saved);
    *out = entry;
    return true;
}

int knob_journal_read(const struct host *host, const char *key, struct entry *out,
                      struct error *err)
{
    AUTO(drop_memory) char *path = entry_path(host, key);
    AUTO(drop_json) json_t *file = NULL;
    if (json_load_document(path, 4 * MIB, &file, err) == 0) {
        if (parse_entry(file, key, out))
            return 1;
        error_set(err, ERR_INPUT, "'%s' is not an entry of the journal", path);
    }
    if (err->kind != ERR_INPUT)
        return err->kind == ERR_UNAVAILABLE ? 0 : -1;
    err->kind = ERR_SYSTEM;
    return error_hint(err, "the old value is lost: set the device by hand, then remove that file");
}

int knob_journal_prepare(const struct host *host, struct error *err)
{
    AUTO(drop_memory) char *path = xformat("%s/" JOURNAL_FOLDER, host->root);
    struct stat info;
    if (folder_make(path, err) < 0)
        return -1;
    if (lstat(path, &info) < 0)
        return error_from_errno(err, errno, "cannot look at '%s'", path);
    /* An entry names the files that restoring will write. */
    if (host->faked || (S_ISDIR(info.st_mode) && info.st_uid == geteuid() && !(info.st_mode & 022)))
        return 0;
    error_set(err, ERR_DENIED, "'%s' is not a folder that only this user can write", path);
    return error_hint(err, "as root: chown root '%s' && chmod 755 '%s'", path, path);
}

int knob_journal_lock(const struct host *host, const char *key, struct error *err)
{
    /* Boost and the clock touch the same files, so the CPUs' knobs take turns. */
    AUTO(drop_memory) char *path =
        xformat(JOURNAL_FOLDER "/%s.lock", str_starts(key, "cpu-") ? "cpu" : key);
    int fd = openat(host->root_fd, path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot open '%s/%s'", host->root, path);
    int64_t deadline_ns = clock_mono_ns() + LOCK_PATIENCE_NS;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || clock_mono_ns() > deadline_ns) {
            error_set(err, ERR_SYSTEM, "cannot lock '%s/%s'", host->root, path);
            drop_fd(&fd);
            return error_hint(err, "another rackdyno-knob may be stuck: see the kernel log");
        }
        clock_sleep_ns(2 * NS_PER_MS);
    }
    return fd;
}

int knob_journal_write(const struct host *host, const struct entry *entry, struct error *err)
{
    AUTO(drop_json) json_t *file = json_document();
    json_put_text(file, "knob", entry->knob->name);
    if (entry_gpu(entry)) {
        json_t *gpu = json_object();
        json_put_text(gpu, "vendor", entry->gpu.vendor == GPU_AMD ? "amd" : "nvidia");
        json_put_text(gpu, "uuid", entry->gpu.uuid);
        json_put_text(gpu, "pci_address", entry->gpu.pci_address);
        json_put_integer(gpu, "index", entry->gpu.node_index);
        json_object_set_new(file, "gpu", gpu);
    }
    json_put_number(file, "min", entry->min);
    json_put_number(file, "max", entry->max);
    json_put_number(file, "value", entry->value);
    json_put_number(file, "restore_mhz", entry->restore_mhz);
    json_put_number(file, "left_value", entry->left_value);
    if (entry->holder.token[0])
        write_party(file, "holder", &entry->holder);
    if (!isnan(entry->left_value))
        write_party(file, "setter", &entry->setter);
    json_object_set(file, "saved", entry->saved);
    AUTO(drop_memory) char *path =
        entry_path(host, knob_journal_key(entry->knob, &entry->gpu).text);
    return json_save(path, file, err) < 0 ? error_wrap(err, "cannot write the journal") : 0;
}

void knob_journal_remove(const struct host *host, const char *key)
{
    AUTO(drop_memory) char *path = entry_path(host, key);
    unlink(path);
}
