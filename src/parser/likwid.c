/* LIKWID: likwid-bench, or else likwid-perfctr. */
#include <math.h>
#include <string.h>

#include "parser/likwid_counters.h"
#include "parser/parser.h"

static const char bench_mark[] = "LIKWID MICRO BENCHMARK";
static const char no_access[] = "does not support reading power data";

static bool recognise(const struct lines *lines)
{
    return lines_have(lines, bench_mark) || likwid_counters_present(lines) ||
           lines_have(lines, no_access);
}

static int read_bench(const struct lines *lines, struct parsed *out, struct error *err)
{
    size_t title = lines_find(lines, 0, bench_mark);
    size_t second = lines_find(lines, title + 1, bench_mark);
    size_t test = lines_find(lines, title, "Test: ");
    size_t flops = lines_find(lines, test, "MFlops/s:");
    size_t bytes = lines_find(lines, flops, "MByte/s:");
    double mflops, mb_per_s;
    if (second < lines->count)
        return error_second_run(err, second);
    if (bytes == lines->count)
        return error_cut_short(err, "the result");
    if (line_number_after(lines, flops, "MFlops/s", &mflops, err) < 0 ||
        line_number_after(lines, bytes, "MByte/s", &mb_per_s, err) < 0)
        return -1;
    const char *kernel = strstr(lines->items[test], "Test: ") + strlen("Test: ");
    bool compute_bound = str_starts(kernel, "peakflops") || str_starts(kernel, "divide");
    json_put_text(out->details, "test", kernel);
    if (compute_bound)
        metrics_add(&out->metrics, "flops", mflops / 1e3, "GFLOP/s", BETTER_HIGHER);
    metrics_add(&out->metrics, "bandwidth", mb_per_s / 1e3, "GB/s", BETTER_HIGHER);
    if (!compute_bound && mflops > 0)
        metrics_add(&out->metrics, "flops", mflops / 1e3, "GFLOP/s", BETTER_HIGHER);
    return 0;
}

static void add_figure(struct parsed *out, const char *name, double value, const char *unit,
                       enum better better)
{
    if (isfinite(value))
        metrics_add(&out->metrics, name, value, unit, better);
}

static int read_likwid(const struct lines *lines, struct parsed *out, struct error *err)
{
    if (lines_have(lines, bench_mark))
        return read_bench(lines, out, err);
    if (!likwid_counters_present(lines)) {
        error_set(err, ERR_INPUT, "LIKWID could not read the energy counters");
        return error_hint(err, "it needs a CPU that it knows, and its access daemon or perf_event");
    }
    struct likwid_counters counters;
    if (likwid_counters_read(lines, &counters, err) < 0)
        return -1;
    add_figure(out, "power", counters.power_w, "W", BETTER_LOWER);
    add_figure(out, "energy", counters.energy_j, "J", BETTER_LOWER);
    add_figure(out, "flops", counters.gflops, "GFLOP/s", BETTER_HIGHER);
    add_figure(out, "bandwidth", counters.memory_gb_s, "GB/s", BETTER_HIGHER);
    add_figure(out, "runtime", counters.runtime_s, "s", BETTER_LOWER);
    add_figure(out, "clock", counters.clock_mhz, "MHz", BETTER_NEITHER);
    for (size_t i = 0; i < counters.package_count; i++) {
        AUTO(drop_memory) char *name = xformat("package%zu_power", i);
        add_figure(out, name, counters.package_w[i], "W", BETTER_NEITHER);
    }
    return 0;
}

const struct parser_ops likwid_parser = {
    .name = "likwid",
    .tool = "LIKWID",
    .wanted = "what likwid-bench prints, or likwid-perfctr with one performance group",
    .recognise = recognise,
    .read = read_likwid,
};
