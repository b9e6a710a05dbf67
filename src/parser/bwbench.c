/* TheBandwidthBenchmark. */
#include "parser/kernel_table.h"

static bool recognise(const struct lines *lines)
{
    return kernel_table_find(lines, 0, true) < lines->count;
}

static int read_bwbench(const struct lines *lines, struct parsed *out, struct error *err)
{
    return kernel_table_read(lines, 0, lines->count, true, out, err);
}

const struct parser_ops bwbench_parser = {
    .name = "bwbench",
    .tool = "TheBandwidthBenchmark",
    .wanted = "what bwbench prints in its default mode",
    .recognise = recognise,
    .read = read_bwbench,
};
