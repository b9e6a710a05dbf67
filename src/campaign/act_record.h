/* The workspace's actions/ folder: documents that say how things stand, and a journal. */
#pragma once

#include "base/json.h"
#include "store/workspace.h"

#define NOTIFIED_RECORD "notified"
#define DRAINED_RECORD "drained"

/* One document, locked against other writers. Starts as ACT_RECORD_CLOSED. */
struct act_record {
    char *folder, *path;
    json_t *document;
    int lock_fd;
};

#define ACT_RECORD_CLOSED ((struct act_record){.lock_fd = -1})

/* Waits up to `patience_ns` for the lock. A damaged document is an error. */
MUST_CHECK int act_record_open(const struct workspace *workspace, const char *name,
                               int64_t patience_ns, struct act_record *out, struct error *err);
MUST_CHECK int act_record_save(const struct act_record *record, struct error *err);
/* Adds a line to the journal. `subject` is a node or a finding's id; `campaign` may be NULL. */
MUST_CHECK int act_record_log(const struct act_record *record, const char *action,
                              const char *subject, const char *campaign, const char *detail,
                              struct error *err);
void drop_act_record(struct act_record *record);

/* These two take no lock and write nothing. The caller releases what they give. */
MUST_CHECK int act_record_peek(const struct workspace *workspace, const char *name, json_t **out,
                               struct error *err);
MUST_CHECK int act_record_history(const struct workspace *workspace, json_t **out,
                                  struct error *err);
/* Lends the object under `key`, adding it if need be. */
NEVER_NULL json_t *act_record_part(json_t *parent, const char *key);
