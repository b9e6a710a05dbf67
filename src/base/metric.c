#include "base/metric.h"

#include <math.h>

#include "base/suggest.h"
#include "base/text.h"

const char *const better_names[] = {"higher", "lower", "neither", NULL};

void drop_metrics(struct metrics *metrics)
{
    for (size_t i = 0; i < metrics->count; i++) {
        free(metrics->items[i].name);
        free(metrics->items[i].unit);
    }
    free(metrics->items);
    *metrics = (struct metrics){0};
}

void metrics_add(struct metrics *metrics, const char *name, double value, const char *unit,
                 enum better better)
{
    *APPEND(metrics->items, metrics->count) =
        (struct metric){xstrdup(name), xstrdup(unit), value, better};
}

const struct metric *metrics_find(const struct metrics *metrics, const char *name)
{
    for (size_t i = 0; i < metrics->count; i++)
        if (str_equal(metrics->items[i].name, name))
            return &metrics->items[i];
    return NULL;
}

json_t *metrics_to_json(const struct metrics *metrics)
{
    json_t *array = json_array();
    for (size_t i = 0; i < metrics->count; i++) {
        json_t *item = json_append_object(array);
        json_put_text(item, "name", metrics->items[i].name);
        json_put_number(item, "value", metrics->items[i].value);
        json_put_text(item, "unit", metrics->items[i].unit);
        json_put_text(item, "better", better_names[metrics->items[i].better]);
    }
    return array;
}

int metrics_from_json(const json_t *array, struct metrics *metrics, struct error *err)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        const char *name = json_get_text(item, "name");
        const char *direction = json_get_text(item, "better");
        double value = json_get_number(item, "value");
        if (!name || !direction || isnan(value))
            return error_set(err, ERR_INPUT, "metrics[%zu] lacks its name, value or direction", i);
        int better = choice_find("direction", direction, better_names, err);
        if (better < 0)
            return error_wrap(err, "metrics[%zu]", i);
        metrics_add(metrics, name, value, json_get_text(item, "unit"), (enum better)better);
    }
    return 0;
}
