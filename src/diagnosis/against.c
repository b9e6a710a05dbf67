#include "diagnosis/against.h"

#include "analysis/stats.h"
#include "base/quantity.h"
#include "diagnosis/distribution.h"

/* How many standard errors the median change must be from none. */
#define GROUP_Z_LIMIT 4.0

/* One target, then and now. */
struct pairing {
    const struct result_series *then, *now;
    size_t first; /* of the newest results, as many as there were then */
    double then_value, now_value;
};

struct pairings {
    struct pairing *items;
    size_t count;
};

static void drop_pairings(struct pairings *pairings)
{
    free(pairings->items);
}

static void add_pairing(struct pairings *pairings, const struct result_series *now,
                        const struct series_set *reference)
{
    const struct result_series *then =
        reference->count
            ? bsearch(now, reference->items, reference->count, sizeof *now, series_compare)
            : NULL;
    if (!then)
        return;
    size_t first = now->count;
    while (first > 0 && now->count - first < then->count &&
           now->times_ns[first - 1] > then->times_ns[then->count - 1])
        first--;
    double then_value = series_median(then, QUANTITY_METRIC, 0, then->count);
    if (first < now->count && then_value != 0)
        *APPEND(pairings->items, pairings->count) =
            (struct pairing){then, now, first, then_value,
                             series_median(now, QUANTITY_METRIC, first, now->count - first)};
}

static double change_pct(const struct pairing *pairing)
{
    return deviation_pct(pairing->now_value, pairing->then_value,
                         pairing->now->better == BETTER_LOWER);
}

static struct comparison summarise(const struct pairings *pairings)
{
    size_t count = pairings->count;
    AUTO(drop_memory) double *values = xcalloc(count, 3 * sizeof *values);
    struct comparison out = {.targets = count, .worst_pct = NAN};
    for (size_t i = 0; i < count; i++) {
        values[i] = pairings->items[i].then_value;
        values[count + i] = pairings->items[i].now_value;
        values[2 * count + i] = change_pct(&pairings->items[i]);
        if (i == 0 || values[2 * count + i] < out.worst_pct) {
            out.worst_pct = values[2 * count + i];
            out.worst_target = pairings->items[i].now->target;
        }
    }
    out.then = stats_select_median(values, count);
    out.now = stats_select_median(values + count, count);
    out.change_pct = stats_select_median(values + 2 * count, count);
    return out;
}

struct comparison against_compare(const struct result_series *const *peers, size_t count,
                                  const struct series_set *reference)
{
    AUTO(drop_pairings) struct pairings pairings = {0};
    for (size_t i = 0; i < count; i++)
        add_pairing(&pairings, peers[i], reference);
    return summarise(&pairings);
}

static void report(const struct pairing *pairing, bool whole_group, double then, double now,
                   const char *campaign, struct findings *findings)
{
    struct finding *finding =
        history_add_finding(findings, FINDING_CHANGE, pairing->now, whole_group, now, then);
    int64_t time_ns = pairing->now->times_ns[pairing->first];
    finding->time_utc_ns = time_ns >= SERIES_FIRST_DATE_NS ? time_ns : 0;
    finding->summary =
        xformat("%s is %.1f %% %s than in %s", finding->metric, fabs(finding->deviation_pct),
                finding->deviation_pct < 0 ? "worse" : "better", campaign);
    strlist_adopt(&finding->evidence, xformat("%s %s, before it was %s", finding->metric,
                                              format_amount(now, finding->unit).text,
                                              format_amount(then, finding->unit).text));
    finding->run = history_row(pairing->now, pairing->now->count - 1);
    strlist_adopt(&finding->reference_runs, history_row(pairing->then, 0));
    if (whole_group)
        return;
    finding->telemetry =
        series_telemetry(pairing->now, pairing->first, pairing->now->count - pairing->first);
    finding->reference_telemetry = series_telemetry(pairing->then, 0, pairing->then->count);
}

void against_judge(const struct part *parts, size_t count, const struct series_set *reference,
                   const char *campaign, double least_pct, struct findings *findings)
{
    AUTO(drop_pairings) struct pairings pairings = {0};
    for (size_t i = 0; i < count; i++)
        if (parts[i].current)
            add_pairing(&pairings, parts[i].series, reference);
    count = pairings.count;
    if (count == 0 || !history_is_judged(parts, 1))
        return;
    AUTO(drop_memory) double *kept_pct = xcalloc(count, sizeof *kept_pct);
    AUTO(drop_memory) enum standing *standings = xcalloc(count, sizeof *standings);
    for (size_t i = 0; i < count; i++)
        kept_pct[i] = 100 + change_pct(&pairings.items[i]);
    double centre_pct = outliers_find(kept_pct, count, false, standings);
    bool few = count < OUTLIER_FEWEST_PEERS;
    for (size_t i = 0; i < count; i++) {
        const struct pairing *pairing = &pairings.items[i];
        /* With no peers to show the noise, only what exceeds that of healthy parts counts. */
        if ((few || standings[i] == STANDING_OUTLIER) &&
            kept_pct[i] < 100 - fmax(least_pct, OUTLIER_FLOOR_PCT))
            report(pairing, false, pairing->then_value, pairing->now_value, campaign, findings);
    }
    /* The standard error of a median is 1.25 times that of a mean. */
    double error_pct = 1.25 * stats_robust_sigma(kept_pct, count, centre_pct) / sqrt((double)count);
    double shift_pct = fabs(centre_pct - 100);
    if (few || shift_pct < least_pct || shift_pct < GROUP_Z_LIMIT * error_pct)
        return;
    struct comparison whole = summarise(&pairings);
    const struct pairing *typical = pairings.items;
    for (size_t i = 0; i < count; i++)
        if (fabs(kept_pct[i] - centre_pct) < fabs(100 + change_pct(typical) - centre_pct))
            typical = &pairings.items[i];
    report(typical, true, whole.then, whole.now, campaign, findings);
}
