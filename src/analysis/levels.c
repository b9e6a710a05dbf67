#include "analysis/levels.h"

#include <math.h>

#include "analysis/ramp.h"
#include "analysis/stats.h"

/* A value this many sigmas from its neighbours' median is pulled in to that distance. */
#define STRAY_SIGMAS 3.0
/* The screen: a split of fewer standard errors is not worth the careful test. */
#define CANDIDATE_ERRORS 3.5
/* Real machines wander by twice their noise for days, which no number of runs averages out. */
#define WANDER_SIGMAS 2.5
/* What one more step must explain, in variances, to be preferred to a drift. */
#define STEP_COST 10.0
enum { DEEPEST_SPLIT = 24, DRIFT_STARTS = 12, MOST_FREEDOM = 100 };

struct search {
    struct levels *levels;
    const double *values;
    double least;  /* as a fraction of a level */
    double chance; /* of a false alarm, for one place and one direction */
    double jitter; /* the noise between neighbours, which neither steps nor drift inflate */
    double least_noise;
};

/* Sums over residuals: of their squares, and of each times the one before. */
struct misfit {
    double squares, products;
};

struct noise {
    struct misfit misfit;
    size_t parameters;
    double sigma;
    double memory; /* how many successive observations tell as much as one independent one */
    size_t freedom;
};

size_t levels_end(const struct levels *levels, size_t level)
{
    return level + 1 < levels->count ? levels->items[level + 1].first : levels->length;
}

void levels_draw(const struct levels *levels, double *curve)
{
    for (size_t k = 0; k < levels->count; k++) {
        const struct level *level = &levels->items[k];
        size_t end = levels_end(levels, k);
        for (size_t i = level->first; i < end; i++)
            curve[i] = level->value;
        if (level->reached == level->first)
            continue;
        struct ramp ramp = {.leaves = level->first - 1,
                            .arrives = level->reached,
                            .from = level[-1].value,
                            .to = level->value};
        for (size_t i = level->first; i < level->reached && i < end; i++)
            curve[i] = ramp_at(&ramp, i);
    }
}

size_t levels_present_start(const struct levels *levels)
{
    const struct level *last = &levels->items[levels->count - 1];
    return last->reached - (last->reached - last->first) / 5;
}

static double jitter_of(const double *values, size_t length, double *scratch)
{
    const double upper_quartile_in_sigmas = 1.627;
    for (size_t i = 1; i < length; i++)
        scratch[i - 1] = fabs(values[i] - values[i - 1]);
    return stats_select(scratch, length - 1, 3 * (length - 2) / 4) / upper_quartile_in_sigmas;
}

/* The last two values may vouch for each other, so that a fresh step survives. */
static void tame_strays(const struct search *search)
{
    const double *values = search->values;
    size_t length = search->levels->length;
    double reach = STRAY_SIGMAS * search->jitter;
    for (size_t i = 0; i < length; i++) {
        double near[5];
        size_t first = i < 2 ? 0 : i + 2 < length ? i - 2 : length - 5;
        size_t close = 0;
        for (size_t j = 0; j < 5; j++) {
            near[j] = values[first + j];
            close += fabs(near[j] - values[i]) <= reach;
        }
        search->levels->tamed[i] = values[i];
        if (close >= 3)
            continue;
        double median = stats_select_median(near, 5);
        if (i + 2 >= length)
            median =
                stats_select_median((double[]){median, values[length - 2], values[length - 1]}, 3);
        search->levels->tamed[i] = fmin(fmax(values[i], median - reach), median + reach);
    }
}

static void add_level(struct levels *levels, size_t first, size_t reached, double value)
{
    levels->items[levels->count++] = (struct level){first, reached, value};
}

/* Splits where the two means differ most, again and again. It errs towards too many levels. */
// NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST_SPLIT deep
static void propose_steps(const struct search *search, size_t first, size_t end, int depth)
{
    const double *tamed = search->levels->tamed;
    double mean = stats_mean(tamed + first, end - first);
    double best = pow(CANDIDATE_ERRORS * search->jitter, 2);
    size_t split = 0;
    double sum = 0;
    size_t fewest = first ? LEVELS_FEWEST_LATER : LEVELS_FEWEST_FIRST;
    for (size_t i = first + 1; i + LEVELS_FEWEST_LATER <= end; i++) {
        sum += tamed[i - 1] - mean;
        double weight = (double)(i - first) * (double)(end - i) / (double)(end - first);
        if (sum * sum > best * weight && i - first >= fewest) {
            best = sum * sum / weight;
            split = i;
        }
    }
    if (!split || depth == DEEPEST_SPLIT) {
        add_level(search->levels, first, first, mean);
        return;
    }
    propose_steps(search, first, split, depth + 1);
    propose_steps(search, split, end, depth + 1);
}

/* What the observations from `first` up to `end` add to the misfit: about `fitted`, or about the
 * one value `flat` unless that is NaN. */
static struct misfit misfit_of(const struct levels *levels, size_t first, size_t end, double flat)
{
    struct misfit misfit = {0};
    double previous = first ? levels->tamed[first - 1] - levels->fitted[first - 1] : 0;
    for (size_t i = first; i < end; i++) {
        double residual = levels->tamed[i] - (isnan(flat) ? levels->fitted[i] : flat);
        misfit.squares += residual * residual;
        misfit.products += residual * previous;
        previous = residual;
    }
    if (end < levels->length)
        misfit.products += previous * (levels->tamed[end] - levels->fitted[end]);
    return misfit;
}

/* The squares that remain once each residual is predicted from the one before. */
static double unforeseen(struct misfit misfit)
{
    return misfit.squares - (misfit.products > 0 ? pow(misfit.products, 2) / misfit.squares : 0);
}

/* Of the observations about `fitted`, which has `parameters`. */
static struct noise noise_about_fit(const struct search *search, size_t parameters)
{
    const struct levels *levels = search->levels;
    struct misfit misfit = misfit_of(levels, 0, levels->length, NAN);
    double freedom = fmax(1, (double)levels->length - (double)parameters);
    double sigma = sqrt(misfit.squares / freedom);
    if (sigma <= search->least_noise)
        return (struct noise){misfit, parameters, search->least_noise, 1,
                              (size_t)fmin(freedom, MOST_FREEDOM)};
    /* Each fitted parameter takes away some of the correlation that there was. */
    double correlation = misfit.products / misfit.squares;
    correlation += (double)parameters * (1 + 2 * correlation) / (20 + (double)levels->length);
    correlation = fmin(fmax(correlation, 0), 0.95);
    freedom *= (1 - correlation * correlation) / (1 + correlation * correlation);
    return (struct noise){misfit, parameters, sigma, (1 + correlation) / (1 - correlation),
                          (size_t)fmin(ceil(freedom), MOST_FREEDOM)};
}

/* `variance` is that of `to - from`, in variances of one observation. */
static bool is_shift(const struct search *search, const struct noise *noise, double from, double to,
                     double variance)
{
    double size = fabs(to - from);
    return size >= search->least * fabs(from) && size >= WANDER_SIGMAS * noise->sigma &&
           stats_t_tail(size / (noise->sigma * sqrt(variance)), noise->freedom) < search->chance;
}

/* A fitted shift hides the very wander that may have caused it. So the fit must also beat one flat
 * level from `first` up to `end`, when each may put its residuals down to lingering noise. */
static bool beats_wander(const struct search *search, const struct noise *noise, size_t first,
                         size_t end)
{
    const struct levels *levels = search->levels;
    struct misfit with = misfit_of(levels, first, end, NAN);
    struct misfit flat =
        misfit_of(levels, first, end, stats_mean(levels->tamed + first, end - first));
    flat.squares += noise->misfit.squares - with.squares;
    flat.products += noise->misfit.products - with.products;
    double left = fmax(unforeseen(noise->misfit), pow(search->least_noise, 2));
    double freedom = fmax(1, (double)levels->length - (double)noise->parameters);
    double t = sqrt(fmax(0, unforeseen(flat) - left) / (left / freedom));
    return stats_t_tail(t, (size_t)fmin(freedom, MOST_FREEDOM)) < search->chance;
}

/* Whether the row so often strays about that far that a short level could be strays in a row. */
static bool could_be_strays(const struct search *search, size_t first, size_t end, double shift)
{
    const size_t longest = 24;
    const struct levels *levels = search->levels;
    if (end - first > longest)
        return false;
    size_t from = first > 500 ? first - 500 : 0;
    size_t to = end + 500 < levels->length ? end + 500 : levels->length;
    size_t strays = 0;
    for (size_t i = from; i < to; i++) {
        double part = (search->values[i] - levels->fitted[i]) / shift;
        strays += (i < first || i >= end) && part > 0.6 && part < 2.5;
    }
    double rate = (double)strays / (double)(to - from - (end - first));
    return pow(rate, (double)(end - first)) > 10 * search->chance;
}

/* INFINITY for a step that stands; otherwise the lower, the less it explains. */
static double step_strength(const struct search *search, const struct noise *noise, size_t k)
{
    const struct level *level = &search->levels->items[k];
    size_t end = levels_end(search->levels, k);
    double before = (double)(level->first - level[-1].first);
    double after = (double)(end - level->first);
    double variance = fmin(1, noise->memory / before) + fmin(1, noise->memory / after);
    double shift = level->value - level[-1].value;
    if (is_shift(search, noise, level[-1].value, level->value, variance) &&
        beats_wander(search, noise, level[-1].first, end) &&
        !(after <= before ? could_be_strays(search, level->first, end, shift)
                          : could_be_strays(search, level[-1].first, level->first, -shift)))
        return INFINITY;
    return fabs(shift) / sqrt(1 / before + 1 / after);
}

/* Takes out each step that fails and is weaker than its neighbours. False if all stand. */
static bool merge_weak_steps(const struct search *search)
{
    struct levels *levels = search->levels;
    levels_draw(levels, levels->fitted);
    struct noise noise = noise_about_fit(search, levels->count);
    levels->noise = noise.sigma;
    size_t count = levels->count;
    AUTO(drop_memory) double *strengths = xcalloc(count + 1, sizeof *strengths);
    for (size_t k = 0; k <= count; k++)
        strengths[k] = k == 0 || k == count ? INFINITY : step_strength(search, &noise, k);
    size_t kept = 1;
    for (size_t k = 1; k < count; k++)
        if (!(strengths[k] < strengths[k - 1] && strengths[k] <= strengths[k + 1]))
            levels->items[kept++] = levels->items[k];
    levels->count = kept;
    for (size_t k = 0; k < kept; k++) {
        size_t first = levels->items[k].first;
        levels->items[k].value = stats_mean(levels->tamed + first, levels_end(levels, k) - first);
    }
    return kept < count;
}

/* How much the steps from level `k` on lower the sum of squares, less what they cost. */
static double worth_of_steps(const struct levels *levels, size_t k, double variance)
{
    size_t first = levels->items[k].first;
    double mean = stats_mean(levels->tamed + first, levels->length - first);
    double worth = -STEP_COST * variance * ((double)(levels->count - k) - 2);
    for (; k < levels->count; k++)
        worth += (double)(levels_end(levels, k) - levels->items[k].first) *
                 pow(levels->items[k].value - mean, 2);
    return worth;
}

/* Puts one drift in the place of the last levels, if it fits better and passes the same test. */
static void try_drift(const struct search *search)
{
    struct levels *levels = search->levels;
    struct ramp best = {0};
    size_t best_level = 0;
    /* The noise about one flat level includes the drift, which a short row could never outdo. */
    double variance =
        pow(levels->count == 1 ? fmin(levels->noise, search->jitter) : levels->noise, 2);
    /* A ramp has one more parameter than a step, and needs to do better by that much. */
    double best_gain = 3 * variance;
    for (size_t k = 0; k < levels->count; k++) {
        size_t first = levels->items[k].first;
        if ((k > 0 && k + DRIFT_STARTS < levels->count) || first + RAMP_SHORTEST >= levels->length)
            continue;
        struct ramp ramp = ramp_fit(levels->tamed + first, levels->length - first);
        double gain = ramp.explained - worth_of_steps(levels, k, variance);
        if (gain > best_gain) {
            best = ramp;
            best_gain = gain;
            best_level = k;
        }
    }
    if (best.weight == 0)
        return;
    size_t first = levels->items[best_level].first;
    for (size_t i = first; i < levels->length; i++)
        levels->fitted[i] = ramp_at(&best, i - first);
    struct noise noise = noise_about_fit(search, best_level + 3);
    if (!is_shift(search, &noise, best.from, best.to, noise.memory / best.weight) ||
        !beats_wander(search, &noise, first, levels->length) ||
        could_be_strays(search, first + (best.leaves + best.arrives) / 2, levels->length,
                        best.to - best.from))
        return;
    levels->noise = noise.sigma;
    levels->count = best_level;
    add_level(levels, first, first, best.from);
    add_level(levels, first + best.leaves + 1, first + best.arrives, best.to);
}

/* Going back to a known level needs less proof than leaving it did. */
static void try_return(const struct search *search)
{
    struct levels *levels = search->levels;
    struct level last = levels->items[levels->count - 1];
    for (size_t k = levels->count - 1; k-- > 0;) {
        double old = levels->items[k].value;
        double distance = fabs(last.value - old);
        size_t first = levels->length;
        while (first > last.first + LEVELS_FEWEST_LATER &&
               fabs(search->values[first - 1] - old) < fmin(distance / 3, 4 * levels->noise))
            first--;
        size_t back = levels->length - first;
        if (back == 0 || distance * (double)back < 8 * levels->noise ||
            distance < search->least * fabs(old) ||
            (back > 1 && could_be_strays(search, first, levels->length, old - last.value) &&
             distance < 8 * levels->noise))
            continue;
        if (last.reached == last.first)
            levels->items[levels->count - 1].value =
                stats_mean(levels->tamed + last.first, first - last.first);
        add_level(levels, first, first, stats_mean(search->values + first, back));
        return;
    }
}

void levels_find(struct levels *levels, const double *values, size_t length, double least_pct,
                 double false_alarm_rate)
{
    if (length > levels->room) {
        levels->items = xreallocarray(levels->items, length / 2 + 3, sizeof *levels->items);
        levels->tamed = xreallocarray(levels->tamed, length, sizeof *levels->tamed);
        levels->fitted = xreallocarray(levels->fitted, length, sizeof *levels->fitted);
        levels->room = length;
    }
    levels->length = length;
    levels->count = 0;
    levels->noise = 0;
    size_t fewest = LEVELS_FEWEST_FIRST + LEVELS_FEWEST_LATER;
    if (length < fewest) {
        add_level(levels, 0, 0, stats_mean(values, length));
        return;
    }
    struct search search = {
        .levels = levels,
        .values = values,
        .least = least_pct / 100,
        /* Neighbouring places are nearly the same test, so a long row has few independent ones. */
        .chance = false_alarm_rate / (2 * fmin((double)(length - fewest + 1), 50)),
        .jitter = jitter_of(values, length, levels->fitted),
    };
    tame_strays(&search);
    search.least_noise = 1e-6 * fabs(stats_mean(levels->tamed, length)) + 1e-100;
    search.jitter = fmax(search.jitter, search.least_noise);
    levels->noise = search.jitter;
    propose_steps(&search, 0, length, 0);
    if (levels->count == 1)
        return;
    while (merge_weak_steps(&search))
        continue;
    try_drift(&search);
    try_return(&search);
}

void drop_levels(struct levels *levels)
{
    free(levels->items);
    free(levels->tamed);
    free(levels->fitted);
    *levels = (struct levels){0};
}
