#include "parser/kernel_table.h"

#include <ctype.h>
#include <string.h>

size_t kernel_table_find(const struct lines *lines, size_t from, bool with_flops)
{
    for (; from < lines->count; from++) {
        const char *line = lines->items[from];
        if (str_starts(line, "Function") && strstr(line, "Rate") && strstr(line, "Avg time") &&
            (strstr(line, "Flop/s") != NULL) == with_flops)
            break;
    }
    return from;
}

static int read_kernel(const struct lines *lines, size_t index, size_t columns, double per_gb,
                       struct metrics *kernels, struct error *err)
{
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, lines->items[index], " \t:");
    double rate;
    if (words.count != columns)
        return error_bad_line(err, index);
    if (line_number(lines, index, words.items[1], &rate, err) < 0)
        return -1;
    for (char *letter = words.items[0]; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (metrics_find(kernels, words.items[0]))
        return error_second_run(err, index);
    metrics_add(kernels, words.items[0], rate / per_gb, "GB/s", BETTER_HIGHER);
    return 0;
}

int kernel_table_read(const struct lines *lines, size_t from, size_t end, bool with_flops,
                      struct parsed *out, struct error *err)
{
    size_t failure = lines_find(lines, from, "Failed Validation");
    if (failure < end)
        return parsed_reject(out, "the arrays hold wrong values, says line %zu: %.120s",
                             failure + 1, lines->items[failure]);
    size_t header = kernel_table_find(lines, from, with_flops);
    if (header >= end)
        return error_cut_short(err, "the table of rates");
    size_t second = kernel_table_find(lines, header + 1, with_flops);
    if (second < end)
        return error_second_run(err, second);
    bool in_mb = strstr(lines->items[header], "MB/s");
    if (!in_mb && !strstr(lines->items[header], "GB/s"))
        return error_bad_line(err, header);

    AUTO(drop_metrics) struct metrics kernels = {0};
    size_t row = header + 1;
    for (; row < end && !str_starts(lines->items[row], "---"); row++)
        if (lines->items[row][0] &&
            read_kernel(lines, row, with_flops ? 6 : 5, in_mb ? 1e3 : 1, &kernels, err) < 0)
            return -1;
    const struct metric *triad = metrics_find(&kernels, "triad");
    if (row == end || !triad)
        return error_cut_short(err, "a part of the table of rates");
    if (lines_find(lines, from, "Solution Validates") >= end)
        return error_cut_short(err, "the validation");
    metrics_add(&out->metrics, triad->name, triad->value, triad->unit, triad->better);
    for (const struct metric *each = kernels.items; each < kernels.items + kernels.count; each++)
        if (each != triad)
            metrics_add(&out->metrics, each->name, each->value, each->unit, each->better);
    return 0;
}
