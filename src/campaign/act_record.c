#include "campaign/act_record.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "store/journal.h"

#define ACTIONS_FOLDER "actions"

static int lock(struct act_record *record, const char *name, int64_t patience_ns, struct error *err)
{
    AUTO(drop_memory) char *path = xformat("%s/%s.lock", record->folder, name);
    record->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (record->lock_fd < 0)
        return error_from_errno(err, errno, "cannot open '%s'", path);
    int64_t deadline_ns = clock_mono_ns() + patience_ns;
    while (fcntl(record->lock_fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0) {
        if (errno != EAGAIN && errno != EACCES) {
            error_from_errno(err, errno, "cannot lock '%s'", path);
            return error_hint(err, "acting needs a file system with locks; on Lustre, mount it "
                                   "with the flock option");
        }
        if (clock_mono_ns() > deadline_ns || interrupt_signal()) {
            error_set(err, ERR_SYSTEM, "another rackdyno holds '%s'", path);
            return error_hint(err, "try again when it has ended");
        }
        clock_sleep_ns(50 * NS_PER_MS);
    }
    return 0;
}

int act_record_peek(const struct workspace *workspace, const char *name, json_t **out,
                    struct error *err)
{
    AUTO(drop_memory) char *path = xformat("%s/" ACTIONS_FOLDER "/%s.json", workspace->root, name);
    if (json_load_document(path, 512 * MIB, out, err) == 0)
        return 0;
    if (err->kind == ERR_INPUT) {
        err->kind = ERR_SYSTEM;
        error_hint(err, "mend or delete the file; journal.jsonl beside it says what was done");
    }
    if (err->kind != ERR_UNAVAILABLE)
        return -1;
    *out = json_document();
    return 0;
}

int act_record_open(const struct workspace *workspace, const char *name, int64_t patience_ns,
                    struct act_record *out, struct error *err)
{
    out->folder = path_join(workspace->root, ACTIONS_FOLDER);
    out->path = xformat("%s/%s.json", out->folder, name);
    if (folder_make(out->folder, err) < 0 || lock(out, name, patience_ns, err) < 0)
        return -1;
    return act_record_peek(workspace, name, &out->document, err);
}

int act_record_save(const struct act_record *record, struct error *err)
{
    return json_save(record->path, record->document, err);
}

int act_record_log(const struct act_record *record, const char *action, const char *subject,
                   const char *campaign, const char *detail, struct error *err)
{
    AUTO(drop_fd) int fd = journal_open(record->folder, err);
    AUTO(drop_json) json_t *event = json_document();
    json_put_time(event, "time", clock_utc_ns());
    json_put_text(event, "action", action);
    json_put_text(event, "subject", subject);
    json_put_text(event, "campaign", campaign);
    json_put_text(event, "detail", detail);
    return fd < 0 ? -1 : journal_append(fd, event, false, err);
}

int act_record_history(const struct workspace *workspace, json_t **out, struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(workspace->root, ACTIONS_FOLDER);
    int64_t offset = 0;
    *out = json_array();
    return journal_read(folder, &offset, *out, err);
}

json_t *act_record_part(json_t *parent, const char *key)
{
    json_t *part = json_object_get(parent, key);
    if (json_is_object(part))
        return part;
    part = json_object();
    if (json_object_set_new(parent, key, part) < 0)
        abort();
    return part;
}

void drop_act_record(struct act_record *record)
{
    free(record->folder);
    free(record->path);
    json_decref(record->document);
    drop_fd(&record->lock_fd);
    *record = ACT_RECORD_CLOSED;
}
