#include "report/latest.h"

#include "diagnosis/node_series.h"

/* `doubt` is what its history holds against it, or NULL. */
static struct latest weigh(const struct part *part, bool judged, const char *doubt,
                           bool left_behind, const struct last_checks *checks)
{
    const struct result_series *series = part->series;
    const struct last_check *last =
        str_equal(series->origin, "imported")
            ? NULL
            : last_check_of_target(checks, series->cluster, series->benchmark, series->target);
    /* Limits that it once met say nothing of a part that its peers have left behind. */
    if (left_behind)
        return (struct latest){part, judged, doubt, false};
    if (last && last->doubt)
        return (struct latest){part, true, last->doubt, true};
    /* A check also judges by the plan's limits, which need no peers, and which the study lacks. */
    bool passed = last && last->passed;
    return (struct latest){part, judged,
                           part->fallen ? HISTORY_FALLEN
                           : passed     ? NULL
                                        : doubt,
                           last && !passed};
}

/* Adds the current ones of `count` peers, and gives their number. */
static size_t add_peers(const struct part *parts, size_t count, const struct last_checks *checks,
                        struct latest *out)
{
    AUTO(drop_memory) double *values = xcalloc(count, sizeof *values);
    AUTO(drop_memory) enum standing *standings = xcalloc(count, sizeof *standings);
    bool judged = history_is_judged(parts, count);
    size_t added = 0;
    int64_t newest_ns = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        newest_ns = part_last_ns(&parts[i]) > newest_ns ? part_last_ns(&parts[i]) : newest_ns;
        if (parts[i].current)
            values[added++] = part_last_value(&parts[i]);
    }
    /* The history judges a pair's nodes, and says nothing of the pair itself. */
    bool pairs = added && judged && node_series_applies(parts);
    if (pairs)
        outliers_find(values, added, parts->series->better == BETTER_LOWER, standings);
    added = 0;
    for (size_t i = 0; i < count; i++) {
        if (!parts[i].current)
            continue;
        const char *doubt = judged ? parts[i].unjudged : "its figure says nothing about health";
        bool absent = judged && count > 1 && isnan(parts[i].peer_level);
        if (absent && !doubt)
            doubt = "it has no peers that ran at about the same time";
        if (pairs && !doubt)
            doubt = standing_doubt(standings[added]);
        out[added++] =
            weigh(&parts[i], judged, doubt, absent && part_last_ns(&parts[i]) < newest_ns, checks);
    }
    return added;
}

static int compare_newest_first(const void *left, const void *right)
{
    int64_t a = part_last_ns(((const struct latest *)left)->part);
    int64_t b = part_last_ns(((const struct latest *)right)->part);
    return (a < b) - (a > b);
}

int latest_list(const struct workspace *workspace, const struct duck *duck,
                const struct study *study, struct latests *out, struct error *err)
{
    const struct series_set *set = &study->set;
    if (last_checks_load(workspace, duck, &out->checks, err) < 0)
        return -1;
    out->items = xcalloc(set->count, sizeof *out->items);
    for (size_t first = 0, end = 0; first < set->count; first = end) {
        while (end < set->count &&
               series_compare_peerage(&set->items[first], &set->items[end]) == 0)
            end++;
        out->count +=
            add_peers(study->parts + first, end - first, &out->checks, out->items + out->count);
    }
    array_sort(out->items, out->count, sizeof *out->items, compare_newest_first);
    return 0;
}

void drop_latests(struct latests *latest)
{
    free(latest->items);
    drop_last_checks(&latest->checks);
}
