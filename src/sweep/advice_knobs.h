/* Each knob by itself, side by side: a clock against a power cap. */
#pragma once

#include "sweep/advice_choice.h"

/* Adds `knobs`. `node_power` says that the power measured is more than a cap governs. */
void advice_put_knobs(json_t *answer, const struct comparison *comparison, bool node_power);
