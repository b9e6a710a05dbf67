/* STREAM, alone or as the StarSTREAM section of HPC Challenge. */
#include "parser/kernel_table.h"

static bool recognise(const struct lines *lines)
{
    return lines_have(lines, "STREAM version") || lines_have(lines, "Begin of StarSTREAM") ||
           kernel_table_find(lines, 0, false) < lines->count;
}

static int read_stream(const struct lines *lines, struct parsed *out, struct error *err)
{
    size_t section = lines_find_last(lines, "Begin of StarSTREAM");
    if (section == lines->count)
        return kernel_table_read(lines, 0, lines->count, false, out, err);

    /* The table and its validation are those of rank 0; the count is over all ranks. */
    size_t end = lines_find(lines, section, "End of StarSTREAM");
    size_t tally = lines_find(lines, section, "Node(s) with error");
    double failed_ranks;
    if (tally >= end)
        return error_cut_short(err, "the count of ranks with errors");
    if (line_number_after(lines, tally, "with error", &failed_ranks, err) < 0)
        return -1;
    if (failed_ranks > 0)
        return parsed_reject(out, "STREAM's validation failed on %.0f of the ranks", failed_ranks);
    json_put_text(out->details, "scope", "one rank of StarSTREAM");
    return kernel_table_read(lines, section, end, false, out, err);
}

const struct parser_ops stream_parser = {
    .name = "stream",
    .tool = "STREAM",
    .wanted = "what STREAM prints, or hpcc's hpccoutf.txt",
    .recognise = recognise,
    .read = read_stream,
};
