/* Arithmetic that the parts of the policy share. */
#pragma once

#include <math.h>

/* NaN gives `least`. */
static inline double clamped(double value, double least, double most)
{
    return fmin(fmax(value, least), most);
}

/* Moves an exponential average on by `step_s`. One that is NaN starts at the sample. */
static inline void smooth(double *average, double sample, double step_s, double memory_s)
{
    *average =
        isnan(*average) ? sample : *average + (sample - *average) * step_s / (step_s + memory_s);
}
