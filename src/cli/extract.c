/* extract: the figures in one benchmark's output. */
#include "base/file.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "parser/parser.h"

struct extract_args {
    const char *parser;
};

static const struct option_spec extract_options[] = {
    {.name = "parser",
     .value_name = "NAME",
     .help = "Which program wrote FILE",
     OPT_TEXT(struct extract_args, parser)},
    {0},
};

static int load(const char *path, struct lines *lines, struct error *err)
{
    AUTO(drop_text) struct text contents = {0};
    if (str_equal(path, "-") ? fd_read_all(STDIN_FILENO, OUTPUT_LIMIT_BYTES, &contents, err) < 0
                             : file_read(path, OUTPUT_LIMIT_BYTES, &contents, err) < 0) {
        err->kind = ERR_INPUT;
        return -1;
    }
    *lines = lines_split(text_str(&contents), contents.length);
    return 0;
}

static int ask_for_parser(const struct lines *lines, struct error *err)
{
    error_set(err, ERR_INPUT, "--parser is missing");
    for (size_t i = 0; parsers[i]; i++)
        if (parsers[i]->recognise(lines))
            return error_hint(err, "this looks like the output of %s: add --parser %s",
                              parsers[i]->tool, parsers[i]->name);
    return error_hint(err, "extract --help lists the parsers");
}

static void print_json(const struct parser_ops *parser, const struct parsed *parsed)
{
    AUTO(drop_json) json_t *answer = json_document();
    json_put_text(answer, "parser", parser->name);
    json_put_bool(answer, "valid", !parsed->invalid);
    json_put_text(answer, "reason", parsed->invalid);
    json_object_set_new(answer, "metrics", metrics_to_json(&parsed->metrics));
    json_object_set(answer, "details", parsed->details);
    json_object_set_new(answer, "warnings", json_from_strlist(&parsed->warnings));
    cli_print_json(answer, stdout);
}

static int extract_main(const struct invocation *call, struct error *err)
{
    const struct extract_args *args = call->args;
    const char *path = call->operands.items[0];
    const struct parser_ops *parser = args->parser ? parser_find(args->parser, err) : NULL;
    AUTO(drop_lines) struct lines lines = {0};
    AUTO(drop_parsed) struct parsed parsed = {0};
    if ((args->parser && !parser) || load(path, &lines, err) < 0)
        return -1;
    if (!parser)
        return ask_for_parser(&lines, err);
    if (parser_run(parser, &lines, &parsed, err) < 0)
        return error_wrap(err, "%s", str_equal(path, "-") ? "standard input" : path);

    if (call->format == FORMAT_JSON) {
        print_json(parser, &parsed);
    } else {
        figures_print(&parsed.metrics, parsed.details, call->format);
        cli_report_each("warning", &parsed.warnings);
    }
    if (parsed.invalid)
        cli_print(stderr, "invalid result: %s\n", parsed.invalid);
    return parsed.invalid ? EXIT_FINDING : EXIT_FINE;
}

const struct command extract_command = {
    .name = "extract",
    .summary = "Read the figures from a benchmark's output",
    .operands = "FILE",
    .details = "The parsers are hpl, hpcg, stream, bwbench, osu, nccl, fio, gromacs, amber,\n"
               "firestarter, likwid and prmon. '-' is standard input.\n"
               "A result that fails the benchmark's own check gives no figure, and the exit\n"
               "status is 1. Output that is cut short, or another program's, gives 2.\n",
    .example = "extract --parser hpl HPL.out",
    .options = extract_options,
    .args_size = sizeof(struct extract_args),
    .min_operands = 1,
    .max_operands = 1,
    .csv = true,
    .run = extract_main,
};
