/* `doctor` as rackdyno-node has it: this machine only. */
#include "cli/commands.h"
#include "cli/doctor_view.h"
#include "job/readiness.h"

struct doctor_args {
    const char *benchmark;
};

static const struct option_spec doctor_options[] = {
    {.name = "benchmark",
     .value_name = "JSON",
     .help = "Check only the meters and the probe of this benchmark, spelt as in a plan",
     OPT_TEXT(struct doctor_args, benchmark)},
    {0},
};

static json_t *report_on_benchmark(const struct host *host, const char *spelt, struct error *err)
{
    json_error_t syntax;
    AUTO(drop_json) json_t *json = json_loads(spelt, JSON_REJECT_DUPLICATES, &syntax);
    if (!json) {
        error_set(err, ERR_INPUT, "--benchmark is not JSON: %s", syntax.text);
        error_hint(err, "give one item of a plan's \"benchmarks\"");
        return NULL;
    }
    AUTO(drop_benchmark) struct benchmark benchmark = {0};
    struct fields fields = fields_begin(json, "--benchmark");
    benchmark_read(&fields, &benchmark);
    return fields_end(&fields, err) < 0 ? NULL : readiness_report_for(host, &benchmark);
}

static int doctor_main(const struct invocation *call, struct error *err)
{
    const struct doctor_args *args = call->args;
    AUTO(drop_host) struct host *host = NULL;
    if (host_open(&host, err) < 0)
        return -1;
    AUTO(drop_json) json_t *report = args && args->benchmark
                                         ? report_on_benchmark(host, args->benchmark, err)
                                         : readiness_report(host);
    if (!report)
        return -1;
    if (call->format == FORMAT_JSON)
        cli_print_json(report, stdout);
    else
        doctor_print_checks(json_get_text(report, "node"), report);
    return doctor_found_trouble(report) ? EXIT_FINDING : EXIT_FINE;
}

const struct command node_doctor_command = {
    .name = "doctor",
    .summary = "Say what can be read and set here, and the remedy for what cannot",
    .details =
        "It changes nothing. The exit status is 1 if something that is there cannot be read.\n",
    .example = "doctor",
    .options = doctor_options,
    .args_size = sizeof(struct doctor_args),
    .run = doctor_main,
};
