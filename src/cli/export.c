#include "store/export.h"

#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/suggest.h"
#include "cli/commands.h"
#include "cli/export_text.h"
#include "cli/store_access.h"

struct export_args {
    const char *kind, *view, *campaign;
};

/* The kinds that hold no table. */
#define METRICS_KIND "prometheus"
#define JUNIT_KIND "junit"

static const struct option_spec export_options[] = {
    {.name = "as",
     .value_name = "KIND",
     .help = "duckdb, parquet, csv, prometheus or junit (default: by the file's ending)",
     OPT_TEXT(struct export_args, kind)},
    {.name = "view",
     .value_name = "NAME",
     .help = "The view to write (default: all in a DuckDB file, else results)",
     OPT_TEXT(struct export_args, view)},
    {.name = "campaign",
     .value_name = "CAMPAIGN",
     .help = "The check whose verdict a JUnit file holds (default: the newest)",
     OPT_TEXT(struct export_args, campaign)},
    {0},
};

/* Gives the kind's name, or NULL with `err` filled. */
static const char *choose_kind(const char *named, const char *path, struct error *err)
{
    static const char *const kinds[] = {"duckdb", "parquet", "csv", METRICS_KIND, JUNIT_KIND, NULL};
    static const char *const endings[][2] = {{".duckdb", "duckdb"},   {".db", "duckdb"},
                                             {".parquet", "parquet"}, {".csv", "csv"},
                                             {".prom", METRICS_KIND}, {".xml", JUNIT_KIND}};
    if (named) {
        int kind = choice_find("kind of file", named, kinds, err);
        return kind < 0 ? NULL : kinds[kind];
    }
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(endings); i++)
        if (strcasecmp(dot, endings[i][0]) == 0)
            return endings[i][1];
    error_set(err, ERR_INPUT, "the name '%s' does not say what kind of file to write", path);
    error_hint(err, "end it with .duckdb, .parquet, .csv, .prom or .xml, or give --as");
    return NULL;
}

static int export_document(const struct invocation *call, const char *kind, const char *path,
                           struct error *err)
{
    const struct export_args *args = call->args;
    AUTO(drop_memory) char *campaign = NULL;
    if (args->view)
        return error_set(err, ERR_INPUT, "--view is for tables, and a %s file is none", kind);
    if ((str_equal(kind, JUNIT_KIND) ? export_junit(call, args->campaign, path, &campaign, err)
                                     : export_metrics(call, path, err)) < 0)
        return -1;
    if (call->format == FORMAT_JSON) {
        AUTO(drop_json) json_t *answer = json_document();
        json_put_text(answer, "path", path);
        json_put_text(answer, "kind", kind);
        json_put_text(answer, "campaign", campaign);
        cli_print_json(answer, stdout);
    } else {
        cli_print(stdout, "Wrote %s%s%s\n", path, campaign ? ", the verdict of " : "",
                  campaign ? campaign : "");
    }
    return EXIT_FINE;
}

static int export_tables(const struct invocation *call, const char *kind_name, const char *path,
                         struct error *err)
{
    const struct export_args *args = call->args;
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_json) json_t *rows = json_object();
    int kind = choice_find("kind of file", kind_name, export_kind_names, err);
    if (kind < 0)
        return -1;
    struct export_request request = {path, (enum export_kind)kind, args->view};
    if (store_open(call, &workspace, &duck, err) < 0 ||
        export_publish(&workspace, &duck, &request, rows, err) < 0)
        return -1;
    if (call->format == FORMAT_JSON) {
        AUTO(drop_json) json_t *answer = json_document();
        json_put_text(answer, "path", path);
        json_put_text(answer, "kind", export_kind_names[kind]);
        json_object_set(answer, "rows", rows);
        cli_print_json(answer, stdout);
        return EXIT_FINE;
    }
    cli_print(stdout, "Wrote %s\n", path);
    const char *view;
    json_t *count;
    json_object_foreach (rows, view, count) {
        size_t number = (size_t)json_integer_value(count);
        cli_print(stdout, "  %-12s %zu row%s\n", view, number, plural(number));
    }
    return EXIT_FINE;
}

static int export_main(const struct invocation *call, struct error *err)
{
    const struct export_args *args = call->args;
    AUTO(drop_memory) char *path = path_absolute(call->operands.items[0]);
    const char *kind = choose_kind(args->kind, call->operands.items[0], err);
    if (!kind)
        return -1;
    if (args->campaign && !str_equal(kind, JUNIT_KIND)) {
        error_set(err, ERR_INPUT, "--campaign is only for JUnit XML");
        return error_hint(err, "'rackdyno query' picks out the rows of one campaign");
    }
    return str_equal(kind, JUNIT_KIND) || str_equal(kind, METRICS_KIND)
               ? export_document(call, kind, path, err)
               : export_tables(call, kind, path, err);
}

const struct command export_command = {
    .name = "export",
    .summary = "Publish the results as DuckDB, Parquet, CSV, Prometheus metrics or JUnit XML",
    .operands = "FILE",
    .details = "The file is replaced in one step: a reader sees the old one or the new, and never\n"
               "holds up a campaign or the next export. 'rackdyno query --help' lists the views.\n"
               "FILE.prom is for node_exporter's textfile collector, and FILE.xml for CI.\n",
    .example = "export /srv/dashboard/rackdyno.duckdb",
    .options = export_options,
    .args_size = sizeof(struct export_args),
    .min_operands = 1,
    .max_operands = 1,
    .workspace = true,
    .run = export_main,
};
