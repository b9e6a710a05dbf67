#include "cli/advice_csv.h"

#include "output/table.h"

static const char *const figures[] = {
    "achieved_mhz", "repeats",         "perf",     "ci95",          "power_w", "power_ci95_w",
    "efficiency",   "efficiency_ci95", "gain_pct", "perf_loss_pct", "pareto",  "regime",
    "plateau",      "glitch",
};

static void add_value(struct table *table, const json_t *value)
{
    if (json_is_number(value))
        table_number(table, json_number_value(value));
    else if (json_is_boolean(value))
        table_text(table, json_is_true(value) ? "true" : "false");
    else
        table_text(table, json_string_value(value));
}

static void collect_names(const json_t *section, struct strlist *names)
{
    const json_t *points = json_object_get(section, "points");
    for (size_t i = 0; i < json_array_size(points); i++) {
        const char *name;
        json_t *value;
        json_object_foreach (json_object_get(json_array_get(points, i), "setting"), name, value)
            strlist_add_new(names, name);
    }
}

static void add_rows(struct table *table, const json_t *section, const struct strlist *names,
                     bool named, const json_t *estimated)
{
    const json_t *points = json_object_get(section, "points");
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        if (named)
            table_text(table, json_get_text(section, "target"));
        for (size_t k = 0; k < names->count; k++)
            add_value(table, json_object_get(json_object_get(point, "setting"), names->items[k]));
        for (size_t k = 0; k < COUNT_OF(figures); k++)
            add_value(table, json_object_get(point, figures[k]));
        table_text(table, json_get_text(section, "boundary"));
        add_value(table, estimated);
    }
}

void advice_print_csv(json_t *answer)
{
    json_t *targets = json_object_get(answer, "targets");
    bool named = json_array_size(targets) > 0;
    AUTO(drop_json) json_t *sections = named ? json_incref(targets) : json_pack("[O]", answer);
    AUTO(drop_strlist) struct strlist names = {0};
    for (size_t i = 0; i < json_array_size(sections); i++)
        collect_names(json_array_get(sections, i), &names);

    AUTO(drop_table) struct table table = {0};
    if (named)
        table_column(&table, "target");
    strlist_add_all(&table.headers, &names);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        table_column(&table, figures[i]);
    table_columns(&table, "boundary|estimated");
    for (size_t i = 0; i < json_array_size(sections); i++)
        add_rows(&table, json_array_get(sections, i), &names, named,
                 json_object_get(answer, "estimated"));
    table_print_csv(&table, stdout);
}
