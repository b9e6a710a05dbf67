/* results.db: every run, in DuckDB. An open reader would block a writer there, so the file is never
 * changed: a copy is brought up to date and renamed over it. */
#pragma once

#include "base/strlist.h"
#include "store/duck.h"
#include "store/workspace.h"

/* Starts as {0}. */
struct results_update {
    /* May be set beforehand: what runs_load() gave for one campaign, to spare a second copy. */
    const struct runs *at_hand;
    size_t campaigns, imports, runs; /* that were read */
    struct strlist damaged;          /* a sentence for each file that could not be */
    char *advice; /* if the database has just been made on a shared file system */
};
void drop_results_update(struct results_update *update);
/* The campaign's runs: those at hand if they are all, else `loaded`, which it fills. NULL on
 * failure. */
MUST_CHECK const struct runs *results_update_runs(const struct results_update *update,
                                                  const struct workspace *workspace,
                                                  const char *campaign, struct runs *loaded,
                                                  struct error *err);

/* Reads the campaigns and imports that the database lacks in whole or in part; with `from_scratch`,
 * all of them, whatever state it is in. Takes the workspace's lock. A failure leaves the old file.
 */
MUST_CHECK int results_db_update(const struct workspace *workspace, bool from_scratch,
                                 struct results_update *out, struct error *err);

/* Adds what a higher layer makes of the runs, once they are in. */
typedef int results_supplement(const struct workspace *workspace, const struct duck *duck,
                               const struct results_update *update, struct error *err);
/* The same, with `supplement` as the last step of the change. */
MUST_CHECK int results_db_update_with(const struct workspace *workspace, bool from_scratch,
                                      results_supplement *supplement, struct results_update *out,
                                      struct error *err);

/* Opens the database for reading. ERR_UNAVAILABLE if there is none. `*stale` says whether
 * results_db_update() would add to it. */
MUST_CHECK int results_db_open(const struct workspace *workspace, struct duck *out, bool *stale,
                               struct error *err);
