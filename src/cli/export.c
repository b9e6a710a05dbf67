#include "store/export.h"

#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/suggest.h"
#include "cli/commands.h"
#include "cli/store_access.h"

struct export_args {
    const char *kind, *view;
};

static const struct option_spec export_options[] = {
    {.name = "as",
     .value_name = "KIND",
     .help = "duckdb, parquet or csv (default: by the file's ending)",
     OPT_TEXT(struct export_args, kind)},
    {.name = "view",
     .value_name = "NAME",
     .help = "The view to write (default: all in a DuckDB file, else results)",
     OPT_TEXT(struct export_args, view)},
    {0},
};

static int choose_kind(const char *named, const char *path, struct error *err)
{
    if (named)
        return choice_find("kind of file", named, export_kind_names, err);
    const char *dot = strrchr(path, '.');
    for (int kind = 0; dot && export_kind_names[kind]; kind++)
        if (strcasecmp(dot + 1, export_kind_names[kind]) == 0)
            return kind;
    if (dot && strcasecmp(dot, ".db") == 0)
        return EXPORT_DUCKDB;
    error_set(err, ERR_INPUT, "the name '%s' does not say what kind of file to write", path);
    return error_hint(err, "end it with .duckdb, .parquet or .csv, or give --as");
}

static int export_main(const struct invocation *call, struct error *err)
{
    const struct export_args *args = call->args;
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(drop_json) json_t *rows = json_object();
    AUTO(drop_memory) char *path = path_absolute(call->operands.items[0]);
    int kind = choose_kind(args->kind, call->operands.items[0], err);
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

const struct command export_command = {
    .name = "export",
    .summary = "Publish the results as a DuckDB snapshot, Parquet or CSV",
    .operands = "FILE",
    .details = "The file is replaced in one step: a reader sees the old one or the new, and never\n"
               "holds up a campaign or the next export. 'rackdyno query --help' lists the views.\n",
    .example = "export /srv/dashboard/rackdyno.duckdb",
    .options = export_options,
    .args_size = sizeof(struct export_args),
    .min_operands = 1,
    .max_operands = 1,
    .workspace = true,
    .run = export_main,
};
