#include "diagnosis/history.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/change.h"
#include "base/quantity.h"
#include "diagnosis/distribution.h"
#include "diagnosis/evidence.h"

/* Below this, the time of a command is mostly that of starting a shell. */
#define SHORTEST_JUDGED_S 1.0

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

bool history_is_judged(const struct part *parts, size_t count)
{
    const struct result_series *series = parts[count / 2].series;
    return series->better != BETTER_NEITHER &&
           !(series->is_run_time &&
             series_median(series, QUANTITY_METRIC, 0, series->count) < SHORTEST_JUDGED_S);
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

static void judge_changes(struct part *parts, size_t count, double least_pct,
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
    for (const struct change *change = changes.items;
         change && change < changes.items + changes.count; change++) {
        if (change->history == CHANGE_WHOLE_GROUP && 2 * current > count)
            report_group_change(parts, count, change, findings);
        else if (change->history != CHANGE_WHOLE_GROUP && parts[change->history].current)
            report_change(parts[change->history].series, change, findings);
    }
}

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

static struct telemetry peer_telemetry(const struct part *parts, size_t count)
{
    /* A few hundred peers, evenly spread, give their median well enough. */
    size_t stride = count / 500 + 1;
    size_t taken = 0;
    const char *scopes = NULL;
    bool alike = true;
    AUTO(drop_memory) struct telemetry *all = xcalloc(count / stride + 1, sizeof *all);
    for (size_t i = 0; i < count; i += stride) {
        all[taken++] = level_telemetry(&parts[i]);
        scopes = scopes ? scopes : parts[i].series->scopes;
        alike = alike && (!parts[i].series->scopes || str_equal(scopes, parts[i].series->scopes));
    }
    struct telemetry medians = telemetry_median(all, taken);
    medians.power_w = alike ? medians.power_w : NAN;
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
    size_t since =
        part->level_start > first_placed(series) ? part->level_start : first_placed(series);
    finding->time_utc_ns = date_of(series, since);
    finding->confirmed = runs > 1 && is_behind(part, last) && is_behind(part, last - 1);
    finding->summary =
        xformat("%s is %.1f %% worse than its peers'", series->metric, -finding->deviation_pct);
    strlist_adopt(&finding->evidence,
                  xformat("%s %s over %zu run%s, against a median of %s among %zu like targets",
                          series->metric, format_amount(part->level, series->unit).text, runs,
                          plural(runs), format_amount(part->peer_level, series->unit).text,
                          peer_count));
    finding->telemetry = level_telemetry(part);
    finding->reference_telemetry = peers;
    finding->run = history_row(series, last);
    strlist_add_all(&finding->reference_runs, peer_rows);
}

static void judge_outliers(struct part *parts, size_t count, bool report, struct findings *findings)
{
    AUTO(drop_memory) double *levels = xcalloc(count, sizeof *levels);
    AUTO(drop_memory) enum standing *standings = xcalloc(count, sizeof *standings);
    AUTO(drop_strlist) struct strlist peer_rows = {0};
    for (size_t i = 0; i < count; i++)
        levels[i] = parts[i].level =
            series_median(parts[i].series, QUANTITY_METRIC, parts[i].level_start,
                          parts[i].series->count - parts[i].level_start);
    double centre = outliers_find(levels, count, parts->series->better == BETTER_LOWER, standings);
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        parts[i].peer_level = count > 1 ? centre : NAN;
        any = any || standings[i] == STANDING_OUTLIER;
        if (standings[i] != STANDING_OUTLIER && parts[i].current &&
            peer_rows.count < EVIDENCE_PEERS && i >= peer_rows.count * (count / EVIDENCE_PEERS))
            strlist_adopt(&peer_rows, history_row(parts[i].series, parts[i].series->count - 1));
    }
    if (!any || !report)
        return;
    struct telemetry peers = peer_telemetry(parts, count);
    for (size_t i = 0; i < count; i++)
        if (standings[i] == STANDING_OUTLIER && parts[i].current && !has_recovered(&parts[i]))
            report_outlier(&parts[i], count, peers, &peer_rows, findings);
}

/* Pairings rotate, so a pair has next to no history. A node's is that of all its pairs: a sick
 * partner is one stray run in it. Who is to blame for a bad pair is for `check` to find out. */
static void judge_pairs(const struct part *parts, size_t count, double least_pct, json_t *names,
                        struct findings *findings)
{
    AUTO(drop_json) json_t *pairs_of = json_object();
    for (size_t i = 0; i < count; i++) {
        AUTO(drop_strlist) struct strlist nodes = {0};
        strlist_split(&nodes, parts[i].series->target, "+");
        for (size_t j = 0; parts[i].current && j < nodes.count; j++) {
            json_t *places = json_object_get(pairs_of, nodes.items[j]);
            json_array_append_new(places ? places : json_put_array(pairs_of, nodes.items[j]),
                                  json_integer((json_int_t)i));
        }
    }
    size_t node_count = 0;
    AUTO(drop_memory) struct result_series *merged =
        xcalloc(json_object_size(pairs_of), sizeof *merged);
    AUTO(drop_memory) struct part *nodes = xcalloc(json_object_size(pairs_of), sizeof *nodes);
    const char *node;
    json_t *places;
    json_object_foreach (pairs_of, node, places) {
        AUTO(drop_memory) const struct result_series **own =
            xcalloc(json_array_size(places), sizeof(void *));
        for (size_t i = 0; i < json_array_size(places); i++)
            own[i] = parts[json_integer_value(json_array_get(places, i))].series;
        if (!json_object_get(names, node))
            json_put_text(names, node, node);
        merged[node_count] = series_merge(own, json_array_size(places), json_get_text(names, node));
        nodes[node_count] = (struct part){.series = &merged[node_count], .current = true};
        node_count++;
    }
    if (node_count)
        judge_changes(nodes, node_count, least_pct, findings);
    for (size_t i = 0; i < node_count; i++)
        drop_result_series(&merged[i]);
}

void history_judge(struct part *parts, size_t count, double least_change_pct, json_t *names,
                   struct findings *findings)
{
    bool judged = history_is_judged(parts, count);
    bool pairs = str_equal(parts->series->origin, "measured") && strchr(parts->series->target, '+');
    if (judged && pairs)
        judge_pairs(parts, count, least_change_pct, names, findings);
    else if (judged)
        judge_changes(parts, count, least_change_pct, findings);
    judge_outliers(parts, count, judged && !pairs, findings);
}
