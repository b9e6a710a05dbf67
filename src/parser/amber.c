/* AMBER's pmemd: mdout or mdinfo. */
#include <string.h>

#include "parser/parser.h"

static bool recognise(const struct lines *lines)
{
    return lines_have(lines, "Average timings for") || lines_have(lines, "TIME(PS) =") ||
           lines_have(lines, "PMEMD");
}

static int read_amber(const struct lines *lines, struct parsed *out, struct error *err)
{
    /* A system that has blown up runs on, and often faster. */
    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->items[i];
        if ((strstr(line, "TEMP(K)") || str_starts(line, "Etot")) && strstr(line, "NaN"))
            return parsed_reject(out, "the simulation blew up: line %zu holds NaN", i + 1);
    }
    /* The rate of the last few steps is printed first, and is not the one wanted. */
    size_t row = lines_find(lines, lines_find_last(lines, "timings for all steps"), "ns/day");
    double ns_per_day;
    if (row == lines->count)
        return error_cut_short(err, "the timing of all steps");
    if (line_number_after(lines, row, "ns/day", &ns_per_day, err) < 0)
        return -1;
    bool final = lines_have(lines, "Final Performance Info");
    json_put_bool(out->details, "final", final);
    if (!final)
        strlist_add(&out->warnings, "this is a progress report; mdout has the whole run's rate");
    metrics_add(&out->metrics, "performance", ns_per_day, "ns/day", BETTER_HIGHER);
    return 0;
}

const struct parser_ops amber_parser = {
    .name = "amber",
    .tool = "AMBER",
    .wanted = "pmemd's mdout or mdinfo",
    .recognise = recognise,
    .read = read_amber,
};
