/* Readouts for the tests of advice: made up, or read from a table of clock, power and speed. */
#pragma once

#include "sweep/advice.h"

/* Seeded, with a mean of 0 and a sigma of 1. */
double normal_next(uint64_t *seed);

/* Adds a row, whose setting is JSON text, and lends it. */
PRINTF(4, 5)
struct readout_row *made_row(struct readout *readout, double power_w, double perf,
                             const char *setting_format, ...);
/* A card that follows Eq. 1, with W0 = 60, b1 = a1 = 0.12, a2 = 0.0008 and ft = 1005. */
double made_power_w(double clock_mhz);
/* That card from 510 to 1410 MHz, with speed equal to the clock and `noise` as a fraction. */
struct readout made_sweep(int step_mhz, size_t repeats, double noise, uint64_t seed);
/* A file of the shared data's sweeps. */
struct readout real_sweep(const char *name);

/* With nothing given. */
struct advice_request plain_request(void);
/* The caller releases it. */
json_t *advise(const struct readout *readout, struct advice_request request);

/* These follow a path such as "points.3.perf". */
json_t *value_at(const json_t *answer, const char *path);
double number_at(const json_t *answer, const char *path);
/* "" if there is none. */
const char *text_at(const json_t *answer, const char *path);
/* How many of the answer's points have the flag. */
size_t count_flagged(const json_t *answer, const char *flag);
bool warns_of(const json_t *answer, const char *words);
