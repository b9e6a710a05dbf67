/* Which runs count when a check has been retried. */
#include "campaign/retry.h"

#include "campaign/shortfall.h"

/* What a set of runs covers. Each is a set of keys of a benchmark and a place. */
struct coverage {
    json_t *filed; /* targets that have a run in the first round */
    json_t *ran;   /* those of them for which one started */
    json_t *nodes; /* the nodes of those */
    json_t *retested;
};

static void drop_coverage(struct coverage *coverage)
{
    json_decref(coverage->filed);
    json_decref(coverage->ran);
    json_decref(coverage->nodes);
    json_decref(coverage->retested);
}

static void add(json_t *set, const struct run *run, const char *place)
{
    AUTO(drop_memory) char *key = xformat("%s %s", run->benchmark, place);
    json_put_bool(set, key, true);
}

static bool has(const json_t *set, const struct run *run, const char *place)
{
    AUTO(drop_memory) char *key = xformat("%s %s", run->benchmark, place);
    return json_object_get(set, key) != NULL;
}

static struct coverage cover(const struct runs *runs)
{
    struct coverage coverage = {json_object(), json_object(), json_object(), json_object()};
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = &runs->items[i];
        AUTO(drop_strlist) struct strlist nodes = {0};
        add(run->round > 1 ? coverage.retested : coverage.filed, run, run->target);
        if (run->round > 1 || run->superseded || run->status == RUN_UNTESTED)
            continue;
        add(coverage.ran, run, run->target);
        strlist_split(&nodes, run->nodes, ",");
        for (size_t n = 0; n < nodes.count; n++)
            add(coverage.nodes, run, nodes.items[n]);
    }
    return coverage;
}

static bool is_replaced(const struct run *run, const struct coverage *own,
                        const struct coverage *later)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    size_t rerun = 0;
    strlist_split(&nodes, run->nodes, ",");
    for (size_t i = 0; i < nodes.count; i++)
        rerun += has(later->nodes, run, nodes.items[i]);
    /* A re-test speaks of its nodes as they were before the repair. */
    if (run->round > 1)
        return rerun || run->status == RUN_UNTESTED || has(later->retested, run, run->target);
    if (has(later->ran, run, run->target) ||
        (str_equal(run->per, per_names[PER_ALL]) && rerun == nodes.count))
        return true;
    if (has(own->ran, run, run->target))
        return false;
    /* A node that could not be tested with others is filed alone, and has now had its turn. */
    bool with_others =
        !str_equal(run->per, per_names[PER_NODE]) && !str_equal(run->per, per_names[PER_GPU]);
    return has(later->filed, run, run->target) || (with_others && nodes.count == 1 && rerun == 1);
}

static int compare_runs(const void *left, const void *right)
{
    const struct run *a = left;
    const struct run *b = right;
    int order = str_compare_natural(a->benchmark, b->benchmark);
    order = order ? order : str_compare_natural(a->target, b->target);
    order = order ? order : a->round - b->round;
    order = order ? order : a->repeat - b->repeat;
    return order ? order : a->attempt - b->attempt;
}

/* Empties `earlier`. A retry that did not start never takes the place of a run that did. */
static void overlay(struct runs *earlier, struct runs *later)
{
    AUTO(drop_coverage) struct coverage before = cover(earlier);
    AUTO(drop_coverage) struct coverage after = cover(later);
    AUTO(drop_runs) struct runs dropped = {0};
    struct runs kept = {0};
    for (size_t i = 0; i < earlier->count; i++) {
        struct runs *to = is_replaced(&earlier->items[i], &before, &after) ? &dropped : &kept;
        *APPEND(to->items, to->count) = earlier->items[i];
    }
    for (size_t i = 0; i < later->count; i++) {
        const struct run *run = &later->items[i];
        bool in_vain = run->round <= 1 && !has(after.ran, run, run->target) &&
                       has(before.ran, run, run->target);
        struct runs *to = in_vain ? &dropped : &kept;
        *APPEND(to->items, to->count) = *run;
    }
    array_sort(kept.items, kept.count, sizeof *kept.items, compare_runs);
    strlist_add_all(&kept.damaged, &earlier->damaged);
    strlist_add_all(&kept.damaged, &later->damaged);
    earlier->count = later->count = 0;
    drop_runs(earlier);
    drop_runs(later);
    *later = kept;
}

int retry_merge(const struct workspace *workspace, const struct strlist *chain, struct runs *runs,
                struct error *err)
{
    AUTO(drop_runs) struct runs merged = {0};
    for (size_t i = 0; i < chain->count; i++) {
        AUTO(drop_runs) struct runs next = {0};
        if (shortfall_load_runs(workspace, chain->items[i], &next, err) < 0)
            return -1;
        if (i > 0)
            overlay(&merged, &next);
        merged = next;
        next = (struct runs){0};
    }
    if (runs->count || runs->damaged.count) {
        if (chain->count)
            overlay(&merged, runs);
        return 0;
    }
    drop_runs(runs);
    *runs = merged;
    merged = (struct runs){0};
    return 0;
}
