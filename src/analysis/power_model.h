/* Power as a function of the clock, after Afzal, Hager and Wellein. Clocks must be distinct and
 * ascending. Each fit returns false if there are too few of them. */
#pragma once

#include "base/base.h"

enum { GPU_MODEL_BRANCH_POINTS = 6, CPU_MODEL_POINTS = 3 };

/* W = w0 + b1 f below ft, and w0 + a1 f + a2 (f - ft)^2 from ft on, with f in MHz. */
struct gpu_model {
    double w0_w, b1, a1, a2, ft_mhz, rmse_w;
};

/* Tries as ft every clock that leaves each branch GPU_MODEL_BRANCH_POINTS, in linear time. */
bool gpu_model_fit(const double *clock_mhz, const double *power_w, size_t count,
                   struct gpu_model *out);
/* The most efficient clock if speed followed the clock; NaN unless w0 and a2 are positive. The
 * paper's sqrt(w0 / a2) drops the ft^2 that the optimum of its own equation has under the root. */
double gpu_model_paper_optimum_mhz(const struct gpu_model *model);
double gpu_model_optimum_mhz(const struct gpu_model *model);

/* W = w0 + alpha f, and `step_w` more from `step_mhz` on, where the uncore speeds up. */
struct cpu_model {
    double w0_w, alpha, rmse_w;
    double step_w, step_mhz; /* NaN unless noise and a smooth bend both fail to explain it */
};

bool cpu_model_fit(const double *clock_mhz, const double *power_w, size_t count,
                   struct cpu_model *out);
