#include "store/import_labels.h"

#include "base/text.h"

struct label_column {
    size_t index;
    char *key;
    json_t *numbers; /* each value to its place in `values`; NULL once there are too many */
    struct strlist values;
    struct counts seen; /* by target and value */
    struct favourite {
        uint32_t value, count;
    } * favourites; /* by target */
    size_t target_count;
};

void import_labels_add_column(struct import_labels *labels, const struct sheet *sheet, size_t index)
{
    AUTO(drop_memory) char *key = cell_key(sheet->columns[index].header);
    for (size_t i = 0; i < labels->count; i++)
        if (str_equal(labels->columns[i].key, key))
            return;
    if (*key)
        *APPEND(labels->columns, labels->count) =
            (struct label_column){index, TAKE(key), .numbers = json_object()};
}

static void give_up(struct label_column *column)
{
    json_decref(TAKE(column->numbers));
    drop_strlist(&column->values);
    drop_counts(&column->seen);
    free(TAKE(column->favourites));
    column->target_count = 0;
}

static void count_cell(struct label_column *column, const char *cell, size_t target)
{
    const json_t *known = json_object_get(column->numbers, cell);
    uint32_t value = (uint32_t)(known ? (size_t)json_integer_value(known) : column->values.count);
    if (value == LABEL_MAX_VALUES) {
        give_up(column);
        return;
    }
    if (!known) {
        json_put_integer(column->numbers, cell, value);
        strlist_add(&column->values, cell);
    }
    while (column->target_count <= target)
        (void)APPEND(column->favourites, column->target_count);
    uint32_t count = counts_raise(&column->seen, (target + 1) * LABEL_MAX_VALUES + value);
    if (count > column->favourites[target].count)
        column->favourites[target] = (struct favourite){value, count};
}

void import_labels_count(struct import_labels *labels, const struct sheet *sheet, size_t target)
{
    for (size_t i = 0; i < labels->count; i++) {
        const char *cell = sheet->cells[labels->columns[i].index];
        /* -1 is how a numeric column says "unknown"; but "none" may well be a kind of cooling. */
        if (labels->columns[i].numbers && !str_equal(cell, "-1") &&
            (!cell_is_missing(cell) || str_equal(cell, "none")))
            count_cell(&labels->columns[i], cell, target);
    }
}

json_t *import_labels_json(const struct import_labels *labels, const struct strlist *targets,
                           struct strlist *keys)
{
    json_t *all = json_object();
    for (size_t i = 0; i < labels->count; i++) {
        const struct label_column *column = &labels->columns[i];
        if (column->target_count)
            strlist_add(keys, column->key);
        for (size_t target = 0; target < column->target_count; target++) {
            if (!column->favourites[target].count)
                continue;
            if (!json_object_get(all, targets->items[target]))
                json_object_set_new(all, targets->items[target], json_object());
            json_put_text(json_object_get(all, targets->items[target]), column->key,
                          column->values.items[column->favourites[target].value]);
        }
    }
    return all;
}

void drop_import_labels(struct import_labels *labels)
{
    for (size_t i = 0; i < labels->count; i++) {
        give_up(&labels->columns[i]);
        free(labels->columns[i].key);
    }
    free(labels->columns);
    *labels = (struct import_labels){0};
}
