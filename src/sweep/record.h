/* A sweep as the workspace holds it: what it was to do, and how far it got. */
#pragma once

#include "job/sweep_spec.h"
#include "store/workspace.h"

/* Starts as {0}. */
struct sweep_record {
    char *id, *folder;
    json_t *description; /* its campaign.json */
    struct sweep_spec spec;
    struct strlist nodes;      /* all that it is to cover, sorted */
    struct strlist unfinished; /* those that have runs left, sorted */
    size_t last_job;           /* the highest number so far */
};

/* Adds the ids of the workspace's sweeps, the oldest first. */
MUST_CHECK int sweep_list(const struct workspace *workspace, struct strlist *ids,
                          struct error *err);
/* `word` is an id, the start of one, or "last". Fails with ERR_INPUT if it names no one sweep. */
MUST_CHECK int sweep_record_load(const struct workspace *workspace, const char *word,
                                 struct sweep_record *out, struct error *err);
void drop_sweep_record(struct sweep_record *record);
