/* FIRESTARTER's --report. */
#include <string.h>

#include "parser/parser.h"

static const char flops_label[] = "estimated floating point performance";

static bool recognise(const struct lines *lines)
{
    return lines_have(lines, flops_label) || lines_have(lines, "FIRESTARTER - A Processor");
}

static int read_firestarter(const struct lines *lines, struct parsed *out, struct error *err)
{
    size_t mismatch = lines_find(lines, 0, "Data mismatch between");
    if (mismatch < lines->count)
        return parsed_reject(out, "FIRESTARTER's error detection fired: %.120s",
                             lines->items[mismatch]);
    size_t memory = lines_find(lines, 0, "estimated memory bandwidth");
    for (size_t i = 0; (i = lines_find(lines, i, flops_label)) < lines->count; i++) {
        const char *line = lines->items[i];
        double gflops;
        if (line_number_after(lines, i, ":", &gflops, err) < 0)
            return -1;
        if (!strstr(line, "GFLOPS"))
            return error_bad_line(err, i);
        /* Some versions count the GPUs' work wrongly, so it is no figure of merit. */
        if (strstr(line, "(GPU)"))
            json_put_number(out->details,
                            strstr(line, "(single)") ? "gpu_single_gflops" : "gpu_double_gflops",
                            gflops);
        else if (out->metrics.count)
            return error_second_run(err, i);
        else
            metrics_add(&out->metrics, "flops", gflops, "GFLOP/s", BETTER_HIGHER);
    }
    if (!out->metrics.count || memory == lines->count) {
        error_cut_short(err, "the performance report");
        return error_hint(err, "run FIRESTARTER with --report and --timeout, and let it finish");
    }
    double gb_per_s;
    if (line_number_after(lines, memory, ":", &gb_per_s, err) < 0)
        return -1;
    metrics_add(&out->metrics, "bandwidth", gb_per_s, "GB/s", BETTER_HIGHER);
    return 0;
}

const struct parser_ops firestarter_parser = {
    .name = "firestarter",
    .tool = "FIRESTARTER",
    .wanted = "what FIRESTARTER prints with --report",
    .recognise = recognise,
    .read = read_firestarter,
};
