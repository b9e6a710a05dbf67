#include "store/query.h"

#include "cli/commands.h"
#include "cli/query_view.h"
#include "cli/store_access.h"

static void print_json(const struct query_answer *found)
{
    AUTO(drop_json) json_t *answer = json_document();
    json_object_set_new(answer, "columns", json_from_strlist(&found->columns));
    json_object_set_new(answer, "rows", query_rows_json(found));
    cli_print_json(answer, stdout);
}

static void print_table(const struct query_answer *found, enum format format)
{
    AUTO(drop_table) struct table table = {0};
    query_fill_table(found, false, &table);
    if (format == FORMAT_CSV)
        table_print_csv(&table, stdout);
    else
        table_print_text(&table, "", stdout);
}

static int query_main(const struct invocation *call, struct error *err)
{
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_query_answer) struct query_answer found = {0};
    if (store_open(call, &workspace, &duck, err) < 0 ||
        query_run(&duck, call->operands.items[0], &found, err) < 0)
        return -1;
    if (call->format == FORMAT_JSON)
        print_json(&found);
    else
        print_table(&found, call->format);
    return EXIT_FINE;
}

const struct command query_command = {
    .name = "query",
    .summary = "Ask the results store a question in SQL",
    .operands = "SQL",
    .details =
        "The dialect is DuckDB's. The views:\n"
        "  results     a row for each metric of each run, with power, clock and temperature\n"
        "  runs        a row for each run, also those that failed or were untested\n"
        "  attempts    the same, with attempts that another has superseded\n"
        "  wall_power  a row for each run, with what recorded meters saw of its nodes\n"
        "  benchmarks  what each campaign ran\n"
        "  labels      each node's rack, partition and so on\n"
        "  campaigns   a row for each check or import\n"
        "'DESCRIBE results' lists the columns of one.\n",
    .example =
        "query \"SELECT target, value, mean_power_w FROM results WHERE headline ORDER BY value\"",
    .min_operands = 1,
    .max_operands = 1,
    .csv = true,
    .workspace = true,
    .run = query_main,
};
