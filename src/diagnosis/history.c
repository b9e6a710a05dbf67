#include "diagnosis/history.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/change.h"
#include "analysis/stats.h"
#include "base/quantity.h"
#include "diagnosis/distribution.h"
#include "diagnosis/laggards.h"
#include "diagnosis/node_series.h"
#include "diagnosis/peers.h"

/* Readings are compared over this many runs on either side of a change. */
enum { RUNS_COMPARED = 20 };

char *history_row(const struct result_series *series, size_t index)
{
    return xformat("%" PRIu32, series->rows[index]);
}

static int64_t date_of(const struct result_series *series, size_t index)
{
    return series->times_ns[index] >= SERIES_FIRST_DATE_NS ? series->times_ns[index] : 0;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

struct finding *history_add_finding(struct findings *findings, enum finding_kind kind,
                                    const struct result_series *series, bool whole_group,
                                    double value, double reference)
{
    double deviation = deviation_pct(value, reference, series->better == BETTER_LOWER);
    struct finding *finding = findings_add(findings, kind,
                                           deviation > 0                    ? SEVERITY_INFO
                                           : deviation > -OUTLIER_GROSS_PCT ? SEVERITY_WARNING
                                                                            : SEVERITY_CRITICAL);
    finding->cluster = series->cluster;
    finding->benchmark = series->benchmark;
    finding->setting = series->setting;
    finding->origin = series->origin;
    finding->hardware = series->hardware;
    finding->target = whole_group ? NULL : series->target;
    finding->metric = series->metric;
    finding->unit = series->unit;
    finding->estimated = series->estimated;
    finding->value = value;
    finding->reference = reference;
    finding->deviation_pct = deviation;
    return finding;
}

static const char *doubt_metric(const struct part *parts, size_t count)
{
    const struct result_series *series = parts[count / 2].series;
    return peers_doubt_metric(
        series->better, series->is_run_time,
        series->is_run_time ? series_median(series, QUANTITY_METRIC, 0, series->count) : NAN);
}

bool history_is_judged(const struct part *parts, size_t count)
{
    return !doubt_metric(parts, count);
}

/* Results with no time cannot be placed among those that have one. */
static size_t first_placed(const struct result_series *series)
{
    size_t dated = series_first_dated(series);
    return dated < series->count ? dated : 0;
}

static void describe_change(struct finding *finding, const struct change *change, size_t position)
{
    AUTO(drop_memory) char *when =
        finding->time_utc_ns ? xformat("%.16s UTC", time_format(finding->time_utc_ns).text)
                             : xformat("run %zu", position + 1);
    char *split = finding->time_utc_ns ? strchr(when, 'T') : NULL;
    if (split)
        *split = ' ';
    finding->summary =
        xformat("%s has %s %.1f %% %s since %s", finding->metric,
                change->kind == CHANGE_STEP ? "been" : "drifted", fabs(finding->deviation_pct),
                finding->deviation_pct < 0 ? "worse" : "better", when);
    strlist_adopt(&finding->evidence,
                  xformat("%s %s, before it was %s; a single run varies by %.2g %%",
                          finding->metric, format_amount(change->after, finding->unit).text,
                          format_amount(change->before, finding->unit).text, change->noise_pct));
    finding->confirmed = true;
}

/* The runs to hold against each other: either side of a step, or the two ends of a drift. */
struct sides {
    size_t before, before_count, after, after_count;
};

static struct sides sides_of(const struct result_series *series, enum change_kind kind,
                             size_t before_first, size_t first)
{
    if (kind == CHANGE_DRIFT) {
        size_t count = least(RUNS_COMPARED, (series->count - before_first + 3) / 4);
        return (struct sides){before_first, count, series->count - count, count};
    }
    size_t count = least(RUNS_COMPARED, first - before_first);
    return (struct sides){first - count, count, first, least(RUNS_COMPARED, series->count - first)};
}

static void name_runs(struct finding *finding, const struct result_series *series,
                      struct sides sides)
{
    finding->run = history_row(series, sides.after);
    for (size_t i = 0; i < least(sides.before_count, 3); i++)
        strlist_adopt(&finding->reference_runs,
                      history_row(series, sides.before + sides.before_count - 1 - i));
}

static void report_change(const struct result_series *series, const struct change *change,
                          struct findings *findings)
{
    size_t offset = first_placed(series);
    struct sides sides =
        sides_of(series, change->kind, offset + change->before_first, offset + change->first);
    struct finding *finding =
        history_add_finding(findings, change->kind == CHANGE_STEP ? FINDING_CHANGE : FINDING_DRIFT,
                            series, false, change->after, change->before);
    finding->time_utc_ns = date_of(series, offset + change->first);
    finding->telemetry = series_telemetry(series, sides.after, sides.after_count);
    finding->reference_telemetry = series_telemetry(series, sides.before, sides.before_count);
    describe_change(finding, change, change->first);
    name_runs(finding, series, sides);
}

static void report_group_change(const struct part *parts, size_t count, const struct change *change,
                                struct findings *findings)
{
    AUTO(drop_memory) struct telemetry *before = xcalloc(count, sizeof *before);
    AUTO(drop_memory) struct telemetry *after = xcalloc(count, sizeof *after);
    struct finding *finding =
        history_add_finding(findings, change->kind == CHANGE_STEP ? FINDING_CHANGE : FINDING_DRIFT,
                            parts->series, true, change->after, change->before);
    size_t spanning = 0;
    size_t position = 0;
    for (size_t i = 0; i < count; i++) {
        const struct result_series *series = parts[i].series;
        size_t offset = first_placed(series);
        size_t first = offset;
        while (first < series->count && series->times_ns[first] < change->time_ns)
            first++;
        if (first == series->count || (first == offset && change->kind == CHANGE_STEP))
            continue;
        struct sides sides =
            sides_of(series, change->kind, change->kind == CHANGE_STEP ? offset : first, first);
        before[spanning] = series_telemetry(series, sides.before, sides.before_count);
        after[spanning++] = series_telemetry(series, sides.after, sides.after_count);
        if (!finding->run) {
            name_runs(finding, series, sides);
            position = first;
        }
    }
    finding->time_utc_ns = change->time_ns >= SERIES_FIRST_DATE_NS ? change->time_ns : 0;
    finding->telemetry = telemetry_median(after, spanning);
    finding->reference_telemetry = telemetry_median(before, spanning);
    describe_change(finding, change, position);
    strlist_adopt(&finding->evidence, xformat("%zu targets moved together%s%s", change->affected,
                                              finding->hardware ? ", on " : "",
                                              finding->hardware ? finding->hardware : ""));
}

/* The share of the results from `time_ns` on that are nearer to the new level than to the old. */
static double share_moved(const struct part *parts, size_t count, const struct change *change,
                          size_t *results)
{
    size_t moved = 0;
    *results = 0;
    for (const struct part *part = parts; part < parts + count; part++) {
        for (size_t i = part->series->count;
             i-- > 0 && part->series->times_ns[i] >= change->time_ns; ++*results) {
            double value = part->series->values[i];
            moved += fabs(value - change->after) < fabs(value - change->before) ? 1 : 0;
        }
    }
    return (double)moved / (double)*results;
}

/* A few sick partners in a row look like a change. A node's own shows with every partner, and the
 * whole group's in nearly every pair. One that is lost in the noise cannot be tested like that. */
static bool holds_for_pairs(const struct part *parts, size_t count, const struct change *change)
{
    bool whole = change->history == CHANGE_WHOLE_GROUP;
    double change_pct =
        deviation_pct(change->after, change->before, parts->series->better == BETTER_LOWER);
    size_t results;
    double moved = whole ? share_moved(parts, count, change, &results)
                         : share_moved(&parts[change->history], 1, change, &results);
    if (change->kind == CHANGE_DRIFT ||
        fabs(change_pct) < fmin(OUTLIER_FLOOR_PCT, 4 * change->noise_pct))
        return fabs(change_pct) < OUTLIER_GROSS_PCT || whole;
    return change_pct < 0 && (whole ? moved >= 0.9 : moved == 1 && results >= 3);
}

/* One campaign is no change for one part, but it is no chance if nearly all of them agree. */
static void judge_newest(const struct part *parts, size_t count, struct findings *findings)
{
    AUTO(drop_memory) double *levels = xcalloc(count, 2 * sizeof *levels);
    const struct result_series *example = NULL;
    size_t fallen = 0;
    size_t compared = 0;
    for (const struct part *part = parts; part < parts + count; part++) {
        const struct result_series *series = part->series;
        size_t runs = series->count - part->level_start;
        if (!part->current || runs < 2)
            continue;
        double before = series_median(series, QUANTITY_METRIC, part->level_start,
                                      least(runs / 2, RUNS_COMPARED));
        double now = series->values[series->count - 1];
        compared++;
        if (deviation_pct(now, before, series->better == BETTER_LOWER) <
            -(count < 8 ? OUTLIER_GROSS_PCT : OUTLIER_FLOOR_PCT)) {
            example = example ? example : series;
            levels[fallen] = before;
            levels[count + fallen++] = now;
        }
    }
    if (fallen < OUTLIER_FEWEST_PEERS || 10 * fallen < 9 * compared || !example)
        return;
    struct finding *finding = history_add_finding(findings, FINDING_CHANGE, example, true,
                                                  stats_select_median(levels + count, fallen),
                                                  stats_select_median(levels, fallen));
    finding->time_utc_ns = date_of(example, example->count - 1);
    finding->summary =
        xformat("%s is %.1f %% worse in the newest runs", finding->metric, -finding->deviation_pct);
    strlist_adopt(
        &finding->evidence,
        xformat("%zu of %zu targets fell, from %s to %s; another campaign would confirm it", fallen,
                compared, format_amount(finding->reference, finding->unit).text,
                format_amount(finding->value, finding->unit).text));
    name_runs(finding, example, (struct sides){example->count - 2, 1, example->count - 1, 1});
}

/* Returns the time of the group's step, or 0. */
static int64_t judge_changes(struct part *parts, size_t count, double least_pct, bool of_pairs,
                             struct findings *findings)
{
    AUTO(drop_memory) struct history *histories = xcalloc(count, sizeof *histories);
    size_t current = 0;
    for (size_t i = 0; i < count; i++) {
        const struct result_series *series = parts[i].series;
        size_t offset = first_placed(series);
        histories[i] = (struct history){series->times_ns + offset, series->values + offset,
                                        series->count - offset};
        current += parts[i].current ? 1 : 0;
    }
    AUTO(drop_changes) struct changes changes =
        changes_find(histories, count, least_pct, parts->series->better == BETTER_LOWER);
    for (size_t i = 0; i < count; i++)
        parts[i].level_start =
            changes.level_starts[i] ? first_placed(parts[i].series) + changes.level_starts[i] : 0;
    const struct change *shift = NULL;
    for (size_t i = 0; i < changes.count; i++) {
        const struct change *change = &changes.items[i];
        if (of_pairs && !holds_for_pairs(parts, count, change))
            continue;
        shift = change->history == CHANGE_WHOLE_GROUP ? change : shift;
        if (change->history == CHANGE_WHOLE_GROUP && 2 * current > count)
            report_group_change(parts, count, change, findings);
        else if (change->history != CHANGE_WHOLE_GROUP && parts[change->history].current)
            report_change(parts[change->history].series, change, findings);
    }
    if (!shift || shift->kind == CHANGE_STEP)
        judge_newest(parts, count, findings);
    return shift && shift->kind == CHANGE_STEP ? shift->time_ns : 0;
}

/* A sick partner is one stray run in a node's history. Who is to blame for a bad pair is for
 * `check` to find out. */
static void judge_pairs(const struct part *parts, size_t count, double least_pct, json_t *names,
                        struct findings *findings)
{
    AUTO(drop_node_series) struct node_series merged = node_series_of(parts, count, true, names);
    AUTO(drop_memory) struct part *nodes = xcalloc(merged.count, sizeof *nodes);
    for (size_t i = 0; i < merged.count; i++)
        nodes[i] = (struct part){.series = &merged.items[i], .current = true};
    if (merged.count)
        judge_changes(nodes, merged.count, least_pct, true, findings);
}

void history_judge(struct part *parts, size_t count, double least_change_pct, json_t *names,
                   struct findings *findings)
{
    const char *doubt = doubt_metric(parts, count);
    bool judged = !doubt;
    bool pairs = node_series_applies(parts);
    int64_t shift_ns =
        judged && !pairs ? judge_changes(parts, count, least_change_pct, false, findings) : 0;
    if (judged && pairs)
        judge_pairs(parts, count, least_change_pct, names, findings);
    laggards_find(parts, count, shift_ns, judged && !pairs ? findings : NULL);
    for (size_t i = 0; doubt && i < count; i++) {
        parts[i].unjudged = doubt;
        parts[i].fallen = false;
    }
}

void history_judge_refit(const struct part *part, struct findings *findings)
{
    const struct result_series *now = part->series;
    const struct result_series *then = part->predecessor ? part->predecessor->series : NULL;
    if (!then || !part->current || !str_equal(now->definition, then->definition) ||
        !str_equal(now->part_uuid, then->part_uuid) || strchr(now->target, '+') || !now->hardware ||
        !then->hardware || !history_is_judged(part, 1) ||
        !(deviation_pct(part->level, part->predecessor->level, now->better == BETTER_LOWER) <=
          -OUTLIER_GROSS_PCT))
        return;
    struct finding *finding = history_add_finding(findings, FINDING_CHANGE, now, false, part->level,
                                                  part->predecessor->level);
    finding->time_utc_ns = date_of(now, 0);
    finding->confirmed = now->count > 1;
    finding->summary = xformat("%s has been %.1f %% worse since its hardware changed", now->metric,
                               -finding->deviation_pct);
    strlist_adopt(&finding->evidence,
                  xformat("it has %s; before it had %s", now->hardware, then->hardware));
    finding->run = history_row(now, 0);
    strlist_adopt(&finding->reference_runs, history_row(then, then->count - 1));
}
