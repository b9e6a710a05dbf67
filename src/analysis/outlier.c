#include "analysis/outlier.h"

#include <math.h>
#include <string.h>

#include "analysis/stats.h"

/* Iglewicz and Hoaglin's limit for the modified z-score. */
#define ROBUST_Z_LIMIT 3.5
/* The chance of any false alarm in a group with a normal spread, whatever its size. */
#define GROUP_FALSE_ALARM_RATE 0.02
/* A group in which a part could lose this much unnoticed says nothing about health. */
#define BLIND_PCT 30.0
/* The floor, as seen from the slower of two healthy parts, with a little room. */
#define HEALTHY_RANGE_PCT 5.5

double deviation_pct(double value, double reference, bool lower_is_better)
{
    return 100 * (lower_is_better ? reference - value : value - reference) / fabs(reference);
}

const char *standing_doubt(enum standing standing)
{
    switch (standing) {
    case STANDING_UNCLEAR:
        return "it is behind its peers, but not by enough to rule out chance; run it again";
    case STANDING_TOO_FEW:
        return "there are fewer than 3 like targets to compare";
    case STANDING_SCATTERED:
        return "its peers differ so much that a sick part would not stand out";
    default:
        return NULL;
    }
}

static void set_all(enum standing *standings, size_t count, enum standing standing)
{
    for (size_t i = 0; i < count; i++)
        standings[i] = standing;
}

/* Three or four values cannot show how wide their spread is. But we know that of healthy parts: if
 * the rest agree within it, a gross loss is no chance. Nor is it ever normal. */
static void mark_gross_losses(const double *values, size_t count, double median,
                              bool lower_is_better, enum standing *standings)
{
    size_t rest = 0;
    double lowest = INFINITY;
    double highest = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        if (deviation_pct(values[i], median, lower_is_better) > -OUTLIER_GROSS_PCT) {
            rest++;
            lowest = fmin(lowest, values[i]);
            highest = fmax(highest, values[i]);
        }
    }
    bool rest_agree =
        2 * rest > count && 100 * (highest - lowest) / fabs(median) <= HEALTHY_RANGE_PCT;
    for (size_t i = 0; i < count; i++) {
        if (deviation_pct(values[i], median, lower_is_better) > -OUTLIER_GROSS_PCT)
            continue;
        if (rest_agree)
            standings[i] = STANDING_OUTLIER;
        else if (standings[i] == STANDING_NORMAL)
            standings[i] = STANDING_UNCLEAR;
    }
}

double outliers_find(const double *values, size_t count, bool lower_is_better,
                     enum standing *standings)
{
    AUTO(drop_memory) double *bulk = xcalloc(count, sizeof *bulk);
    memcpy(bulk, values, count * sizeof *bulk);
    double median = stats_median(bulk, count);
    if (count < OUTLIER_FEWEST_PEERS || median == 0) {
        set_all(standings, count,
                count < OUTLIER_FEWEST_PEERS ? STANDING_TOO_FEW : STANDING_SCATTERED);
        return median;
    }

    /* The median and the MAD pick candidates, however many other sick parts there are. */
    double reach_pct =
        100 * ROBUST_Z_LIMIT * stats_robust_sigma(values, count, median) / fabs(median);
    double limit_pct = fmax(OUTLIER_FLOOR_PCT, reach_pct);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        double deviation = deviation_pct(values[i], median, lower_is_better);
        standings[i] = deviation < -limit_pct  ? STANDING_UNCLEAR
                       : reach_pct > BLIND_PCT ? STANDING_SCATTERED
                                               : STANDING_NORMAL;
        if (fabs(deviation) <= limit_pct)
            bulk[kept++] = values[i];
    }

    /* The MAD of a few values is often far too small, and in a large group some healthy part is
     * always 3.5 sigma out. So a candidate must also miss the prediction interval of the rest. */
    double mean = stats_mean(bulk, kept);
    double error = stats_deviation(bulk, kept) * sqrt(1 + 1 / (double)kept);
    for (size_t i = 0; i < count; i++) {
        if (standings[i] != STANDING_UNCLEAR || kept < 2)
            continue;
        double chance = stats_t_tail(fabs(values[i] - mean) / error, kept - 1);
        if (chance < GROUP_FALSE_ALARM_RATE / (double)count)
            standings[i] = STANDING_OUTLIER;
    }
    mark_gross_losses(values, count, median, lower_is_better, standings);
    return median;
}
