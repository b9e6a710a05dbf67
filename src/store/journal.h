/* A campaign's journal.jsonl: a line for each change in the state of a job. */
#pragma once

#include "base/json.h"

/* Returns a descriptor for journal_append(). */
MUST_CHECK int journal_open(const char *campaign_folder, struct error *err);
/* With `durable`, the line is on disk when this returns. */
MUST_CHECK int journal_append(int fd, const json_t *event, bool durable, struct error *err);
/* Puts every line so far on disk. */
MUST_CHECK int journal_flush(int fd, struct error *err);
/* Adds the events after byte `*offset` to the array `events`, and moves the offset past them.
 * A line that a crash cut short is passed over. A missing journal has no events. */
MUST_CHECK int journal_read(const char *campaign_folder, int64_t *offset, json_t *events,
                            struct error *err);
