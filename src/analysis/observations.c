#include "analysis/observations.h"

#include <math.h>

#include "analysis/stats.h"

/* Results that lie further apart are never repeats: six hours. */
#define LONGEST_REPEAT_GAP_NS (6 * 3600e9)

static double gap_before_ns(const struct history *history, size_t result)
{
    return (double)((uint64_t)history->times_ns[result] - (uint64_t)history->times_ns[result - 1]);
}

/* Repeats lie far closer together than campaigns do. The very longest gaps may be outages, so
 * they do not count, and the rarer a long gap is, the more it must stand out. */
static double repeat_gap_ns(const struct history *history, double *gaps_ns)
{
    size_t count = history->count <= OBSERVATIONS_MOST ? history->count - 1 : OBSERVATIONS_MOST;
    double shortest_ns = INFINITY;
    double longest_ns = 0;
    for (size_t i = 0; i < count; i++) {
        gaps_ns[i] = gap_before_ns(history, history->count - 1 - i);
        shortest_ns = gaps_ns[i] < shortest_ns ? gaps_ns[i] : shortest_ns;
        longest_ns = gaps_ns[i] > longest_ns ? gaps_ns[i] : longest_ns;
    }
    if (20 * shortest_ns >= longest_ns)
        return 0;
    double limit_ns = stats_select(gaps_ns, count, count - 1 - count / 8) / 20;
    if (count >= 8)
        limit_ns = fmax(limit_ns, stats_select(gaps_ns, count, count - 3 - count / 64) / 200);
    return fmin(limit_ns, LONGEST_REPEAT_GAP_NS);
}

/* A block of more results than the scratch space holds is sampled evenly. */
static double median_of(const double *values, size_t count, double *scratch)
{
    if (count == 1)
        return values[0];
    size_t stride = 1 + (count - 1) / OBSERVATIONS_MOST;
    size_t taken = 0;
    for (size_t i = 0; i < count; i += stride)
        scratch[taken++] = values[i];
    return stats_select_median(scratch, taken);
}

void observations_fill(struct observations *observations, const struct history *history)
{
    size_t room = 1 + (history->count < OBSERVATIONS_MOST ? history->count : OBSERVATIONS_MOST);
    if (room > observations->room) {
        observations->values = xreallocarray(observations->values, room, sizeof(double));
        observations->firsts = xreallocarray(observations->firsts, room, sizeof(size_t));
        observations->scratch = xreallocarray(observations->scratch, room, sizeof(double));
        observations->room = room;
    }
    double limit_ns = repeat_gap_ns(history, observations->scratch);
    size_t block = 1 + (history->count - 1) / OBSERVATIONS_MOST;
    size_t count = 0;
    for (size_t first = 0; first < history->count; count++) {
        size_t end = first + block < history->count ? first + block : history->count;
        while (end < history->count && gap_before_ns(history, end) < limit_ns)
            end++;
        observations->firsts[count] = first;
        observations->values[count] =
            median_of(history->values + first, end - first, observations->scratch);
        first = end;
    }
    observations->firsts[count] = history->count;
    observations->count = count;
}

void drop_observations(struct observations *observations)
{
    free(observations->values);
    free(observations->firsts);
    free(observations->scratch);
    *observations = (struct observations){0};
}
