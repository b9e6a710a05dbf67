/* The tables and views of results.db, and how a campaign becomes rows. The views are public, and
 * docs/store.md lists their columns. The tables, in the schema `internal`, are not. */
#pragma once

#include "store/duck.h"
#include "store/runs.h"

/* SQL for a number that is the same for all results of one metric of one part among its peers. */
#define RESULTS_SERIES_KEY                                                                         \
    "md5_number_lower(to_json([cluster, benchmark, definition, setting, origin, hardware,"         \
    " metric, unit, better, target, part_uuid])::VARCHAR)"

/* Why a run has no wall power, where no join says more. */
#define WALL_NOT_RUN "the command did not run"
#define WALL_NOT_RECORDED                                                                          \
    "nothing was recorded at that time; keep `rackdyno record` running, or fetch the history"

enum { RESULTS_PIECE_RUNS = 8192 };

MUST_CHECK int results_schema_create(const struct duck *duck, const char *workspace_id,
                                     struct error *err);
/* A database from before there was wall power lacks its tables and its view. */
bool results_schema_has_wall(const struct duck *duck);
/* Adds them if so. Where the database is open `read_only`, they last as long as the connection. */
MUST_CHECK int results_schema_add_wall(const struct duck *duck, bool read_only, struct error *err);
MUST_CHECK int results_schema_delete_wall(const struct duck *duck, const char *campaign,
                                          struct error *err);
MUST_CHECK int results_schema_delete(const struct duck *duck, const char *campaign,
                                     struct error *err);
/* Replaces all the rows of a campaign. `description` is its campaign.json, and may be NULL;
 * `finished_utc_ns` is 0 while more runs may come. It needs an open transaction, and commits it
 * after each RESULTS_PIECE_RUNS runs: after a failure the database is fit only to be discarded. */
MUST_CHECK int results_schema_put(const struct duck *duck, const char *campaign,
                                  const json_t *description, int64_t finished_utc_ns,
                                  const struct runs *runs, struct error *err);
