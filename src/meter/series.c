#include "meter/series.h"

#include <math.h>

#include "base/text.h"

/* A long series can word the same trouble in ever new ways. */
enum { WORD_LIMIT = 50 };

static const char *const spread_keys[] = {"elapsed_s", "energy_j", "mean_power_w"};
_Static_assert(COUNT_OF(spread_keys) == COUNT_OF(((struct series *)0)->spreads), "one for each");

void drop_series(struct series *series)
{
    json_decref(series->joined);
}

static void join_words(json_t *words, const json_t *more)
{
    for (size_t i = 0; i < json_array_size(more) && json_array_size(words) < WORD_LIMIT; i++) {
        bool known = false;
        for (size_t k = 0; k < json_array_size(words); k++)
            known = known || json_equal(json_array_get(words, k), json_array_get(more, i));
        if (!known)
            json_array_append(words, json_array_get(more, i));
    }
}

/* Numbers become means, flags and lists of words add up, and a text is the first that was given. */
static void join_object(json_t *joined, const json_t *next, unsigned count)
{
    const char *key;
    json_t *value;
    json_object_foreach (joined, key, value) {
        json_t *other = json_object_get(next, key);
        double old = json_get_number(joined, key);
        double new = json_get_number(next, key);
        if (json_is_number(value)) {
            double result = old + (new - old) / count;
            if (str_equal(key, "peak_power_w") || str_equal(key, "coverage"))
                result = (str_equal(key, "coverage") ? old < new : old > new) ? old : new;
            json_put_number(joined, key, result);
        } else if (json_is_true(other) || (json_is_null(value) && json_is_string(other))) {
            json_object_set(joined, key, other);
        } else if (json_is_array(value) && !str_equal(key, "meters")) {
            join_words(value, other);
        }
    }
}

static void join_meters(json_t *meters, const json_t *next, unsigned count)
{
    for (size_t i = 0; i < json_array_size(meters); i++) {
        json_t *meter = json_array_get(meters, i);
        const json_t *same = NULL;
        for (size_t k = 0; k < json_array_size(next); k++)
            if (str_equal(json_get_text(json_array_get(next, k), "id"), json_get_text(meter, "id")))
                same = json_array_get(next, k);
        join_object(meter, same, count);
    }
}

/* Welford's method. */
static void add_to_spread(struct spread *spread, double value, unsigned count)
{
    double distance = value - spread->mean;
    spread->mean += distance / count;
    spread->squares += distance * (value - spread->mean);
    spread->min = count == 1 ? value : fmin(spread->min, value);
    spread->max = count == 1 ? value : fmax(spread->max, value);
}

void series_add(struct series *series, const json_t *summary)
{
    series->count++;
    for (size_t i = 0; i < COUNT_OF(spread_keys); i++)
        add_to_spread(&series->spreads[i], json_get_number(summary, spread_keys[i]), series->count);
    series->steady_s += json_get_number(summary, "steady_s");
    series->steady_energy_j +=
        json_get_number(summary, "steady_s") * json_get_number(summary, "steady_power_w");
    json_t *joined = series->joined;
    if (!joined) {
        series->joined = json_deep_copy(summary);
        return;
    }
    if (!json_get_text(joined, "reason") && !json_get_text(summary, "reason") &&
        !json_equal(json_object_get(joined, "scopes"), json_object_get(summary, "scopes")))
        json_put_text(joined, "reason",
                      "the runs were measured by different meters; choose one with --meter");
    join_object(joined, summary, series->count);
    join_meters(json_object_get(joined, "meters"), json_object_get(summary, "meters"),
                series->count);
}

static json_t *describe_spread(const struct spread *spread, unsigned count)
{
    double deviation = sqrt(spread->squares / (count - 1));
    json_t *out = json_object();
    json_put_number(out, "min", spread->min);
    json_put_number(out, "max", spread->max);
    json_put_number(out, "stdev", deviation);
    json_put_number(out, "cv_pct", 100 * deviation / spread->mean);
    return out;
}

json_t *series_summary(const struct series *series)
{
    json_t *summary = json_deep_copy(series->joined);
    bool has_total = !json_get_text(summary, "reason");
    double elapsed_s = json_get_number(summary, "elapsed_s");
    double energy_j = has_total ? json_get_number(summary, "energy_j") : NAN;
    double steady_w = has_total ? series->steady_energy_j / series->steady_s : NAN;
    json_put_number(summary, "energy_j", energy_j);
    json_put_number(summary, "mean_power_w", energy_j / elapsed_s);
    json_put_number(summary, "edp_js", energy_j * elapsed_s);
    json_put_number(summary, "ed2p_js2", energy_j * elapsed_s * elapsed_s);
    json_put_number(summary, "steady_power_w", steady_w);
    if (!has_total)
        json_put_number(summary, "peak_power_w", NAN);
    if (isnan(steady_w)) {
        json_put_number(summary, "steady_s", NAN);
        json_put_text(summary, "steady_basis", NULL);
    }
    json_put_integer(summary, "repeats", series->count);
    json_t *spreads = series->count > 1 ? json_object() : json_null();
    for (size_t i = 0; series->count > 1 && i < COUNT_OF(spread_keys); i++)
        json_object_set_new(spreads, spread_keys[i],
                            isnan(json_get_number(summary, spread_keys[i]))
                                ? json_null()
                                : describe_spread(&series->spreads[i], series->count));
    json_object_set_new(summary, "spread", spreads);
    return summary;
}
