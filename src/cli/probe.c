#include "probe/probe.h"
#include "cli/commands.h"
#include "cli/figures.h"

struct probe_args {
    int64_t duration_ns;
};

static const struct option_spec probe_options[] = {
    {.name = "duration",
     .value_name = "TIME",
     .fallback = PROBE_DEFAULT_DURATION,
     .min = "10ms",
     .help = "How long to measure, after set-up and warm-up",
     OPT_DURATION_NS(struct probe_args, duration_ns)},
    {0},
};

static bool probe_topic(size_t index, struct topic *out)
{
    for (size_t i = 0; i <= index; i++)
        if (!probes[i])
            return false;
    const struct probe_ops *probe = probes[index];
    *out = (struct topic){probe->name, probe->summary, probe->options, probe->args_size};
    return true;
}

/* Lets a job tell a probe that has nothing to work with from one that went wrong. */
static void print_unavailable(const struct probe_ops *probe, const struct error *cause)
{
    AUTO(drop_probe_result) struct probe_result result = {.invalid = error_sentence(cause),
                                                          .details = json_object()};
    AUTO(drop_json) json_t *answer = probe_result_to_json(probe, &result);
    json_put_bool(answer, "unavailable", true);
    json_put_bool(answer, "excusable", cause->kind == ERR_UNAVAILABLE);
    cli_print_json(answer, stdout);
}

static int probe_main(const struct invocation *call, struct error *err)
{
    const struct probe_args *args = call->args;
    const struct probe_ops *probe = probe_find(call->operands.items[0], err);
    AUTO(drop_host) struct host *host = NULL;
    if (!probe || host_open(&host, err) < 0)
        return -1;
    struct probe_request request = {host, args->duration_ns, call->topic_args};
    AUTO(drop_probe_result) struct probe_result result = {0};
    if (probe_run(probe, &request, &result, err) < 0) {
        if (call->format == FORMAT_JSON &&
            (err->kind == ERR_UNAVAILABLE || err->kind == ERR_DENIED))
            print_unavailable(probe, err);
        return -1;
    }

    if (call->format == FORMAT_JSON) {
        AUTO(drop_json) json_t *answer = probe_result_to_json(probe, &result);
        cli_print_json(answer, stdout);
    } else {
        figures_print(&result.metrics, result.details, call->format);
        cli_report_each("warning", &result.warnings);
    }
    if (result.invalid)
        cli_print(stderr, "invalid result: %s\n", result.invalid);
    return result.invalid ? EXIT_FINDING : EXIT_FINE;
}

const struct command probe_command = {
    .name = "probe",
    .summary = "Run a built-in benchmark on this machine",
    .operands = "NAME",
    .details = "Each probe checks its own results. If they are wrong it gives no figure, and the\n"
               "exit status is 1.\n",
    .example = "probe triad --duration 5s",
    .options = probe_options,
    .args_size = sizeof(struct probe_args),
    .min_operands = 1,
    .max_operands = 1,
    .csv = true,
    .topic = probe_topic,
    .run = probe_main,
};
