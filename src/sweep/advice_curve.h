/* What one target did at each setting, with the repeats pooled. */
#pragma once

#include "analysis/glitch.h"
#include "sweep/advice_setting.h"

struct curve_point {
    json_t *setting;
    size_t repeats;
    double perf, power_w, achieved_mhz; /* means; power as measured */
    /* Of those means, not of single runs. NaN, with no freedom, where there was no repeat. */
    double perf_variance, power_variance, covariance;
    size_t freedom;
    struct glitch glitch;
    bool plateau;
};

/* Starts as {0}. Its points are in the order of setting_compare(). */
struct curve {
    const struct setting_axes *axes;
    const char *target, *uuid; /* lent by the readout; may be NULL */
    char *gpu;                 /* what --gpu takes; NULL if unknown */
    char *nodes;               /* a host list; NULL if unknown */
    bool gpu_clocked;          /* `achieved_mhz` is a GPU's */
    size_t mean_of;            /* how many targets a fleet's curve is the mean of; else 0 */
    struct curve_point *items;
    size_t count;
    struct strlist warnings;
};

/* Starts as {0}. In the natural order of their targets. */
struct curves {
    struct curve *items;
    size_t count;
};

void drop_curve(struct curve *curve);
void drop_curves(struct curves *curves);

/* Leaves out rows that lack power or performance, saying so in `notes`, and a repeat that is far
 * from the others. If no row has a performance, power alone will do. `readout` and `axes` must
 * outlive the curves. Fails with ERR_INPUT if no row is left. */
MUST_CHECK int curves_pool(const struct readout *readout, const struct setting_axes *axes,
                           struct curves *out, struct strlist *notes, struct error *err);
/* NULL if the target did not run it. */
const struct curve_point *curve_find(const struct curve *curve, const json_t *setting);
/* The knob whose value `achieved_mhz` answers. */
const struct knob *curve_clock(const struct curve *curve);

/* It has a performance and is no glitch. */
bool point_is_sound(const struct curve_point *point);
/* Half the width of the 95 % interval of a mean with one of the point's variances. */
double point_ci95(const struct curve_point *point, double variance);
