/* From a profile's measurements to a card that can be simulated, and how well that predicts. */
#pragma once

#include "governor/profile.h"
#include "serving/card.h"

/* Fits the terms. Those that the points say little of stay near values that are usual for a card of
 * that speed and power. Fails with ERR_INPUT if decode was measured at fewer than three clocks. */
MUST_CHECK int calibrate(const struct profile *profile, struct card *out, struct error *err);

/* Whether it has all that a fit needs. */
bool calibrate_can_use(const struct profile_point *point);
/* The point's typical step. */
struct step calibrate_step(const struct card *card, const struct profile_point *point);
/* These two give a usual value where the point has none. */
double calibrate_concurrency(const struct profile_point *point);
double calibrate_prompt_tokens(const struct profile_point *point);

enum { FAR_OFF_PCT = 10 };

/* Leaves out each locked clock and each power limit in turn, but for the lowest and the highest,
 * and simulates its points. Adds their errors and the medians to `answer`. */
MUST_CHECK int calibrate_check(const struct profile *profile, json_t *answer, struct error *err);
