#include "analysis/glitch.h"

#include <math.h>
#include <string.h>

#include "analysis/stats.h"

enum { LEAST_POINTS = 4, NOISE_REACH = 12, NOISE_WINDOW = 2 * NOISE_REACH + 1 };

/* Logarithms, so that differences are ratios and speed that follows the clock is a line. */
struct series {
    double *x, *y;
    size_t count;
    double least_noise; /* that of a long series as a whole */
};

static double *logarithms(const double *values, size_t count)
{
    double *out = xcalloc(count, sizeof *out);
    for (size_t i = 0; values && i < count; i++)
        out[i] = log(values[i]);
    return out;
}

static double line_at(const struct series *series, size_t a, size_t b, size_t at)
{
    const double *x = series->x;
    const double *y = series->y;
    return y[a] + (y[b] - y[a]) * (x[at] - x[a]) / (x[b] - x[a]);
}

/* Of an inner point: between its neighbours, then continuing the left side and the right. */
static void predict(const struct series *series, size_t at, double guesses[3])
{
    guesses[0] = line_at(series, at - 1, at + 1, at);
    guesses[1] = at >= 2 ? line_at(series, at - 2, at - 1, at) : series->y[at - 1];
    guesses[2] = at + 2 < series->count ? line_at(series, at + 1, at + 2, at) : series->y[at + 1];
}

static double noise_of(const struct series *series)
{
    /* Under normal noise, the median miss of the nearest guess is this many sigmas. */
    const double sigmas_per_miss = 0.55;
    if (series->count < 5)
        return NAN;
    AUTO(drop_memory) double *misses = xcalloc(series->count, sizeof *misses);
    for (size_t i = 1; i + 1 < series->count; i++) {
        double guesses[3];
        predict(series, i, guesses);
        misses[i] = INFINITY;
        for (size_t k = 0; k < 3; k++)
            misses[i] = fmin(misses[i], fabs(series->y[i] - guesses[k]));
    }
    return stats_median(misses + 1, series->count - 2) / sigmas_per_miss;
}

double glitch_noise(const double *x, const double *y, size_t count)
{
    AUTO(drop_memory) double *log_x = logarithms(x, count);
    AUTO(drop_memory) double *log_y = logarithms(y, count);
    return noise_of(&(struct series){log_x, log_y, count, 0});
}

/* How far a point may lie beyond every guess: the fewer the points around it, the less is known
 * of their noise. */
static double allowance(const struct series *series, size_t at)
{
    const double gross = 0.08;
    double x[NOISE_WINDOW];
    double y[NOISE_WINDOW];
    struct series around = {x, y, 0, 0};
    size_t first = at > NOISE_REACH ? at - NOISE_REACH : 0;
    for (size_t i = first; i < series->count && i < first + NOISE_WINDOW; i++) {
        if (i == at)
            continue;
        x[around.count] = series->x[i];
        y[around.count++] = series->y[i];
    }
    double noise = noise_of(&around);
    if (isnan(noise))
        return gross;
    noise = fmax(noise, series->least_noise);
    return fmin((5 + 24 / (double)around.count) * noise, fmax(gross, 5 * noise));
}

static double beyond(double value, double one, double other)
{
    return value - fmax(fmin(one, other), fmin(value, fmax(one, other)));
}

/* Towards an end the curve may level off, grow steeper, or come to follow x. */
static double end_excess(const struct series *series, size_t at)
{
    size_t near = at ? at - 1 : 1;
    double trend = 1.5 * (line_at(series, near, at ? at - 2 : 2, at) - series->y[near]);
    double step = series->x[at] - series->x[near];
    return beyond(series->y[at] - series->y[near], fmin(0, fmin(trend, step)),
                  fmax(0, fmax(trend, step)));
}

/* On a step or an S, a point may lie anywhere among the guesses. At a true peak both sides
 * overshoot, and it lies between the chord and the nearer of them. */
static double inner_excess(const struct series *series, size_t at, bool in_order)
{
    double guesses[3];
    predict(series, at, guesses);
    double left = guesses[1] - guesses[0];
    double right = guesses[2] - guesses[0];
    double off = series->y[at] - guesses[0];
    if (in_order || left * right < 0 || at < 2 || at + 2 >= series->count)
        return beyond(off, fmin(0, fmin(left, right)), fmax(0, fmax(left, right)));
    return beyond(off, 0, fabs(left) < fabs(right) ? left : right);
}

static bool is_end(const struct series *series, size_t at)
{
    return at == 0 || at + 1 == series->count;
}

/* In a coarse sweep the bends pass for noise. If all its other points rise, it has little. With
 * fewer points than this, a bend cannot be told from a glitch at all. */
static bool is_coarse_and_steady(const struct series *series, size_t at)
{
    const double slack = 0.01;
    if (series->count < 7 || series->count > NOISE_REACH)
        return false;
    double highest = -INFINITY;
    for (size_t i = 0; i < series->count; i++) {
        if (i == at)
            continue;
        if (series->y[i] < highest - slack)
            return false;
        highest = fmax(highest, series->y[i]);
    }
    return true;
}

/* How far the point is from all that its neighbours could explain, or 0 if that is noise. */
static double excess_of(const struct series *series, size_t at)
{
    const double least_reversal = 0.015;
    const double least_in_order = 0.06;
    const double *y = series->y;
    bool end = is_end(series, at);
    bool in_order = end || fabs(beyond(y[at], y[at - 1], y[at + 1])) <= least_reversal;
    double excess = end ? end_excess(series, at) : inner_excess(series, at, in_order);
    if (is_coarse_and_steady(series, at)) {
        /* Next to an end, the reversal may as well be the end's. */
        bool inner = at >= 2 && at + 2 < series->count;
        if (inner && fabs(beyond(y[at], y[at - 1], y[at + 1])) > 2 * least_reversal)
            return y[at] - line_at(series, at - 1, at + 1, at);
        if (fabs(excess) > least_in_order)
            return excess;
    }
    if (fabs(excess) <= (in_order ? least_in_order : least_reversal))
        return 0;
    return fabs(excess) > allowance(series, at) ? excess : 0;
}

static double expected_at(const struct series *series, size_t at)
{
    if (at == 0)
        return line_at(series, 1, 2, at);
    return line_at(series, at - 1, at + 1 == series->count ? at - 2 : at + 1, at);
}

/* At the top, power may soar, and a turbo step takes the speed with it. At the bottom, speed may
 * collapse, and take the power with it. */
static void excuse_ends(size_t at, size_t count, double *power, double *perf)
{
    if (at + 1 == count && *power > 0) {
        *power = 0;
        *perf = fmin(*perf, 0);
    } else if (at == 0 && *perf < 0) {
        *perf = 0;
        *power = fmax(*power, 0);
    }
}

static struct glitch find_worst(const struct series *power, const struct series *perf,
                                size_t *place)
{
    /* A glitch next to an end makes the end look as far off, with no other side to clear it. */
    const double end_weight = 0.5;
    struct glitch worst = {GLITCH_NONE, NAN};
    double largest = 0;
    for (size_t at = 0; at < power->count; at++) {
        double of_power = excess_of(power, at);
        double of_perf = excess_of(perf, at);
        excuse_ends(at, power->count, &of_power, &of_perf);
        double size = fmax(fabs(of_power), fabs(of_perf)) * (is_end(power, at) ? end_weight : 1);
        if (size <= largest)
            continue;
        largest = size;
        const struct series *off = fabs(of_power) >= fabs(of_perf) ? power : perf;
        worst = (struct glitch){off == power ? GLITCH_POWER : GLITCH_PERF,
                                100 * expm1(off->y[at] - expected_at(off, at))};
        *place = at;
    }
    return worst;
}

static struct series series_of(double *x, double *y, size_t count)
{
    struct series series = {x, y, count, 0};
    if (count > NOISE_WINDOW)
        series.least_noise = noise_of(&series);
    return series;
}

static void remove_item(void *items, size_t size, size_t count, size_t at)
{
    char *place = (char *)items + at * size;
    memmove(place, place + size, (count - at - 1) * size);
}

void glitch_find(const double *x, const double *power_w, const double *perf, size_t count,
                 struct glitch *out)
{
    const size_t most_glitches = 100;
    AUTO(drop_memory) double *log_x = logarithms(x, count);
    AUTO(drop_memory) double *log_power = logarithms(power_w, count);
    AUTO(drop_memory) double *log_perf = logarithms(perf, count);
    AUTO(drop_memory) size_t *origins = xcalloc(count, sizeof *origins);
    for (size_t i = 0; i < count; i++) {
        origins[i] = i;
        out[i] = (struct glitch){GLITCH_NONE, NAN};
    }
    /* A glitch spoils the guesses around it, so each is taken out before the next is sought. */
    for (size_t left = count; left >= LEAST_POINTS && count - left < most_glitches; left--) {
        struct series of_power = series_of(log_x, log_power, left);
        struct series of_perf = series_of(log_x, log_perf, left);
        size_t at = 0;
        struct glitch found = find_worst(&of_power, &of_perf, &at);
        if (found.kind == GLITCH_NONE)
            return;
        out[origins[at]] = found;
        remove_item(log_x, sizeof *log_x, left, at);
        remove_item(log_power, sizeof *log_power, left, at);
        remove_item(log_perf, sizeof *log_perf, left, at);
        remove_item(origins, sizeof *origins, left, at);
    }
}
