/* The answer of a stored sweep, from its run folders. */
#pragma once

#include "store/workspace.h"
#include "sweep/advice.h"

/* Leaves a request's objective open. */
#define OBJECTIVE_AS_SWEPT ((enum objective)(OBJECTIVE_ED2P + 1))

/* `campaign` is a sweep's id, the start of one, or "last". The workspace need only be located. What
 * `request` leaves open is taken from the options of the sweep itself.
 *
 * Gives what advice_make() or packing_make() gives, for the caller to release and sweep_print() to
 * print, with `format_version`, `campaign`, `kind` ("settings" or "packing"), `complete`,
 * `unfinished_nodes[]` and `wall`. Fails with ERR_INPUT if there is no such sweep, or it has no
 * good run; and with ERR_UNAVAILABLE if it lacks the wall power that was asked for. */
MUST_CHECK int sweep_answer(const struct workspace *workspace, const char *campaign,
                            const struct advice_request *request, json_t **out, struct error *err);
