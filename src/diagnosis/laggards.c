#include "diagnosis/laggards.h"

#include "diagnosis/distribution.h"
#include "diagnosis/peers.h"

static bool is_behind(const struct part *part, size_t index)
{
    return deviation_pct(part->series->values[index], part->peer_level,
                         part->series->better == BETTER_LOWER) < -OUTLIER_FLOOR_PCT;
}

/* A repair shows in the very next run, long before it moves a median. */
static bool has_recovered(const struct part *part)
{
    size_t last = part->series->count - 1;
    double value = part->series->values[last];
    return !is_behind(part, last) && fabs(value - part->peer_level) < fabs(value - part->level) / 2;
}

static struct telemetry level_telemetry(const struct part *part)
{
    return series_telemetry(part->series, part->level_start,
                            part->series->count - part->level_start);
}

static struct telemetry peer_telemetry(struct part *const *parts, size_t count)
{
    /* A few hundred peers, evenly spread, give their median well enough. */
    size_t stride = count / 500 + 1;
    size_t taken = 0;
    const char *scopes = NULL;
    AUTO(drop_memory) struct telemetry *all = xcalloc(count / stride + 1, sizeof *all);
    for (size_t i = 0; i < count; i += stride)
        all[taken++] = level_telemetry(parts[i]);
    struct telemetry medians = telemetry_median(all, taken);
    for (size_t i = 0; i < count; i++)
        if (!peers_metered_alike(&scopes, parts[i]->series->scopes))
            medians.power_w = NAN;
    return medians;
}

static void report_outlier(const struct part *part, size_t peer_count, struct telemetry peers,
                           const struct strlist *peer_rows, struct findings *findings)
{
    const struct result_series *series = part->series;
    size_t last = series->count - 1;
    size_t runs = series->count - part->level_start;
    struct finding *finding = history_add_finding(findings, FINDING_OUTLIER, series, false,
                                                  part->level, part->peer_level);
    size_t dated = series_first_dated(series);
    size_t since = part->level_start > dated ? part->level_start : dated;
    finding->time_utc_ns = since < series->count ? series->times_ns[since] : 0;
    finding->confirmed = runs > 1 && is_behind(part, last) && is_behind(part, last - 1);
    peers_describe_outlier(finding, runs, peer_count);
    if (since < series->count)
        strlist_adopt(&finding->evidence, xformat("its last run was on %.10s",
                                                  time_format(series->times_ns[last]).text));
    finding->telemetry = level_telemetry(part);
    finding->reference_telemetry = peers;
    finding->run = history_row(series, last);
    strlist_add_all(&finding->reference_runs, peer_rows);
}

/* So does a fault, though one run without peers of its own day is too little for a finding. */
static void mark_fallen(struct part *const *parts, size_t count, const enum standing *by_level)
{
    AUTO(drop_memory) double *values = xcalloc(count, sizeof *values);
    AUTO(drop_memory) enum standing *standings = xcalloc(count, sizeof *standings);
    bool lower = parts[0]->series->better == BETTER_LOWER;
    size_t behind = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = part_last_value(parts[i]);
        behind += is_behind(parts[i], parts[i]->series->count - 1) ? 1 : 0;
    }
    double centre = outliers_find(values, count, lower, standings);
    /* If nearly all fell together, that is the group's change and not each part's. */
    double peers = 10 * behind >= 9 * count ? centre : parts[0]->peer_level;
    for (size_t i = 0; count >= OUTLIER_FEWEST_PEERS && i < count; i++) {
        /* Among scattered peers, some sound part is always far behind the median. */
        double reference = by_level[i] == STANDING_SCATTERED ? parts[i]->level : peers;
        parts[i]->fallen = standings[i] == STANDING_OUTLIER ||
                           deviation_pct(values[i], reference, lower) <= -OUTLIER_GROSS_PCT;
    }
}

static void judge_cohort(struct part *const *parts, size_t count, struct findings *findings)
{
    AUTO(drop_memory) double *levels = xcalloc(count, sizeof *levels);
    AUTO(drop_memory) enum standing *standings = xcalloc(count, sizeof *standings);
    AUTO(drop_strlist) struct strlist peer_rows = {0};
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        levels[i] = parts[i]->level;
    double centre =
        outliers_find(levels, count, parts[0]->series->better == BETTER_LOWER, standings);
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        parts[i]->peer_level = count > 1 ? centre : NAN;
        parts[i]->unjudged = findings ? standing_doubt(standings[i]) : NULL;
        any = any || standings[i] == STANDING_OUTLIER;
        if (standings[i] != STANDING_OUTLIER && peers_names_next(i, count, peer_rows.count))
            strlist_adopt(&peer_rows, history_row(parts[i]->series, parts[i]->series->count - 1));
    }
    mark_fallen(parts, count, standings);
    if (!any || !findings)
        return;
    struct telemetry peers = peer_telemetry(parts, count);
    for (size_t i = 0; i < count; i++)
        if (standings[i] == STANDING_OUTLIER && !has_recovered(parts[i]))
            report_outlier(parts[i], count, peers, &peer_rows, findings);
}

void laggards_find(struct part *parts, size_t count, int64_t shift_ns, struct findings *findings)
{
    /* Those that have run since the shift are in its first half, and the others in its second. */
    AUTO(drop_memory) struct part **cohorts = xcalloc(2 * count, sizeof(void *));
    size_t sizes[2] = {0};
    int64_t newest_ns = 0;
    for (size_t i = 0; i < count; i++)
        newest_ns = part_last_ns(&parts[i]) > newest_ns ? part_last_ns(&parts[i]) : newest_ns;
    for (struct part *part = parts; part < parts + count; part++) {
        const struct result_series *series = part->series;
        int64_t last_ns = part_last_ns(part);
        size_t cohort = last_ns < shift_ns;
        part->level = series_median(series, QUANTITY_METRIC, part->level_start,
                                    series->count - part->level_start);
        part->peer_level = NAN;
        if (last_ns >= SERIES_FIRST_DATE_NS && newest_ns - last_ns > HISTORY_ABSENT_NS)
            part->unjudged = findings ? "it has not run for 90 days, and its peers have" : NULL;
        else if (part->current)
            cohorts[cohort * count + sizes[cohort]++] = part;
    }
    judge_cohort(cohorts, sizes[0], findings);
    judge_cohort(cohorts + count, sizes[1], findings);
}
