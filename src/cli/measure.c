/* measure: the time, energy and telemetry of a command. */
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"
#include "cli/commands.h"
#include "cli/measure_text.h"
#include "meter/sampler.h"
#include "meter/series.h"
#include "meter/watts.h"

/* As a shell gives them. */
enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

struct measure_args {
    int64_t interval_ns, repeat;
    double steady_util_pct;
    struct strlist meters, gpus;
    const char *idle_power, *output, *trace;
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
     .value_name = "METER",
     .help = "Take the energy only from this meter (see below); may be repeated",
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
    {.name = "steady-util",
     .value_name = "PCT",
     .fallback = "85",
     .min = "1",
     .max = "100",
     .help = "Utilisation from which a moment counts as steady state",
     OPT_NUMBER(struct measure_args, steady_util_pct)},
    {.name = "idle-power",
     .value_name = "WATTS",
     .help = "Also give the energy above this baseline, as from 'probe idle'",
     OPT_TEXT(struct measure_args, idle_power)},
    {.name = "repeat",
     .value_name = "N",
     .fallback = "1",
     .min = "1",
     .max = "1000000",
     .help = "Run the command this often, and give the means and the spread",
     OPT_INTEGER(struct measure_args, repeat)},
    {0},
};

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

/* A blocked signal reaches us even if it is ignored, as SIGHUP is under nohup. */
static bool asks_to_stop(int number)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        return false;
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

/* Takes the signals that came while no command ran. Gives one that asks us to stop, or 0. */
static int take_stop_signal(const sigset_t *signals)
{
    int number;
    while ((number = sigtimedwait(signals, NULL, &(struct timespec){0})) > 0)
        if (asks_to_stop(number))
            return number;
    return 0;
}

static int wait_forwarding(pid_t child, const sigset_t *signals, bool *stopped, struct error *err)
{
    int status;
    pid_t ended;
    while ((ended = waitpid(child, &status, WNOHANG)) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info);
        if (number < 0 || number == SIGCHLD)
            continue;
        *stopped = *stopped || asks_to_stop(number);
        /* The terminal sends these to the whole group, and many programs give up on a second. */
        bool from_keyboard = (number == SIGINT || number == SIGQUIT) && info.si_code == SI_KERNEL;
        if (!from_keyboard || getpgid(child) != getpgrp())
            kill(child, number);
    }
    return ended < 0 ? error_from_errno(err, errno, "cannot wait for the command")
                     : process_exit_status(status);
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
        measure_print_text(result, out);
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

/* The trace of the second run of "power.csv" is "power.2.csv". */
static char *name_trace(const char *path, int64_t run)
{
    if (!path || run == 1)
        return xstrdup(path);
    size_t stem = strlen(path) - (str_ends(path, ".csv") ? strlen(".csv") : 0);
    return xformat("%.*s.%d%s", (int)stem, path, (int)run, path + stem);
}

struct trial {
    const struct invocation *call;
    const struct host *host;
    struct sampler_config config;
    sigset_t signals;
    struct series series;
    bool stopped; /* by a signal */
};

/* Gives the command's status, or -1. A run that fails spoils no earlier run's figures. */
static int run_once(struct trial *trial, struct sampler *sampler, struct error *err)
{
    sampler_start(sampler);
    pid_t child;
    if (process_start(&(struct spawn){.argv = trial->call->operands.items}, &child, err) < 0) {
        if (err->kind == ERR_UNAVAILABLE && strchr(trial->call->operands.items[0], ' '))
            error_hint(err, "leave out the quotes; for shell code, write: measure -- sh -c '...'");
        cli_report("error", err);
        return err->kind == ERR_UNAVAILABLE ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
    }
    int status = wait_forwarding(child, &trial->signals, &trial->stopped, err);
    if (status < 0)
        return -1;
    AUTO(drop_json) json_t *summary = sampler_stop(sampler);
    if ((!status && !trial->stopped) || !trial->series.count)
        series_add(&trial->series, summary);
    return status;
}

static int run_again(struct trial *trial, int64_t run, struct error *err)
{
    struct sampler_config config = trial->config;
    AUTO(drop_memory) char *trace_path = name_trace(config.trace_path, run);
    config.trace_path = trace_path;
    AUTO(drop_sampler) struct sampler *sampler = NULL;
    if (sampler_open(trial->host, &config, &sampler, err) < 0)
        return -1;
    int number = take_stop_signal(&trial->signals);
    return number ? 128 + number : run_once(trial, sampler, err);
}

static json_t *conclude(const struct measure_args *args, double idle_w, const struct series *series)
{
    json_t *summary = series_summary(series);
    json_t *warnings = json_object_get(summary, "warnings");
    double above_j =
        json_get_number(summary, "energy_j") - idle_w * json_get_number(summary, "elapsed_s");
    json_put_number(summary, "idle_power_w", idle_w);
    json_put_number(summary, "energy_above_idle_j", above_j);
    json_put_number(summary, "steady_util_pct", args->steady_util_pct);
    if (above_j < 0)
        json_array_append_new(
            warnings,
            json_text(
                "the mean power is below --idle-power; was that taken with the same meters?"));
    if (series->count < args->repeat) {
        AUTO(drop_memory) char *cut_short =
            xformat("the series ended early: the figures are of %u of %d runs", series->count,
                    (int)args->repeat);
        json_array_append_new(warnings, json_text(cut_short));
    }
    return summary;
}

static int read_idle_power(const char *given, double *out_w, struct error *err)
{
    AUTO(drop_memory) char *text = xstrdup(given);
    *out_w = NAN;
    if (!text || watts_parse(text, out_w, err) == 0)
        return 0;
    err->kind = ERR_INPUT;
    error_hint(err, "give watts above 0, such as 180 or 180W");
    return error_wrap(err, "--idle-power");
}

static int measure_run(const struct invocation *call, struct error *err)
{
    const struct measure_args *args = call->args;
    AUTO(drop_host) struct host *host = NULL;
    AUTO(drop_gpus) struct gpus gpus = {0};
    double idle_w;
    if (read_idle_power(args->idle_power, &idle_w, err) < 0 || host_open(&host, err) < 0)
        return -1;
    if (args->gpus.count && gpus_choose(host, &args->gpus, &gpus, err) < 0)
        return error_wrap(err, "--gpu");
    struct sampler_config config = {
        .interval_ns = args->interval_ns,
        .meters = &args->meters,
        .gpus = args->gpus.count ? &gpus : NULL,
        .gpus_only = args->gpus.count > 0,
        .trace_path = args->trace,
        .steady_util_pct = args->steady_util_pct,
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

    struct trial trial = {.call = call, .host = host, .config = config, .signals = block_signals()};
    int status = run_once(&trial, sampler, err);
    if (!trial.series.count)
        return status;
    drop_sampler(&sampler);
    for (int64_t run = 2; run <= args->repeat && !status && !trial.stopped; run++)
        status = run_again(&trial, run, err);
    if (status < 0) {
        cli_report("error", err);
        status = EXIT_UNFINISHED;
    }
    AUTO(drop_json) json_t *summary = conclude(args, idle_w, &trial.series);
    drop_series(&trial.series);
    return deliver(call, summary, status, TAKE(out));
}

const struct command measure_command = {
    .name = "measure",
    .summary = "Run a command and report its time and the energy used meanwhile",
    .operands = "-- COMMAND...",
    .details = "The command keeps its input and output, and its exit status becomes ours.\n"
               "Meters see whole CPU packages and GPUs, including whatever else runs on them.\n"
               "Meters: rapl, perf, nvml, amdgpu, cray, hwmon and ipmi are found by themselves.\n"
               "command:CMD and file:PATH take the node's watts from anything else, and\n"
               "estimate:IDLE_W,FULL_W works them out from the CPUs' utilisation.\n",
    .example = "measure --trace power.csv -- ./solver input.dat",
    .options = measure_options,
    .args_size = sizeof(struct measure_args),
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .wraps = true,
    .run = measure_run,
};
