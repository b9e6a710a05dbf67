#include "store/series.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

const char *const quantity_names[] = {"metric", "clock_mhz", "power_w", "memory_power_w", "temp_c"};

void drop_result_series(struct result_series *series)
{
    free(series->times_ns);
    free(series->values);
    free(series->rows);
    for (int quantity = 0; quantity < QUANTITIES; quantity++)
        free(series->readings[quantity]);
}

void drop_series_set(struct series_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        drop_result_series(&set->items[i]);
    free(set->items);
    json_decref(set->texts);
    *set = (struct series_set){0};
}

int series_compare_peerage(const struct result_series *a, const struct result_series *b)
{
    const char *first[] = {a->benchmark,
                           a->cluster,
                           a->origin,
                           a->setting,
                           a->definition,
                           a->hardware,
                           a->headline ? "" : "~",
                           a->metric,
                           a->unit,
                           better_names[a->better]};
    const char *second[] = {b->benchmark,
                            b->cluster,
                            b->origin,
                            b->setting,
                            b->definition,
                            b->hardware,
                            b->headline ? "" : "~",
                            b->metric,
                            b->unit,
                            better_names[b->better]};
    /* Equal texts of one set are the same pointer. */
    for (size_t i = 0; i < COUNT_OF(first); i++)
        if (first[i] != second[i] && !str_equal(first[i], second[i]))
            return str_compare_natural(first[i], second[i]);
    return 0;
}

int series_compare(const void *left, const void *right)
{
    const struct result_series *a = left;
    const struct result_series *b = right;
    int order = series_compare_peerage(a, b);
    order = order ? order : str_compare_natural(a->target, b->target);
    return order ? order : str_compare_natural(a->part_uuid, b->part_uuid);
}

size_t series_first_dated(const struct result_series *series)
{
    size_t first = 0;
    while (first < series->count && series->times_ns[first] < SERIES_FIRST_DATE_NS)
        first++;
    return first;
}

void series_copy(const struct result_series *series, enum quantity quantity, size_t first,
                 size_t count, double *out)
{
    const float *readings = series->readings[quantity];
    if (quantity == QUANTITY_METRIC)
        memcpy(out, series->values + first, count * sizeof *out);
    for (size_t i = 0; quantity != QUANTITY_METRIC && i < count; i++)
        out[i] = readings ? (double)readings[first + i] : NAN;
}

void series_reserve(struct result_series *series, size_t count, const bool has[QUANTITIES])
{
    series->count = 0;
    series->times_ns = xcalloc(count, sizeof *series->times_ns);
    series->values = xcalloc(count, sizeof *series->values);
    series->rows = xcalloc(count, sizeof *series->rows);
    for (int quantity = 0; quantity < QUANTITIES; quantity++)
        series->readings[quantity] =
            quantity != QUANTITY_METRIC && has[quantity] ? xcalloc(count, sizeof(float)) : NULL;
}

static void append(struct result_series *to, const struct result_series *from, size_t index)
{
    size_t place = to->count++;
    to->times_ns[place] = from->times_ns[index];
    to->values[place] = from->values[index];
    to->rows[place] = from->rows[index];
    for (int quantity = 0; quantity < QUANTITIES; quantity++)
        if (to->readings[quantity])
            to->readings[quantity][place] =
                from->readings[quantity] ? from->readings[quantity][index] : NAN;
}

static int compare_places(const void *left, const void *right, void *context)
{
    const struct result_series *series = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    if (series->times_ns[a] != series->times_ns[b])
        return series->times_ns[a] < series->times_ns[b] ? -1 : 1;
    return (series->rows[a] > series->rows[b]) - (series->rows[a] < series->rows[b]);
}

void series_order(struct result_series *series)
{
    size_t ordered = 1;
    while (ordered < series->count && series->times_ns[ordered - 1] <= series->times_ns[ordered])
        ordered++;
    if (ordered >= series->count)
        return;
    AUTO(drop_result_series) struct result_series old = *series;
    AUTO(drop_memory) uint32_t *places = xcalloc(old.count, sizeof *places);
    bool has[QUANTITIES];
    for (int quantity = 0; quantity < QUANTITIES; quantity++)
        has[quantity] = old.readings[quantity];
    for (size_t i = 0; i < old.count; i++)
        places[i] = (uint32_t)i;
    qsort_r(places, old.count, sizeof *places, compare_places, &old);
    series_reserve(series, old.count, has);
    for (size_t i = 0; i < old.count; i++)
        append(series, &old, places[i]);
}

struct result_series series_merge(const struct result_series *const *parts, size_t count,
                                  const char *target)
{
    struct result_series merged = *parts[0];
    bool has[QUANTITIES] = {0};
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += parts[i]->count;
        for (int quantity = 0; quantity < QUANTITIES; quantity++)
            has[quantity] = has[quantity] || parts[i]->readings[quantity];
    }
    merged.target = target;
    series_reserve(&merged, total, has);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < parts[i]->count; j++)
            append(&merged, parts[i], j);
    series_order(&merged);
    return merged;
}
