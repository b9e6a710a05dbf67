#include "parser/parser.h"

#include "base/suggest.h"

const struct parser_ops *const parsers[] = {
    &hpl_parser,   &hpcg_parser,        &stream_parser, &bwbench_parser,
    &osu_parser,   &nccl_parser,        &fio_parser,    &gromacs_parser,
    &amber_parser, &firestarter_parser, &likwid_parser, &prmon_parser,
    NULL,
};

void drop_parsed(struct parsed *parsed)
{
    drop_metrics(&parsed->metrics);
    drop_strlist(&parsed->warnings);
    json_decref(parsed->details);
    free(parsed->invalid);
    *parsed = (struct parsed){0};
}

int parsed_reject(struct parsed *parsed, const char *format, ...)
{
    AUTO(drop_text) struct text reason = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&reason, format, args);
    va_end(args);
    if (!parsed->invalid)
        parsed->invalid = text_take(&reason);
    return 0;
}

const struct parser_ops *parser_find(const char *name, struct error *err)
{
    AUTO(drop_strlist) struct strlist known = {0};
    for (size_t i = 0; parsers[i]; i++) {
        if (str_equal(parsers[i]->name, name))
            return parsers[i];
        strlist_add(&known, parsers[i]->name);
    }
    error_unknown(err, "parser", name, &known);
    return NULL;
}

static int explain_stranger(const struct parser_ops *parser, const struct lines *lines,
                            struct error *err)
{
    size_t first = 0;
    while (first < lines->count && !lines->items[first][0])
        first++;
    if (first == lines->count) {
        error_set(err, ERR_INPUT, "the output is empty");
        return error_hint(err, "give %s", parser->wanted);
    }
    error_set(err, ERR_INPUT, "this is not the output of %s", parser->tool);
    for (size_t i = 0; parsers[i]; i++)
        if (parsers[i]->recognise(lines))
            return error_hint(err, "it looks like that of %s: use the parser '%s'",
                              parsers[i]->tool, parsers[i]->name);
    return error_hint(err, "give %s, whole, as plain ASCII or UTF-8 text", parser->wanted);
}

int parser_run(const struct parser_ops *parser, const struct lines *lines, struct parsed *out,
               struct error *err)
{
    if (lines->too_many) {
        error_set(err, ERR_INPUT, "the output has over %d lines", LINES_LIMIT);
        return error_hint(err, "make the benchmark print less, or filter its output");
    }
    if (!parser->recognise(lines))
        return explain_stranger(parser, lines, err);
    out->details = json_object();
    if (parser->read(lines, out, err) < 0) {
        drop_parsed(out);
        return error_wrap(err, "%s output", parser->tool);
    }
    const struct metric *headline = out->metrics.items;
    if (headline && headline->better == BETTER_HIGHER && headline->value <= 0)
        parsed_reject(out, "%s is 0, so nothing was measured", headline->name);
    if (out->invalid)
        drop_metrics(&out->metrics);
    return 0;
}
