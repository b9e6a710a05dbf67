/* Keeping the wall power in results.db in step with the recording. Readings may come at any time,
 * so each campaign's rows carry a stamp of the files that they were made from. */
#pragma once

#include "store/results_db.h"

/* Sets `*stale` if wall_db_update() would change something, and else leaves it. */
MUST_CHECK int wall_db_check(const struct workspace *workspace, const struct duck *duck,
                             bool *stale, struct error *err);
/* As results_db_update(), and joins the readings to the campaigns whose stamps are out of date. */
MUST_CHECK int wall_db_update(const struct workspace *workspace, bool from_scratch,
                              struct results_update *out, struct error *err);
