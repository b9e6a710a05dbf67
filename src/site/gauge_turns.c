#include "site/gauge_turns.h"

#include <math.h>

#include "base/clock.h"

enum { MOST_GPUS = 16 };

/* The share of the rounds, starting at row `first`, that end in a clear pause. */
static double paused_share(const int64_t *times_ns, size_t count, size_t turns, size_t first)
{
    size_t rounds = 0, paused = 0;
    for (size_t row = first; row + turns < count; row += turns, rounds++) {
        int64_t longest_ns = 0;
        for (size_t i = row; i + 1 < row + turns; i++)
            if (times_ns[i + 1] - times_ns[i] > longest_ns)
                longest_ns = times_ns[i + 1] - times_ns[i];
        /* Its times are rounded to a millisecond. */
        paused += times_ns[row + turns] - times_ns[row + turns - 1] > 2 * longest_ns + NS_PER_MS;
    }
    /* One pause may as well be a gap. */
    return rounds > 1 ? (double)paused / (double)rounds : 0;
}

size_t turns_by_time(const int64_t *times_ns, size_t count)
{
    /* A lost row shifts the rounds, so the first hundred rows get a hearing of their own. */
    for (size_t rows = count;; rows = 100) {
        for (size_t turns = 2; turns <= MOST_GPUS; turns++)
            for (size_t first = 0; first < turns; first++)
                if (paused_share(times_ns, rows, turns, first) >= 0.8)
                    return turns;
        if (rows <= 100)
            return 1;
    }
}

static double unrest(const double *values, size_t count, size_t stride)
{
    double sum = 0;
    for (size_t i = stride; i < count; i++)
        sum += fmax(fabs(values[i] - values[i - stride]), 0); /* 0 for a missing value */
    return sum / (double)(count - stride);
}

size_t turns_by_value(const double *values, size_t count)
{
    for (size_t turns = 2; turns <= MOST_GPUS && turns * 4 <= count; turns++)
        if (unrest(values, count, turns) * 2 < unrest(values, count, 1))
            return turns;
    return 1;
}
