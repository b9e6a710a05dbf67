#include "analysis/plateau.h"

#include <math.h>

#include "analysis/glitch.h"
#include "analysis/line_fit.h"
#include "analysis/stats.h"

/* Cards hold their limit to a few parts in a thousand. */
static const double least_tolerance = 0.006;
static const double tolerated_sigmas = 3.5;

/* The longest tail whose powers are near the mean of those after them. Noise may put one outside,
 * but not two in a row. */
static size_t level_tail(const double *power_w, size_t count, double tolerance)
{
    size_t start = count - 1;
    double sum_w = power_w[start];
    for (size_t i = start; i-- > 0 && i + 2 >= start;) {
        if (fabs(power_w[i] * (double)(count - 1 - i) / sum_w - 1) <= tolerance)
            start = i;
        sum_w += power_w[i];
    }
    return start;
}

/* In a coarse sweep the bend passes for noise, and the last of the rise for level. The plateau's
 * own scatter tells them apart. */
static size_t skip_rise(const double *power_w, size_t count, size_t start)
{
    for (; start + 2 < count; start++) {
        double level_w = stats_mean(power_w + start + 1, count - start - 1);
        double sigma_w = stats_deviation(power_w + start + 1, count - start - 1);
        if (level_w - power_w[start] <= fmax(least_tolerance * level_w, tolerated_sigmas * sigma_w))
            break;
    }
    return start;
}

size_t plateau_of_power(const double *clock_mhz, const double *power_w, size_t count)
{
    const double most_tolerance = 0.04;
    const double approach_share = 0.85;
    if (count < 4)
        return count;
    double noise = glitch_noise(clock_mhz, power_w, count);
    double tolerance = fmin(fmax(least_tolerance, tolerated_sigmas * noise), most_tolerance);
    size_t start = level_tail(power_w, count, tolerance);
    if (start < 2 || start + 2 > count)
        return count;

    size_t approach = start - 2;
    while (approach > 0 && clock_mhz[approach - 1] >= approach_share * clock_mhz[start])
        approach--;
    double before = line_fit(clock_mhz + approach, power_w + approach, start + 1 - approach).slope;
    double after = line_fit(clock_mhz + start, power_w + start, count - start).slope;
    double missed_w = (before - fmax(after, 0)) * (clock_mhz[count - 1] - clock_mhz[start]);
    bool clear = missed_w > fmax(0.02, 2 * tolerance) * power_w[start];
    return clear && after < before / 4 ? skip_rise(power_w, count, start) : count;
}

bool clock_fell_short(double clock_mhz, double achieved_mhz)
{
    /* Drivers round to steps of up to 15 MHz. */
    return achieved_mhz < clock_mhz - fmax(0.03 * clock_mhz, 15);
}

size_t plateau_of_clock(const double *clock_mhz, const double *achieved_mhz, size_t count)
{
    size_t start = count;
    while (start > 0 && clock_fell_short(clock_mhz[start - 1], achieved_mhz[start - 1]))
        start--;
    if (start == 0 || start == count)
        return count;
    double asked_mhz = clock_mhz[count - 1] - clock_mhz[start - 1];
    double gained_mhz = achieved_mhz[count - 1] - achieved_mhz[start - 1];
    return gained_mhz < 0.75 * asked_mhz ? start : count;
}
