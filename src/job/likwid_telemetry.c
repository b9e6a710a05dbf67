#include "job/likwid_telemetry.h"

#include <math.h>

#include "job/extract.h"
#include "parser/likwid_counters.h"

/* LIKWID needs a moment to start, so it never sees quite all of the command. */
#define USUAL_COVERAGE 0.95

static int read_counters(const char *const *paths, struct likwid_counters *out, struct error *err)
{
    AUTO(drop_lines) struct lines lines = {0};
    for (; *paths && !likwid_counters_present(&lines); paths++) {
        drop_lines(&lines);
        if (output_lines(*paths, &lines, err) < 0)
            return -1;
    }
    if (likwid_counters_read(&lines, out, err) < 0)
        return error_wrap(err, "LIKWID's output");
    if (!isnan(out->energy_j))
        return 0;
    error_set(err, ERR_INPUT, "LIKWID's group has no energy metric");
    return error_hint(err, "use -g ENERGY or -g MEM_DP");
}

void likwid_telemetry_adopt(const char *const *paths, json_t *result)
{
    struct likwid_counters counters = {
        .runtime_s = NAN, .energy_j = NAN, .power_w = NAN, .clock_mhz = NAN};
    struct error err;
    AUTO(drop_memory) char *reason =
        read_counters(paths, &counters, &err) < 0 ? error_sentence(&err) : NULL;
    json_t *own = json_object_get(result, "telemetry");
    double elapsed_s = json_get_number(result, "elapsed_s");
    double coverage = reason ? NAN : fmin(1, counters.runtime_s / elapsed_s);

    json_t *telemetry = json_object();
    json_put_text(telemetry, "source", "likwid");
    json_put_text(telemetry, "started", json_get_text(own, "started"));
    json_put_number(telemetry, "elapsed_s", elapsed_s);
    json_put_number(telemetry, "energy_j", counters.energy_j);
    json_put_number(telemetry, "mean_power_w", counters.power_w);
    json_put_number(telemetry, "edp_js", counters.energy_j * counters.runtime_s);
    json_put_number(telemetry, "coverage", coverage);
    json_put_text(telemetry, "boundary", reason ? NULL : "device");
    json_t *scopes = json_put_array(telemetry, "scopes");
    if (!reason)
        json_array_append_new(scopes, json_text("package"));
    if (!reason && counters.with_dram)
        json_array_append_new(scopes, json_text("dram"));
    json_put_bool(telemetry, "estimated", false);
    json_put_text(telemetry, "reason", reason);
    json_put_number(telemetry, "clock_mhz", counters.clock_mhz);
    json_put_number(telemetry, "temp_c", json_get_number(own, "temp_c"));
    json_t *warnings = json_put_array(telemetry, "warnings");
    if (coverage < USUAL_COVERAGE)
        json_array_append_new(warnings, json_sprintf("LIKWID's energy is that of %.0f %% of the "
                                                     "command's time",
                                                     floor(100 * coverage)));
    json_object_set(telemetry, "own", own);
    json_object_set_new(result, "telemetry", telemetry);
}
