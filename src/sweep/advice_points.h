/* A curve's points in the answer, and the warnings that they call for. */
#pragma once

#include "sweep/advice_choice.h"

/* Adds `points`. */
void advice_put_points(json_t *answer, const struct comparison *comparison);
/* Adds sentences on glitches and on clocks that were not reached. */
void advice_warn_of_points(const struct curve *curve, struct strlist *warnings);
/* Adds one if the setting is the lowest tried of a knob, so that a better one may lie below. */
void advice_warn_of_edge(const struct curve *curve, const json_t *setting,
                         struct strlist *warnings);
