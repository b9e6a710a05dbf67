#include "sweep/answer_wall.h"

#include "analysis/stats.h"
#include "base/quantity.h"
#include "job/sweep_figures.h"

/* Of the wall power: by so much a run's start may lower its mean before that is worth saying. */
#define NOTABLE_START_SHARE 0.03

enum { MOST_NAMED_TARGETS = 3 };

static bool is_point(const struct runs *runs, const bool *counted, size_t index)
{
    const struct run *run = &runs->items[index];
    return counted[index] && run->status == RUN_OK && !str_equal(run->benchmark, IDLE_BENCHMARK);
}

/* Maps each target that has a setting with no wall power to the reason. The repeats of a setting
 * follow each other. */
static json_t *find_incomplete(const struct runs *runs, const struct wall_powers *walls,
                               const bool *counted)
{
    json_t *reasons = json_object();
    for (size_t first = 0, end; first < runs->count; first = end) {
        const struct run *run = &runs->items[first];
        const char *reason = NULL;
        bool known = false;
        for (end = first; end < runs->count && str_equal(runs->items[end].target, run->target) &&
                          str_equal(runs->items[end].benchmark, run->benchmark) &&
                          str_equal(runs->items[end].setting, run->setting);
             end++) {
            if (!is_point(runs, counted, end))
                continue;
            known |= !walls->items[end].reason;
            reason = reason ? reason : walls->items[end].reason;
        }
        if (reason && !known)
            json_put_text(reasons, run->target, reason);
    }
    return reasons;
}

int sweep_wall_select(const struct runs *runs, const struct wall_powers *walls, bool *counted,
                      struct strlist *notes, struct error *err)
{
    AUTO(drop_json) json_t *incomplete = find_incomplete(runs, walls, counted);
    size_t kept = 0, lost = 0, named = 0;
    bool shared = false;
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = &runs->items[i];
        const char *reason = walls->items[i].reason;
        shared |= walls->items[i].side_by_side > 1;
        counted[i] = counted[i] && !json_object_get(incomplete, run->target);
        if (!counted[i] || run->status != RUN_OK)
            continue;
        bool point = is_point(runs, counted, i);
        kept += point && !reason;
        lost += point && reason;
        counted[i] = !reason;
        AUTO(drop_memory) char *note =
            reason && !point ? xformat("an idle run has no wall power: %s", reason) : NULL;
        if (note)
            strlist_add_new(notes, note);
    }
    const char *target;
    json_t *reason;
    json_object_foreach (incomplete, target, reason) {
        if (!kept) {
            error_set(err, ERR_UNAVAILABLE, "%s lacks wall power for a setting: %s", target,
                      json_string_value(reason));
            return error_hint(err, "leave --wall-power out%s",
                              shared ? ", and give the --overhead-w that the answer then names"
                                     : ", or ask 'rackdyno fit' again once the readings are there");
        }
        if (named++ < MOST_NAMED_TARGETS)
            strlist_adopt(notes, xformat("left out %s, which lacks wall power for a setting: %s",
                                         target, json_string_value(reason)));
    }
    if (named > MOST_NAMED_TARGETS)
        strlist_adopt(notes, xformat("%zu targets in all were left out for that", named));
    if (lost)
        strlist_adopt(notes,
                      xformat("left out %zu repeat%s with no wall power", lost, plural(lost)));
    return 0;
}

void sweep_wall_adopt(const struct wall_power *wall, json_t *result, struct strlist *notes)
{
    json_t *telemetry = json_object_get(result, "telemetry");
    const json_t *headline = json_array_get(json_object_get(result, "metrics"), 0);
    double start_w =
        json_get_number(telemetry, "steady_power_w") - json_get_number(telemetry, "mean_power_w");
    if (start_w > NOTABLE_START_SHARE * wall->mean_power_w &&
        !str_equal(json_get_text(headline, "name"), ELAPSED_METRIC))
        strlist_add_new(notes, "wall power is the mean of a whole run, which here is well below "
                               "that of its steady state; longer runs narrow the difference");
    json_put_number(telemetry, "energy_j", wall->energy_j);
    json_put_number(telemetry, "mean_power_w", wall->mean_power_w);
    json_put_number(telemetry, "steady_power_w", NAN);
    json_put_number(telemetry, "steady_s", NAN);
    json_put_text(telemetry, "boundary", "node");
    json_put_bool(telemetry, "estimated", false);
    json_array_append_new(json_put_array(telemetry, "scopes"), json_text("wall"));
}

static void note_overhead(const double *sorted_w, size_t count, bool alone, struct strlist *notes)
{
    double median_w = stats_quantile(sorted_w, count, 0.5);
    strlist_adopt(notes, xformat("the wall meters show %.0f W more for each target (%.0f to %.0f W "
                                 "in %zu run%s), which --overhead-w %.0f counts%s",
                                 median_w, sorted_w[0], sorted_w[count - 1], count, plural(count),
                                 median_w, alone ? "; --wall-power takes each run's own" : ""));
}

json_t *sweep_wall_summary(const struct runs *runs, const struct wall_powers *walls,
                           const bool *counted, bool used, struct strlist *notes)
{
    AUTO(drop_memory) double *overheads_w = xcalloc(runs->count + 1, sizeof *overheads_w);
    size_t count = 0, joined = 0, most = 0;
    const char *reason = NULL;
    for (size_t i = 0; i < runs->count; i++)
        if (is_point(runs, counted, i) && walls->items[i].side_by_side > most)
            most = walls->items[i].side_by_side;
    for (size_t i = 0; i < runs->count; i++) {
        const struct wall_power *wall = &walls->items[i];
        if (!is_point(runs, counted, i))
            continue;
        joined += !wall->reason;
        reason = reason ? reason : wall->reason;
        /* While GPUs take turns, the idle ones would count as overhead. */
        if (wall->side_by_side == most && !isnan(wall->overhead_w))
            overheads_w[count++] = wall->overhead_w;
    }
    stats_sort(overheads_w, count);
    json_t *summary = json_object();
    json_put_bool(summary, "used", used);
    json_put_integer(summary, "runs", (int64_t)joined);
    json_put_text(summary, "reason", reason);
    json_put_number(summary, "overhead_w", count ? stats_quantile(overheads_w, count, 0.5) : NAN);
    json_put_number(summary, "overhead_min_w", count ? overheads_w[0] : NAN);
    json_put_number(summary, "overhead_max_w", count ? overheads_w[count - 1] : NAN);
    if (used)
        strlist_add(notes, "the power is that at the wall, over the whole of each run");
    else if (count)
        note_overhead(overheads_w, count, !reason, notes);
    else if (joined && !reason)
        strlist_add(notes, "every run has wall power, which --wall-power answers with");
    else if (reason && walls->recorded)
        strlist_adopt(notes, xformat("no wall power: %s", reason));
    return summary;
}
