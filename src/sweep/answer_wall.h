/* Wall power in the answer of a stored sweep. */
#pragma once

#include "site/wall.h"

/* In these, `counted` says of each run whether the answer is made from it. */

/* Readies an answer at the wall: clears `counted` for the runs that it must do without, and says so
 * in `notes`. ERR_UNAVAILABLE, with the reason, if no target has wall power at every setting. */
MUST_CHECK int sweep_wall_select(const struct runs *runs, const struct wall_powers *walls,
                                 bool *counted, struct strlist *notes, struct error *err);
/* Puts the wall's figures in the place of the node's own, in a result.json in memory. */
void sweep_wall_adopt(const struct wall_power *wall, json_t *result, struct strlist *notes);
/* The answer's `wall`, for the caller to release. Unless `used`, `notes` gets the measured
 * overhead. */
NEVER_NULL json_t *sweep_wall_summary(const struct runs *runs, const struct wall_powers *walls,
                                      const bool *counted, bool used, struct strlist *notes);
