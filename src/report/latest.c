#include "report/latest.h"

#include <string.h>

#include "diagnosis/labels.h"
#include "diagnosis/saved_verdict.h"
#include "diagnosis/verdict.h"

static const char last_checks[] =
    "SELECT cluster, benchmark, target, arg_max(campaign, time) FROM internal.attempt"
    " WHERE NOT superseded AND status <> 'untested' AND " SQL_NOT_OF_A_SWEEP " GROUP BY ALL";

static char *key_of(const char *cluster, const char *name, const char *more)
{
    return xformat("%s\n%s\n%s", cluster ? cluster : "", name, more ? more : "");
}

/* The benchmarks and targets that a check did not call healthy; null if it left no verdict. */
static json_t *load_doubts(const struct workspace *workspace, const char *campaign)
{
    AUTO(drop_json) json_t *verdict = saved_verdict_read(workspace, campaign);
    if (!verdict)
        return json_null();
    json_t *doubts = json_object();
    const char *benchmark;
    const char *target;
    json_t *targets;
    json_t *item;
    size_t i;
    json_object_foreach (json_object_get(verdict, "unjudged"), benchmark, targets) {
        json_object_foreach (targets, target, item) {
            AUTO(drop_memory) char *key = key_of(NULL, benchmark, target);
            json_put_bool(doubts, key, true);
        }
    }
    json_array_foreach (json_object_get(verdict, "findings"), i, item) {
        benchmark = json_get_text(item, "benchmark");
        AUTO(drop_memory) char *key =
            key_of(NULL, benchmark ? benchmark : "", json_get_text(item, "target"));
        json_put_bool(doubts, key, true);
    }
    return doubts;
}

/* A bad pair has no finding of its own once one of its nodes is blamed. */
static bool is_doubted(const json_t *doubts, const char *benchmark, const char *target)
{
    AUTO(drop_strlist) struct strlist subjects = {0};
    if (!json_object_size(doubts))
        return !json_is_object(doubts);
    if (strchr(target, '+'))
        target_nodes(target, &subjects);
    strlist_add(&subjects, target);
    strlist_add(&subjects, ""); /* the whole group */
    for (size_t i = 0; i < subjects.count; i++) {
        AUTO(drop_memory) char *key = key_of(NULL, benchmark, subjects.items[i]);
        if (json_object_get(doubts, key))
            return true;
    }
    return false;
}

/* A check also judges by the plan's limits, which need no peers, and which the study lacks.
 * `passed` gets, by cluster, benchmark and target, what its last check found healthy. */
static int load_passed(const struct workspace *workspace, const struct duck *duck, json_t *passed,
                       struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result rows = {0};
    AUTO(drop_json) json_t *campaigns = json_object();
    if (duck_query(duck, last_checks, NULL, &rows, err) < 0)
        return -1;
    for (size_t row = 0, count = duckdb_row_count(&rows); row < count; row++) {
        AUTO(drop_memory) char *cluster = duck_text(&rows, 0, row);
        AUTO(drop_memory) char *benchmark = duck_text(&rows, 1, row);
        AUTO(drop_memory) char *target = duck_text(&rows, 2, row);
        AUTO(drop_memory) char *campaign = duck_text(&rows, 3, row);
        if (!campaign)
            continue;
        if (!json_object_get(campaigns, campaign))
            json_object_set_new(campaigns, campaign, load_doubts(workspace, campaign));
        AUTO(drop_memory) char *key = key_of(cluster, benchmark, target);
        if (!is_doubted(json_object_get(campaigns, campaign), benchmark, target))
            json_put_bool(passed, key, true);
    }
    return 0;
}

static bool has_passed(const json_t *passed, const struct result_series *series)
{
    AUTO(drop_memory) char *key = key_of(series->cluster, series->benchmark, series->target);
    return !str_equal(series->origin, "imported") && json_object_get(passed, key);
}

/* Adds the current ones of `count` peers, and gives their number. */
static size_t add_peers(const struct part *parts, size_t count, const json_t *passed,
                        struct latest *out)
{
    AUTO(drop_memory) double *levels = xcalloc(count, sizeof *levels);
    AUTO(drop_memory) enum standing *standings = xcalloc(count, sizeof *standings);
    bool judged = history_is_judged(parts, count);
    size_t added = 0;
    int64_t newest_ns = INT64_MIN;
    for (size_t i = 0; i < count; i++)
        newest_ns = part_last_ns(&parts[i]) > newest_ns ? part_last_ns(&parts[i]) : newest_ns;
    for (size_t i = 0; i < count; i++) {
        if (!parts[i].current)
            continue;
        const char *doubt = judged ? parts[i].unjudged : "its figure says nothing about health";
        bool absent = judged && count > 1 && isnan(parts[i].peer_level);
        if (absent && !doubt)
            doubt = "it has no peers that ran at about the same time";
        /* Limits that it once met say nothing of a part that its peers have left behind. */
        bool left_behind = absent && part_last_ns(&parts[i]) < newest_ns;
        if (doubt && !left_behind && has_passed(passed, parts[i].series))
            doubt = NULL;
        levels[added] = parts[i].level;
        out[added++] = (struct latest){&parts[i], judged, doubt};
    }
    /* The history judges a pair's nodes, and says nothing of the pair itself. */
    if (!added || !judged || !strchr(parts->series->target, '+'))
        return added;
    outliers_find(levels, added, parts->series->better == BETTER_LOWER, standings);
    for (size_t i = 0; i < added; i++) {
        const char *doubt = standing_doubt(standings[i]);
        if (out[i].doubt || standings[i] == STANDING_NORMAL)
            continue;
        if (!doubt || !has_passed(passed, out[i].part->series))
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

int latest_list(const struct workspace *workspace, const struct duck *duck,
                const struct study *study, struct latests *out, struct error *err)
{
    const struct series_set *set = &study->set;
    AUTO(drop_json) json_t *passed = json_object();
    if (load_passed(workspace, duck, passed, err) < 0)
        return -1;
    out->items = xcalloc(set->count, sizeof *out->items);
    for (size_t first = 0, end = 0; first < set->count; first = end) {
        while (end < set->count &&
               series_compare_peerage(&set->items[first], &set->items[end]) == 0)
            end++;
        out->count += add_peers(study->parts + first, end - first, passed, out->items + out->count);
    }
    array_sort(out->items, out->count, sizeof *out->items, compare_newest_first);
    return 0;
}

void drop_latests(struct latests *latest)
{
    free(latest->items);
}
