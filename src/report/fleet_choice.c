#include "report/fleet_choice.h"

#include "diagnosis/labels.h"

enum { SUSPECTS_RESULTS = 50000 };
enum pool { POOL_HEADLINES, POOL_OTHERS, POOL_SUSPECTS, POOLS };

bool *fleet_suspects(const struct study *study)
{
    const struct findings *lists[] = {&study->findings, &study->acknowledged.findings};
    AUTO(drop_strlist) struct strlist named = {0};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            const struct finding *each = &lists[list]->items[i];
            if (each->target)
                strlist_adopt(&named, subject_key(each->cluster, each->benchmark, each->target));
        }
    }
    strlist_sort_unique(&named);
    bool *suspects = xcalloc(study->set.count, sizeof *suspects);
    for (size_t i = 0; named.count && i < study->set.count; i++) {
        const struct result_series *series = &study->set.items[i];
        AUTO(drop_memory) char *key =
            subject_key(series->cluster, series->benchmark, series->target);
        suspects[i] = strlist_sorted_has(&named, key);
    }
    return suspects;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The most that any series of the pool may show, if all of them together are to fit. */
static size_t largest_share(const struct series_set *set, const enum pool *pools, enum pool pool,
                            size_t room)
{
    size_t low = 1;
    size_t high = FLEET_RESULTS_OF_A_SERIES;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        size_t total = 0;
        for (size_t i = 0; i < set->count; i++)
            total += pools[i] == pool ? least(set->items[i].count, middle) : 0;
        if (total <= room)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

size_t *fleet_shares(const struct study *study)
{
    static const size_t room[POOLS] = {FLEET_HEADLINE_RESULTS, FLEET_OTHER_RESULTS,
                                       SUSPECTS_RESULTS};
    const struct series_set *set = &study->set;
    AUTO(drop_memory) bool *suspects = fleet_suspects(study);
    AUTO(drop_memory) enum pool *pools = xcalloc(set->count, sizeof *pools);
    size_t *shares = xcalloc(set->count, sizeof *shares);
    /* Suspects count in the common pools too, so that none shows less than a sound target. */
    for (size_t i = 0; i < set->count; i++)
        pools[i] = set->items[i].headline ? POOL_HEADLINES : POOL_OTHERS;
    for (enum pool pool = 0; pool < POOLS; pool++) {
        for (size_t i = 0; pool == POOL_SUSPECTS && i < set->count; i++)
            pools[i] = suspects[i] ? POOL_SUSPECTS : pools[i];
        size_t share = largest_share(set, pools, pool, room[pool]);
        for (size_t i = 0; i < set->count; i++)
            if (pools[i] == pool && share > shares[i])
                shares[i] = least(share, set->items[i].count);
    }
    return shares;
}

size_t fleet_pick(size_t nth, size_t shown, size_t count)
{
    return shown == 1 ? count - 1 : nth * (count - 1) / (shown - 1);
}
