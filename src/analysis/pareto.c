#include "analysis/pareto.h"

#include <math.h>

struct contender {
    double first, second;
    size_t index;
};

static int compare_best_first(const void *left, const void *right)
{
    const struct contender *a = left;
    const struct contender *b = right;
    if (a->first != b->first)
        return a->first > b->first ? -1 : 1;
    return (a->second < b->second) - (a->second > b->second);
}

void pareto_mark(const double *first, const double *second, size_t count, bool *on_front)
{
    AUTO(drop_memory) struct contender *ranked = xcalloc(count, sizeof *ranked);
    size_t known = 0;
    for (size_t i = 0; i < count; i++) {
        on_front[i] = false;
        if (!isnan(first[i]) && !isnan(second[i]))
            ranked[known++] = (struct contender){first[i], second[i], i};
    }
    array_sort(ranked, known, sizeof *ranked, compare_best_first);
    const struct contender *last = NULL;
    for (size_t i = 0; i < known; i++) {
        if (last && ranked[i].second <= last->second && compare_best_first(&ranked[i], last) != 0)
            continue;
        last = &ranked[i];
        on_front[last->index] = true;
    }
}
