#include "diagnosis/ack.h"

#include <errno.h>
#include <string.h>

#include "base/env.h"
#include "base/file.h"

static char *ack_path(const struct workspace *workspace, const char *id)
{
    return xformat("%s/acks/%s.json", workspace->root, id);
}

bool is_finding_id(const char *word)
{
    return str_starts(word, "f-") && strlen(word) == 14 &&
           strspn(word + 2, "0123456789abcdef") == 12;
}

void acks_apply(const struct workspace *workspace, struct findings *findings,
                struct acknowledged *out)
{
    out->acks = out->acks ? out->acks : json_array();
    for (size_t i = 0; i < findings->count;) {
        AUTO(drop_memory) char *path = ack_path(workspace, finding_id(&findings->items[i]).text);
        AUTO(drop_json) json_t *ack = NULL;
        struct error none;
        if (json_load_document(path, MIB, &ack, &none) < 0 ||
            json_get_time_ns(ack, "until") <= clock_utc_ns()) {
            i++;
            continue;
        }
        json_array_append(out->acks, ack);
        findings_move(findings, i, &out->findings);
    }
}

void drop_acknowledged(struct acknowledged *acknowledged)
{
    drop_findings(&acknowledged->findings);
    json_decref(TAKE(acknowledged->acks));
}

int ack_write(const struct workspace *workspace, const char *id, int64_t until_utc_ns,
              const char *reason, json_t **out, struct error *err)
{
    AUTO(drop_memory) char *path = ack_path(workspace, id);
    AUTO(drop_memory) char *folder = path_parent(path);
    *out = json_document();
    json_put_text(*out, "finding", id);
    json_put_time(*out, "until", until_utc_ns);
    json_put_text(*out, "reason", reason);
    json_put_text(*out, "user", env_get("SUDO_USER") ? env_get("SUDO_USER") : env_get("USER"));
    json_put_time(*out, "time", clock_utc_ns());
    return folder_make(folder, err) < 0 ? -1 : json_save(path, *out, err);
}

int ack_clear(const struct workspace *workspace, const char *id, struct error *err)
{
    AUTO(drop_memory) char *path = ack_path(workspace, id);
    if (unlink(path) == 0)
        return 0;
    return errno == ENOENT ? error_set(err, ERR_INPUT, "%s has not been acknowledged", id)
                           : error_from_errno(err, errno, "cannot remove '%s'", path);
}
