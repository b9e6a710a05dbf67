/* The power model of a curve. */
#pragma once

#include "sweep/advice_choice.h"

/* Adds `model`, in watts at the boundary, and `model_reason`: one of the two is null.
 * `every_point` fits the plateau and the glitches in power too. */
void advice_put_model(json_t *answer, const struct comparison *comparison, bool every_point);
