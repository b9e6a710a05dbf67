/* measure: the time, energy and telemetry of a command. */
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/quantity.h"
#include "cli/commands.h"
#include "meter/sampler.h"
#include "output/table.h"

/* As a shell gives them. */
enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

struct measure_args {
    int64_t interval_ns;
    struct strlist meters, gpus;
    const char *output, *trace;
};

static const struct option_spec measure_options[] = {
    {.name = "interval",
     .value_name = "TIME",
     .fallback = "100ms",
     .min = "1ms",
     .max = "1h",
     .help = "Time between samples",
     OPT_DURATION_NS(struct measure_args, interval_ns)},
    {.name = "meter",
     .value_name = "NAME",
     .help = "Read only this meter: rapl, nvml, cpu-clock or cpu-temp; may be repeated",
     OPT_LIST(struct measure_args, meters)},
    {.name = "gpu",
     .value_name = "UUID|INDEX",
     .help = "Add up only this GPU, leaving out the CPUs; may be repeated",
     OPT_LIST(struct measure_args, gpus)},
    {.name = "output",
     .value_name = "FILE",
     .help = "Write the result here instead of to standard error",
     OPT_TEXT(struct measure_args, output)},
    {.name = "trace",
     .value_name = "FILE",
     .help = "Write every sample here, as CSV",
     OPT_TEXT(struct measure_args, trace)},
    {0},
};

static int choose_gpus(const struct host *host, const struct strlist *words, struct gpus *out,
                       struct error *err)
{
    AUTO(drop_gpus) struct gpus all = {0};
    if (gpus_list(host, &all, err) < 0)
        return -1;
    AUTO(drop_memory) bool *chosen = xcalloc(all.count, sizeof *chosen);
    for (size_t i = 0; i < words->count; i++) {
        const struct gpu *gpu;
        if (gpus_find(&all, words->items[i], &gpu, err) < 0)
            return all.problems.count ? error_hint(err, "%s", all.problems.items[0]) : -1;
        chosen[gpu - all.items] = true;
    }
    for (size_t i = 0; i < all.count; i++)
        if (chosen[i])
            *APPEND(out->items, out->count) = all.items[i];
    return 0;
}

/* They stay blocked to the end, so that a late one cannot cost the result. */
static sigset_t block_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

static int wait_forwarding(pid_t child, const sigset_t *signals, struct error *err)
{
    int status;
    pid_t ended;
    while ((ended = waitpid(child, &status, WNOHANG)) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info);
        if (number < 0 || number == SIGCHLD)
            continue;
        /* The terminal sends these to the whole group, and many programs give up on a second. */
        bool from_keyboard = (number == SIGINT || number == SIGQUIT) && info.si_code == SI_KERNEL;
        if (!from_keyboard || getpgid(child) != getpgrp())
            kill(child, number);
    }
    return ended < 0 ? error_from_errno(err, errno, "cannot wait for the command")
                     : process_exit_status(status);
}

static void print_meters(const json_t *meters, FILE *out)
{
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "meter|energy (J)|power (W)|coverage (%)|in total|method");
    for (size_t i = 0; i < json_array_size(meters); i++) {
        const json_t *meter = json_array_get(meters, i);
        table_text(&table, json_get_text(meter, "id"));
        table_number(&table, json_get_number(meter, "energy_j"));
        table_number(&table, json_get_number(meter, "mean_power_w"));
        table_number(&table, floor(json_get_number(meter, "coverage") * 1000) / 10);
        table_text(&table, json_is_true(json_object_get(meter, "in_total")) ? "yes" : "no");
        table_text(&table, json_get_text(meter, "method"));
    }
    fputc('\n', out);
    table_print_text(&table, "", out);
}

static void print_figure(const json_t *result, const char *label, const char *key, const char *unit,
                         FILE *out)
{
    double value = json_get_number(result, key);
    if (!isnan(value))
        fprintf(out, "%-13s%s %s\n", label, format_number(value).text, unit);
}

static void print_text(const json_t *result, FILE *out)
{
    AUTO(drop_strlist) struct strlist scopes = {0};
    json_get_strlist(result, "scopes", &scopes);
    AUTO(drop_memory) char *parts = strlist_join(&scopes, " + ");
    bool estimated = json_is_true(json_object_get(result, "estimated"));
    AUTO(drop_memory) char *joules = xformat("J (%s%s)", estimated ? "estimated; " : "", parts);

    print_figure(result, "elapsed", "elapsed_s", "s", out);
    if (json_get_text(result, "reason"))
        cli_print(out, "%-13sunknown: %s\n", "energy", json_get_text(result, "reason"));
    print_figure(result, "energy", "energy_j", joules, out);
    print_figure(result, "mean power", "mean_power_w", estimated ? "W (estimated)" : "W", out);
    print_figure(result, "EDP", "edp_js", estimated ? "J s (estimated)" : "J s", out);
    print_figure(result, "clock", "clock_mhz", "MHz", out);
    print_figure(result, "temperature", "temp_c", "C", out);
    if (json_get_integer(result, "exit_status"))
        fprintf(out, "%-13s%d\n", "exit status", (int)json_get_integer(result, "exit_status"));
    if (json_array_size(json_object_get(result, "meters")))
        print_meters(json_object_get(result, "meters"), out);
    AUTO(drop_strlist) struct strlist warnings = {0};
    json_get_strlist(result, "warnings", &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        cli_print(out, "warning: %s\n", warnings.items[i]);
}

static void drop_output(FILE **file)
{
    if (*file && *file != stderr)
        fclose(*file);
}

/* Closes `out`. If the result is lost, a command that worked must not look like a success. */
static int deliver(const struct invocation *call, json_t *summary, int status, FILE *out)
{
    AUTO(drop_json) json_t *result = json_document();
    json_object_set_new(result, "command", json_from_strlist(&call->operands));
    json_put_integer(result, "exit_status", status);
    json_object_update(result, summary);
    if (call->format == FORMAT_JSON)
        cli_print_json(result, out);
    else
        print_text(result, out);
    bool failed = ferror(out);
    if ((out == stderr ? fflush(out) : fclose(out)) == 0 && !failed)
        return status;
    const struct measure_args *args = call->args;
    struct error err;
    error_from_errno(&err, errno, "cannot write the result to '%s'",
                     args->output ? args->output : "standard error");
    cli_report("error", &err);
    return status ? status : EXIT_UNFINISHED;
}

static int measure_run(const struct invocation *call, struct error *err)
{
    const struct measure_args *args = call->args;
    AUTO(drop_host) struct host *host = NULL;
    AUTO(drop_gpus) struct gpus gpus = {0};
    if (host_open(&host, err) < 0)
        return -1;
    if (args->gpus.count && choose_gpus(host, &args->gpus, &gpus, err) < 0)
        return error_wrap(err, "--gpu");
    struct sampler_config config = {
        .interval_ns = args->interval_ns,
        .meters = &args->meters,
        .gpus = args->gpus.count ? &gpus : NULL,
        .gpus_only = args->gpus.count > 0,
        .trace_path = args->trace,
    };
    AUTO(drop_sampler) struct sampler *sampler = NULL;
    if (sampler_open(host, &config, &sampler, err) < 0)
        return -1;
    /* Opened now, so that a mistyped path does not cost a long run. */
    AUTO(drop_output) FILE *out = args->output ? fopen(args->output, "we") : stderr;
    if (!out) {
        error_from_errno(err, errno, "--output: cannot create '%s'", args->output);
        err->kind = ERR_INPUT;
        return -1;
    }

    sigset_t signals = block_signals();
    sampler_start(sampler);
    pid_t child;
    if (process_start(&(struct spawn){.argv = call->operands.items}, &child, err) < 0) {
        cli_report("error", err);
        return err->kind == ERR_UNAVAILABLE ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
    }
    int status = wait_forwarding(child, &signals, err);
    if (status < 0)
        return -1;
    AUTO(drop_json) json_t *summary = sampler_stop(sampler);
    return deliver(call, summary, status, TAKE(out));
}

const struct command measure_command = {
    .name = "measure",
    .summary = "Run a command and report its time and the energy used meanwhile",
    .operands = "-- COMMAND...",
    .details = "The command keeps its input and output, and its exit status becomes ours.\n"
               "Meters see whole CPU packages and GPUs, including whatever else runs on them.\n",
    .example = "measure --trace power.csv -- ./solver input.dat",
    .options = measure_options,
    .args_size = sizeof(struct measure_args),
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .wraps = true,
    .run = measure_run,
};
