#include <math.h>
#include <string.h>
#include <syslog.h>

#include "base/env.h"
#include "base/hostlist.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "cli/commands.h"
#include "job/health_verdict.h"
#include "output/table.h"

struct health_args {
    const char *node, *output;
    int64_t gpus, cpus, memory_bytes, ib_ports, max_drained, duration_ns, time_limit_ns;
    struct strlist probes;
    bool drain, resume, dry_run;
};

#define COUNT_OPTION(option, field, text)                                                          \
    {                                                                                              \
        .name = (option), .value_name = "N", .min = "1", .max = "1000000", .help = (text),         \
        OPT_INTEGER(struct health_args, field)                                                     \
    }

static const struct option_spec health_options[] = {
    COUNT_OPTION("gpus", gpus, "GPUs that must answer (default: those on the PCI bus)"),
    COUNT_OPTION("cpus", cpus, "Logical CPUs that must be online"),
    {.name = "memory",
     .value_name = "SIZE",
     .min = "1MiB",
     .help = "The least memory, as MemTotal counts it: 500GiB",
     OPT_SIZE_BYTES(struct health_args, memory_bytes)},
    COUNT_OPTION("ib-ports", ib_ports, "InfiniBand ports that must be active"),
    {.name = "probe",
     .value_name = "NAME[=LEAST]",
     .help = "If no job runs here, run flops, triad, gpu-gemm or gpu-triad, and ask this figure",
     OPT_LIST(struct health_args, probes)},
    {.name = "duration",
     .value_name = "TIME",
     .fallback = "500ms",
     .min = "10ms",
     .max = "1m",
     .help = "How long each probe measures",
     OPT_DURATION_NS(struct health_args, duration_ns)},
    {.name = "drain",
     .help = "Drain the node if a second look shows the same fault",
     OPT_FLAG(struct health_args, drain)},
    COUNT_OPTION("max-drained", max_drained,
                 "Not if rackdyno has drained this many of the cluster's nodes"),
    {.name = "resume",
     .help = "Resume the node if this command drained it, and it is sound again",
     OPT_FLAG(struct health_args, resume)},
    {.name = "dry-run",
     .help = "Look, and say what may be done, but change no node",
     OPT_FLAG(struct health_args, dry_run)},
    {.name = "node",
     .value_name = "NAME",
     .help = "Slurm's name for this node (default: $SLURMD_NODENAME, else the host's name)",
     OPT_TEXT(struct health_args, node)},
    {.name = "time-limit",
     .value_name = "TIME",
     .fallback = "50s",
     .min = "1s",
     .help = "For everything; one look may take two fifths of it",
     OPT_DURATION_NS(struct health_args, time_limit_ns)},
    {.name = "output",
     .value_name = "FILE",
     .help = "Keep the answer here too, as JSON",
     OPT_TEXT(struct health_args, output)},
    {0},
};

static void drop_request(struct health_request *request)
{
    free(request->probes);
}

static int read_probe(const char *word, struct health_probe *out, struct error *err)
{
    static const char *const names[] = {"flops", "triad", "gpu-gemm", "gpu-triad", NULL};
    AUTO(drop_memory) char *name = xstrndup(word, strcspn(word, "="));
    const char *least = strchr(word, '=');
    out->least = NAN;
    if (choice_find("probe", name, names, err) < 0 ||
        (least && parse_number(least + 1, &out->least, err) < 0))
        return -1;
    out->probe = probe_find(name, err);
    return out->probe ? 0 : -1;
}

static int read_request(const struct health_args *args, struct health_request *request,
                        struct error *err)
{
    if (args->drain != (args->max_drained > 0)) {
        error_set(err, ERR_INPUT, "--drain and --max-drained need each other");
        return error_hint(err, "for example: --drain --max-drained 4");
    }
    if (host_name_check(request->node, err) < 0)
        return error_wrap(err, "--node");
    for (size_t i = 0; i < args->probes.count; i++)
        if (read_probe(args->probes.items[i], APPEND(request->probes, request->probe_count), err) <
            0)
            return error_wrap(err, "--probe");
    return 0;
}

static void print_text(const json_t *answer)
{
    const json_t *checks = json_object_get(answer, "checks");
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "check|status|detail");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        table_text(&table, json_get_text(json_array_get(checks, i), "name"));
        table_text(&table, json_get_text(json_array_get(checks, i), "status"));
        table_text(&table, json_get_text(json_array_get(checks, i), "detail"));
    }
    table_print_text(&table, "", stdout);
    cli_print(stdout, "\n%s is %s.\n", json_get_text(answer, "node"),
              json_get_text(answer, "verdict"));
    if (json_get_text(answer, "action"))
        cli_print(stdout, "%s: %s\n", json_get_text(answer, "action"),
                  json_get_text(answer, "action_detail"));
}

/* Slurm shows nobody what its health check prints. */
static void tell_syslog(const json_t *answer)
{
    const char *action = json_get_text(answer, "action");
    if (env_get("RACKDYNO_SYSROOT"))
        return;
    if (str_equal(action, "drained") || str_equal(action, "resumed"))
        syslog(LOG_DAEMON | LOG_WARNING, "%s %s: %s", action, json_get_text(answer, "node"),
               json_get_text(answer, "action_detail"));
    if (json_get_text(answer, "error"))
        syslog(LOG_DAEMON | LOG_ERR, "%s", json_get_text(answer, "error"));
}

static int health_main(const struct invocation *call, struct error *err)
{
    const struct health_args *args = call->args;
    AUTO(drop_memory) char *node = args->node ? xstrdup(args->node) : host_node_name();
    AUTO(drop_request) struct health_request request = {.node = node,
                                                        .gpus = args->gpus,
                                                        .cpus = args->cpus,
                                                        .memory_bytes = args->memory_bytes,
                                                        .ib_ports = args->ib_ports,
                                                        .probe_duration_ns = args->duration_ns};
    if (read_request(args, &request, err) < 0)
        return -1;
    struct health_policy policy = {args->drain, args->resume, args->dry_run, args->max_drained,
                                   args->time_limit_ns};
    AUTO(drop_json) json_t *answer = json_document();
    bool acted = health_judge(&request, &policy, answer, err) == 0;
    const json_t *checks = json_object_get(answer, "checks");
    if (!acted)
        cli_report("error", err);
    tell_syslog(answer);
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else
        print_text(answer);
    if (args->output && json_save(args->output, answer, err) < 0)
        return error_wrap(err, "--output");
    return !acted || health_first(checks, "unknown") ? EXIT_UNFINISHED
           : health_first(checks, "fault")           ? EXIT_FINDING
                                                     : EXIT_FINE;
}

const struct command health_command = {
    .name = "health",
    .summary = "Look quickly at this node, as Slurm's HealthCheckProgram or epilog",
    .details = "It asks the GPUs and reads the error counters, which is safe beside running jobs.\n"
               "The exit status is 1 for a fault, and 3 if something could not be told or done.\n",
    .example = "health --gpus 4 --memory 500GiB --drain --max-drained 4 --resume",
    .options = health_options,
    .args_size = sizeof(struct health_args),
    .run = health_main,
};
