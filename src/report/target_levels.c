/* Findings tell only of what still holds. A history also shows what was undone or overtaken. */
#include "report/target_levels.h"

#include "analysis/levels.h"
#include "analysis/observations.h"
#include "base/clock.h"
#include "diagnosis/study.h"

#define FALSE_ALARM_RATE 0.005

void earlier_levels_add(const struct part *part, size_t index, size_t peers, json_t *rows)
{
    const struct result_series *series = part->series;
    size_t dated = series_first_dated(series);
    size_t offset = dated < series->count ? dated : 0;
    if (part->level_start < offset + LEVELS_FEWEST_FIRST + LEVELS_FEWEST_LATER)
        return;
    AUTO(drop_observations) struct observations seen = {0};
    AUTO(drop_levels) struct levels levels = {0};
    observations_fill(&seen, &(struct history){series->times_ns + offset, series->values + offset,
                                               series->count - offset});
    levels_find(&levels, seen.values, seen.count, STUDY_LEAST_CHANGE_PCT,
                FALSE_ALARM_RATE / (double)peers);
    for (size_t k = 1; k + 1 < levels.count; k++) {
        const struct level *level = &levels.items[k];
        size_t first = offset + seen.firsts[level->first];
        if (first >= part->level_start)
            break;
        int64_t time_ns = series->times_ns[first];
        json_array_append_new(
            rows, json_pack("[IIooob]", (json_int_t)index, (json_int_t)first,
                            json_measured(time_ns >= SERIES_FIRST_DATE_NS ? floor(ns_to_s(time_ns))
                                                                          : NAN),
                            json_measured(level[-1].value), json_measured(level->value),
                            level->reached > level->first));
    }
}
