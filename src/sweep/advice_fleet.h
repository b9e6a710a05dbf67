/* Several targets together: their common settings, and a power budget shared among them. */
#pragma once

#include "sweep/advice_choice.h"

/* The mean target, at the settings that all of them ran. A target that ran less than half of the
 * usual number is left out, so that it does not narrow the choice for the rest. The curve may have
 * no points. The glitches of `targets` must be marked. */
struct curve fleet_curve(const struct curves *targets);
/* Adds to a common choice what it costs the target that it suits least, and `apply`, the command
 * for each target that ran it. */
void fleet_put_effects(json_t *choice, const struct curves *targets,
                       struct power_boundary boundary);
/* `budget` for the answer, for the caller to release; null if no performance was measured. */
NEVER_NULL json_t *fleet_budget(const struct curves *targets, struct power_boundary boundary,
                                double budget_w);
