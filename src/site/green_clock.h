/* Noticing that a meter and HPL disagree about the time zone. */
#pragma once

#include "site/green_core.h"

#define GREEN_SURROUNDINGS_NS (10 * NS_PER_MIN)

/* `spans` are of the meter's `channel`, with GREEN_SURROUNDINGS_NS around the core phase. Unless
 * the core phase stands out from those, it looks for a load at whole and half hours before and
 * after. Finding one is ERR_INPUT, or a warning if the user has vouched for the times with their
 * offsets. */
MUST_CHECK int green_clock_check(const struct green_meter *meter, const char *workspace,
                                 const char *channel, const struct green_spans *spans,
                                 const struct green_core *core, struct strlist *warnings,
                                 struct error *err);
