#include "cli/figures.h"

#include "base/quantity.h"
#include "output/table.h"

static void print_details(json_t *details, bool after_metrics)
{
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "detail|value");
    const char *key;
    json_t *value;
    json_object_foreach (details, key, value) {
        if (json_is_array(value) || json_is_object(value))
            continue;
        AUTO(drop_memory) char *spelt = json_canonical(value);
        table_text(&table, key);
        if (json_is_real(value))
            table_text(&table, format_number(json_real_value(value)).text);
        else
            table_text(&table, json_is_string(value) || json_is_null(value)
                                   ? json_string_value(value)
                                   : spelt);
    }
    if (table.cell_count && after_metrics)
        putchar('\n');
    if (table.cell_count)
        table_print_text(&table, "", stdout);
}

void figures_print(const struct metrics *metrics, json_t *details, enum format format)
{
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "metric|value|unit");
    for (size_t i = 0; i < metrics->count; i++) {
        table_text(&table, metrics->items[i].name);
        table_number(&table, metrics->items[i].value);
        table_text(&table, metrics->items[i].unit);
    }
    if (format == FORMAT_CSV) {
        table_print_csv(&table, stdout);
        return;
    }
    if (metrics->count)
        table_print_text(&table, "", stdout);
    print_details(details, metrics->count > 0);
}
