/* What a measured fraction says about the whole, at 95 % confidence. */
#pragma once

#include "site/green_metering.h"

/* Half the interval's width as a share of the estimate, for `measured` of `total` units whose
 * power is known to vary by `cv` of its mean. */
double green_margin(double cv, double measured, double total);

struct green_sample {
    double measured_w; /* as the rules count it: what the meters saw, before any scaling */
    double power_w;    /* of the whole part; NaN if no meter is given as its own */
    double cv_pct;     /* between the measured units; NaN if that is unknown */
    double ci95_w;     /* half the width; 0 if all is measured, NaN if it is unknown */
};

/* In the phase that is rated. The spread is that between channels where each is known to be as many
 * nodes as the others, else the declared one. */
struct green_sample green_sample_of(const struct green_metering *metering,
                                    const struct green_part *part);
/* How many of the meters that were declared independent count, given their shares of the power. */
double green_independent_meters(const struct green_metering *metering);
/* What the steps of coarse counters can add to the rated power. */
double green_step_error_pct(const struct green_metering *metering);
