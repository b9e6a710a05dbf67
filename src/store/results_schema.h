/* The tables and views of results.db, and how a campaign becomes rows. The views are public, and
 * docs/store.md lists their columns. The tables, in the schema `internal`, are not. */
#pragma once

#include "store/duck.h"
#include "store/runs.h"

/* SQL for a number that is the same for all results of one metric of one part among its peers. */
#define RESULTS_SERIES_KEY                                                                         \
    "md5_number_lower(to_json([cluster, benchmark, definition, setting, origin, hardware,"         \
    " metric, unit, better, target, part_uuid])::VARCHAR)"

MUST_CHECK int results_schema_create(const struct duck *duck, const char *workspace_id,
                                     struct error *err);
MUST_CHECK int results_schema_delete(const struct duck *duck, const char *campaign,
                                     struct error *err);
/* Replaces all the rows of a campaign. `description` is its campaign.json, and may be NULL;
 * `finished_utc_ns` is 0 while more runs may come. */
MUST_CHECK int results_schema_put(const struct duck *duck, const char *campaign,
                                  const json_t *description, int64_t finished_utc_ns,
                                  const struct runs *runs, struct error *err);
