/* HPCG: the reference code's report, or what NVIDIA's build prints. */
#include "parser/parser.h"

static const char rating[] = "GFLOP/s rating of";
static const char nvidia_rating[] = "final =";

static bool recognise(const struct lines *lines)
{
    return lines_have(lines, "HPCG-Benchmark") || lines_have(lines, "HPCG result is") ||
           lines_have(lines, "GF_per");
}

static int read_hpcg(const struct lines *lines, struct parsed *out, struct error *err)
{
    static const char *const failures[] = {"Result: FAILED", "Result=FAILED", "result is INVALID",
                                           "result is=INVALID"};
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        size_t index = lines_find(lines, 0, failures[i]);
        if (index < lines->count)
            return parsed_reject(out, "HPCG's own check failed on line %zu: %.120s", index + 1,
                                 lines->items[index]);
    }
    const char *label = lines_have(lines, rating) ? rating : nvidia_rating;
    size_t index = lines_find(lines, 0, label);
    if (index == lines->count)
        return error_cut_short(err, "the rating");
    size_t second = lines_find(lines, index + 1, label);
    if (second < lines->count)
        return error_second_run(err, second);
    double gflops;
    if (line_number_after(lines, index, label, &gflops, err) < 0)
        return -1;
    json_put_bool(out->details, "checked", label == rating);
    if (label != rating)
        strlist_add(&out->warnings, "this output does not say whether the result is valid: "
                                    "HPCG's report file does");
    metrics_add(&out->metrics, "rating", gflops, "GFLOP/s", BETTER_HIGHER);
    return 0;
}

const struct parser_ops hpcg_parser = {
    .name = "hpcg",
    .tool = "HPCG",
    .wanted = "the HPCG-Benchmark report file",
    .recognise = recognise,
    .read = read_hpcg,
};
