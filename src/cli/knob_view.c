#include "cli/knob_view.h"

#include <inttypes.h>
#include <math.h>

#include "knob/knob.h"
#include "output/table.h"

/* "gpu-clock of GPU 2". The caller frees it. */
static char *name_of(const json_t *row)
{
    const char *name = json_get_text(row, "knob");
    return json_is_integer(json_object_get(row, "gpu"))
               ? xformat("%s of GPU %" PRId64, name, json_get_integer(row, "gpu"))
               : xformat("%s", name);
}

static struct knob_text value_of(const json_t *row, const char *key)
{
    const struct knob *knob = knob_named(json_get_text(row, "knob"));
    return knob ? knob_format(knob, knob_value_from_json(knob, json_object_get(row, key)))
                : (struct knob_text){"-"};
}

/* Likewise. */
static char *describe_owner(const json_t *owner)
{
    const char *state = json_get_text(owner, "state");
    if (str_equal(state, "left"))
        return xformat("left by 'knob set' (uid %" PRId64 ")", json_get_integer(owner, "uid"));
    return xformat("%s by '%s' (pid %" PRId64 ")", state, json_get_text(owner, "purpose"),
                   json_get_integer(owner, "pid"));
}

static void add_value(struct table *table, const json_t *row, const char *key)
{
    const json_t *value = json_object_get(row, key);
    AUTO(drop_memory) char *digits = xformat("%.10g", json_number_value(value));
    if (json_is_number(value))
        table_digits(table, digits);
    else
        table_text(table, json_string_value(value));
}

void knob_print_list(const json_t *answer, enum format format)
{
    const json_t *rows = json_object_get(answer, "knobs");
    AUTO(drop_table) struct table table = {0};
    AUTO(drop_strlist) struct strlist absences = {0};
    table_columns(&table, "knob|gpu|current|min|max|default|unit|steps|owner");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const json_t *owner = json_object_get(row, "owner");
        const char *remedy = json_get_text(row, "remedy");
        if (json_get_text(row, "reason"))
            strlist_adopt(&absences, xformat("%s%s%s", json_get_text(row, "reason"),
                                             remedy ? "; " : "", remedy ? remedy : ""));
        if (json_get_text(row, "reason") && !json_is_object(owner))
            continue;
        static const char *const keys[] = {"knob", "gpu",     "current", "min",
                                           "max",  "default", "unit"};
        for (size_t k = 0; k < COUNT_OF(keys); k++)
            add_value(&table, row, keys[k]);
        size_t steps = json_array_size(json_object_get(row, "steps"));
        table_number(&table, steps ? (double)steps : NAN);
        AUTO(drop_memory) char *who = json_is_object(owner) ? describe_owner(owner) : NULL;
        table_text(&table, who);
    }
    if (format == FORMAT_CSV) {
        table_print_csv(&table, stdout);
        cli_report_each("note", &absences);
        return;
    }
    if (table.cell_count)
        table_print_text(&table, "", stdout);
    if (absences.count)
        cli_print(stdout, "%sNot here:\n", table.cell_count ? "\n" : "");
    for (size_t i = 0; i < absences.count; i++)
        cli_print(stdout, "  %s\n", absences.items[i]);
}

void knob_print_settings(const json_t *answer)
{
    const json_t *rows = json_object_get(answer, "knobs");
    bool dry_run = json_is_true(json_object_get(answer, "dry_run"));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        AUTO(drop_memory) char *name = name_of(row);
        bool known = !json_is_null(json_object_get(row, "previous"));
        cli_print(stdout, "%s %s%s%s to %s\n", dry_run ? "Would set" : "Set", name,
                  known ? " from " : "", known ? value_of(row, "previous").text : "",
                  value_of(row, "value").text);
    }
    if (!dry_run)
        cli_print(stdout, "To undo it: rackdyno knob restore --all\n");
}

void knob_print_reports(const json_t *reports, bool all, FILE *out)
{
    bool left = false;
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        const char *action = json_get_text(report, "action");
        AUTO(drop_memory) char *name = name_of(report);
        if (str_equal(action, "failed")) {
            cli_print(stderr, "%s: %s\n", all ? "error" : "warning",
                      json_get_text(report, "reason"));
            continue;
        }
        AUTO(drop_memory) char *who = describe_owner(report);
        bool set = !json_is_null(json_object_get(report, "value"));
        bool kept = str_equal(action, "kept");
        left |= kept && str_equal(json_get_text(report, "state"), "left");
        if (all || !kept)
            cli_print(out, "%s %s: %s%s%s\n",
                      kept                            ? "Kept"
                      : str_equal(action, "restored") ? "Restored"
                                                      : "Would restore",
                      name, set ? value_of(report, "value").text : "", set ? ", " : "", who);
    }
    if (all && left)
        cli_print(out, "Whoever set it, or root, can undo it: rackdyno knob restore --all\n");
    if (all && !json_array_size(reports))
        cli_print(out, "Nothing to restore.\n");
}
