/* The top of a clock sweep, where the device has met a limit and no longer follows the clock.
 * Clocks must be distinct and ascending. Each gives the first index on it, or `count` if none. */
#pragma once

#include "base/base.h"

/* Power stays level for two clocks or more, where the rise below would have taken it well past
 * the noise. */
size_t plateau_of_power(const double *clock_mhz, const double *power_w, size_t count);
/* The clock achieved falls ever further behind. It may be NaN. */
size_t plateau_of_clock(const double *clock_mhz, const double *achieved_mhz, size_t count);
/* Whether the clock achieved is clearly below the one asked for. */
bool clock_fell_short(double clock_mhz, double achieved_mhz);
