#include "analysis/line_fit.h"

#include <math.h>

#include "analysis/stats.h"

struct line_fit line_fit(const double *x, const double *y, size_t count)
{
    struct line_fit fit = {0, NAN, NAN, NAN, NAN, NAN};
    double mean_x = 0, mean_y = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(x[i]) || isnan(y[i]))
            continue;
        double dx = x[i] - mean_x;
        double dy = y[i] - mean_y;
        fit.count++;
        mean_x += dx / (double)fit.count;
        mean_y += dy / (double)fit.count;
        xx += dx * (x[i] - mean_x);
        xy += dx * (y[i] - mean_y);
        yy += dy * (y[i] - mean_y);
    }
    /* A spread as small as a rounding error gives no direction. */
    if (!(xx > 1e-20 * mean_x * mean_x))
        return fit;
    fit.slope = xy / xx;
    fit.intercept = mean_y - fit.slope * mean_x;
    if (fit.count < 3)
        return fit;
    double residual = fmax(0, yy - fit.slope * xy);
    size_t freedom = fit.count - 2;
    fit.r2 = yy > 0 ? 1 - residual / yy : NAN;
    fit.rmse = sqrt(residual / (double)fit.count);
    fit.slope_ci95 = stats_t_quantile(0.025, freedom) * sqrt(residual / (double)freedom / xx);
    return fit;
}
