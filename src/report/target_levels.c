/* Findings tell only of what still holds. A history also shows what was undone or overtaken. */
#include "report/target_levels.h"

#include "analysis/levels.h"
#include "analysis/observations.h"
#include "base/clock.h"
#include "diagnosis/node_series.h"
#include "diagnosis/study.h"

#define FALSE_ALARM_RATE 0.005

/* `present` is where the series' present level starts, or its count if nothing says so. */
static void add_levels(const struct result_series *series, size_t present, json_t *owner,
                       size_t peers, json_t *rows)
{
    size_t dated = series_first_dated(series);
    size_t offset = dated < series->count ? dated : 0;
    if (present < offset + LEVELS_FEWEST_FIRST + LEVELS_FEWEST_LATER)
        return;
    AUTO(drop_observations) struct observations seen = {0};
    AUTO(drop_levels) struct levels levels = {0};
    observations_fill(&seen, &(struct history){series->times_ns + offset, series->values + offset,
                                               series->count - offset});
    levels_find(&levels, seen.values, seen.count, STUDY_LEAST_CHANGE_PCT,
                FALSE_ALARM_RATE / (double)peers);
    for (size_t k = 1; k + (present < series->count) < levels.count; k++) {
        const struct level *level = &levels.items[k];
        size_t first = offset + seen.firsts[level->first];
        if (first >= present)
            break;
        int64_t time_ns = series->times_ns[first];
        json_array_append_new(
            rows, json_pack("[OIooob]", owner, (json_int_t)first,
                            json_measured(time_ns >= SERIES_FIRST_DATE_NS ? floor(ns_to_s(time_ns))
                                                                          : NAN),
                            json_measured(level[-1].value), json_measured(level->value),
                            level->reached > level->first));
    }
}

void earlier_levels_add(const struct part *part, size_t index, size_t peers, json_t *rows)
{
    AUTO(drop_json) json_t *owner = json_integer((json_int_t)index);
    add_levels(part->series, part->level_start, owner, peers, rows);
}

void pair_levels_add(const struct part *parts, size_t count, json_t *rows)
{
    if (!node_series_applies(parts) || !history_is_judged(parts, count))
        return;
    AUTO(drop_json) json_t *names = json_object();
    AUTO(drop_node_series) struct node_series nodes = node_series_of(parts, count, false, names);
    for (size_t i = 0; i < nodes.count; i++) {
        AUTO(drop_json) json_t *owner = json_text(nodes.items[i].target);
        add_levels(&nodes.items[i], nodes.items[i].count, owner, nodes.count, rows);
    }
}
