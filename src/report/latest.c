#include "report/latest.h"

#include <string.h>

#include "diagnosis/verdict.h"

/* Adds the current ones of `count` peers, and gives their number. */
static size_t add_peers(const struct part *parts, size_t count, struct latest *out)
{
    AUTO(drop_memory) double *levels = xcalloc(count, sizeof *levels);
    AUTO(drop_memory) enum standing *standings = xcalloc(count, sizeof *standings);
    bool judged = history_is_judged(parts, count);
    size_t added = 0;
    for (size_t i = 0; i < count; i++) {
        if (!parts[i].current)
            continue;
        const char *doubt = judged ? parts[i].unjudged : "its figure says nothing about health";
        levels[added] = parts[i].level;
        out[added++] = (struct latest){&parts[i], judged, count > 1, doubt};
    }
    /* The history judges a pair's nodes, and says nothing of the pair itself. */
    if (!added || !judged || !strchr(parts->series->target, '+'))
        return added;
    outliers_find(levels, added, parts->series->better == BETTER_LOWER, standings);
    for (size_t i = 0; i < added; i++) {
        const char *doubt = standing_doubt(standings[i]);
        if (!out[i].doubt && standings[i] != STANDING_NORMAL)
            out[i].doubt = doubt ? doubt : "a pair is slow";
    }
    return added;
}

static int compare_newest_first(const void *left, const void *right)
{
    int64_t a = part_last_ns(((const struct latest *)left)->part);
    int64_t b = part_last_ns(((const struct latest *)right)->part);
    return (a < b) - (a > b);
}

struct latest *latest_list(const struct study *study, bool headlines_only, size_t *count)
{
    const struct series_set *set = &study->set;
    struct latest *latest = xcalloc(set->count, sizeof *latest);
    *count = 0;
    for (size_t first = 0, end = 0; first < set->count; first = end) {
        while (end < set->count &&
               series_compare_peerage(&set->items[first], &set->items[end]) == 0)
            end++;
        if (!headlines_only || set->items[first].headline)
            *count += add_peers(study->parts + first, end - first, latest + *count);
    }
    array_sort(latest, *count, sizeof *latest, compare_newest_first);
    return latest;
}
