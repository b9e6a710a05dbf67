#include <math.h>
#include <time.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "site/rate_draft.h"

#define DAY_NS (24 * NS_PER_H)
/* Months, days with a change of clocks and a poller's jitter all stay within this of the step. */
#define STEP_TOLERANCE 0.15

static int by_start(const void *a, const void *b)
{
    const struct rate_step *left = a, *right = b;
    return (left->from_utc_ns > right->from_utc_ns) - (left->from_utc_ns < right->from_utc_ns);
}

static int by_size(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

/* Downloads that overlap repeat rows, which is harmless as long as they agree. */
static int merge_repeats(struct rate *rate, struct error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < rate->count; i++) {
        struct rate_step step = rate->steps[i];
        struct rate_step *last = kept ? &rate->steps[kept - 1] : NULL;
        if (!last || last->from_utc_ns != step.from_utc_ns || last->to_utc_ns != step.to_utc_ns) {
            rate->steps[kept++] = step;
        } else if (isnan(last->value)) {
            *last = step;
        } else if (!isnan(step.value) && step.value != last->value) {
            error_set(err, ERR_INPUT, "it gives both %g and %g for %s",
                      fmin(last->value, step.value), fmax(last->value, step.value),
                      time_format(step.from_utc_ns).text);
            return error_hint(err, "keep one series in a file; if its times are local ones and the "
                                   "clocks went back, write them with their offsets");
        }
    }
    rate->count = kept;
    return 0;
}

/* The median time between rows. `*regular` says whether most rows keep to it. */
static int64_t usual_step_ns(const struct rate *rate, bool *regular)
{
    size_t count = rate->count - 1, near = 0;
    AUTO(drop_memory) int64_t *gaps_ns = xcalloc(count, sizeof *gaps_ns);
    for (size_t i = 0; i < count; i++)
        gaps_ns[i] = rate->steps[i + 1].from_utc_ns - rate->steps[i].from_utc_ns;
    array_sort(gaps_ns, count, sizeof *gaps_ns, by_size);
    int64_t step_ns = gaps_ns[(count - 1) / 2];
    for (size_t i = 0; i < count; i++)
        near += fabs((double)gaps_ns[i] / (double)step_ns - 1) <= STEP_TOLERANCE;
    *regular = 4 * near >= 3 * count;
    return step_ns;
}

/* A step of about a month, a quarter or a year is one of the calendar. */
static int64_t one_step_later(int64_t from_utc_ns, int64_t step_ns)
{
    long months = lround((double)step_ns / (double)DAY_NS / 30.44);
    if (months == 0 || fabs((double)step_ns / (double)DAY_NS - 30.44 * (double)months) > 3)
        return from_utc_ns + step_ns;
    /* East of Greenwich, a month begins on UTC's day before. */
    time_t shifted_s = (from_utc_ns + 14 * NS_PER_H) / NS_PER_S;
    struct tm parts;
    gmtime_r(&shifted_s, &parts);
    parts.tm_mon += (int)months;
    return from_utc_ns + (timegm(&parts) - shifted_s) * NS_PER_S;
}

/* In a series of readings, a row that is late means that rows are missing. A tariff or a PUE may
 * instead be listed only where it changes. */
static int infer_ends(enum rate_kind kind, struct rate *rate, struct error *err)
{
    if (rate->count < 2) {
        error_set(err, ERR_INPUT, "one row does not tell how long its value holds");
        return error_hint(err, "add a column 'to', or give the number in place of the file");
    }
    bool regular;
    int64_t step_ns = usual_step_ns(rate, &regular);
    bool changes = !regular && kind != RATE_CARBON;
    for (size_t i = 0; i < rate->count; i++) {
        struct rate_step *step = &rate->steps[i];
        bool joins = i + 1 < rate->count &&
                     (changes || step[1].from_utc_ns - step->from_utc_ns <= step_ns + step_ns / 2);
        step->to_utc_ns = joins ? step[1].from_utc_ns : one_step_later(step->from_utc_ns, step_ns);
    }
    if (changes)
        strlist_adopt(&rate->notes,
                      xformat("The %s's rows are unevenly spaced, so each holds until the next, "
                              "and the last until %s; a column 'to' says otherwise.",
                              rate_kind_names[kind],
                              time_format(rate->steps[rate->count - 1].to_utc_ns).text));
    return 0;
}

static int drop_missing(struct rate *rate, struct error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < rate->count; i++) {
        struct rate_step step = rate->steps[i];
        if (isnan(step.value))
            continue;
        if (kept && step.from_utc_ns < rate->steps[kept - 1].to_utc_ns) {
            error_set(err, ERR_INPUT, "two of its periods overlap at %s",
                      time_format(step.from_utc_ns).text);
            return error_hint(err, "end each period where the next begins");
        }
        rate->steps[kept++] = step;
    }
    rate->count = kept;
    return 0;
}

static void note_gaps(enum rate_kind kind, struct rate *rate)
{
    size_t gaps = 0;
    int64_t missing_ns = 0, first_utc_ns = 0;
    for (size_t i = 1; i < rate->count; i++) {
        int64_t gap_ns = rate->steps[i].from_utc_ns - rate->steps[i - 1].to_utc_ns;
        if (gap_ns > 0 && gaps++ == 0)
            first_utc_ns = rate->steps[i - 1].to_utc_ns;
        missing_ns += gap_ns;
    }
    if (gaps)
        strlist_adopt(&rate->notes,
                      xformat("The %s has %zu gap%s, of %s in all, from %s on.",
                              rate_kind_names[kind], gaps, plural(gaps),
                              format_duration(missing_ns).text, time_format(first_utc_ns).text));
}

int rate_settle(enum rate_kind kind, struct rate *rate, struct error *err)
{
    array_sort(rate->steps, rate->count, sizeof *rate->steps, by_start);
    if (merge_repeats(rate, err) < 0 ||
        (rate->count && !rate->steps[0].to_utc_ns && infer_ends(kind, rate, err) < 0) ||
        drop_missing(rate, err) < 0)
        return -1;
    if (!rate->count) {
        error_set(err, ERR_INPUT, "it holds no %s", rate_kind_names[kind]);
        return error_hint(err, "give a file with at least one time that has a value");
    }
    note_gaps(kind, rate);
    return 0;
}
