/* GROMACS: the log of mdrun, or its standard error. */
#include "parser/parser.h"

static bool recognise(const struct lines *lines)
{
    return lines_have(lines, "(ns/day)") || lines_have(lines, ":-) GROMACS") ||
           lines_have(lines, "tarting mdrun") || lines_have(lines, "Started mdrun");
}

/* Reads the figure below the heading "(ns/day)", whose place differs by version. */
static int read_rate(const struct lines *lines, size_t header, double *out, struct error *err)
{
    size_t row = lines_find(lines, header, "Performance:");
    if (row == lines->count)
        return error_cut_short(err, "the \"Performance\" line");
    AUTO(drop_strlist) struct strlist names = line_words(lines, header);
    AUTO(drop_strlist) struct strlist words = line_words(lines, row);
    for (size_t i = 0; words.count == names.count + 1 && i + 1 < names.count; i++)
        if (str_equal(names.items[i], "(ns/day)"))
            return line_number(lines, row, words.items[i + 1], out, err);
    return error_bad_line(err, row);
}

static int read_gromacs(const struct lines *lines, struct parsed *out, struct error *err)
{
    /* A log that was appended to holds several runs, and the last one counts. */
    size_t header = lines_find_last(lines, "(ns/day)");
    size_t fatal = lines_find(lines, header < lines->count ? header : 0, "Fatal error:");
    if (fatal + 1 < lines->count)
        return parsed_reject(out, "GROMACS stopped with a fatal error: %.200s",
                             lines->items[fatal + 1]);
    if (header == lines->count || lines_find(lines, header, "Started mdrun") < lines->count ||
        lines_find(lines, header, "starting mdrun") < lines->count)
        return error_cut_short(err, "the performance of its last run");
    double ns_per_day;
    if (read_rate(lines, header, &ns_per_day, err) < 0)
        return -1;
    if (lines_find(lines, 0, "(ns/day)") < header)
        strlist_add(&out->warnings, "the output holds several runs; this is the last");
    if (lines_have(lines, "signal, stopping"))
        strlist_add(&out->warnings, "a signal stopped mdrun before its last step");
    metrics_add(&out->metrics, "performance", ns_per_day, "ns/day", BETTER_HIGHER);
    return 0;
}

const struct parser_ops gromacs_parser = {
    .name = "gromacs",
    .tool = "GROMACS",
    .wanted = "md.log, or the standard error of mdrun",
    .recognise = recognise,
    .read = read_gromacs,
};
