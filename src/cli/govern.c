#include <math.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "cli/commands.h"
#include "governor/api_key.h"
#include "governor/daemon.h"
#include "output/table.h"

struct govern_args {
    int mode;
    struct strlist gpus, metrics_urls, engines;
    const char *profile, *metrics_file, *api_key_file, *restore_clock;
    int64_t ttft_ns, tpot_ns, duration_ns, scrape_interval_ns;
    bool observe;
};

static const struct option_spec govern_options[] = {
    {.name = "mode",
     .value_name = "MODE",
     .fallback = "standard",
     .choices = governor_mode_names,
     .help = "How much latency may be spent to save energy",
     OPT_CHOICE(struct govern_args, mode)},
    {.name = "observe",
     .help = "Set nothing, and say what would be set",
     OPT_FLAG(struct govern_args, observe)},
    {.name = "gpu",
     .value_name = "UUID|INDEX",
     .help = "A GPU of the engine, instead of all that are visible; repeatable",
     OPT_LIST(struct govern_args, gpus)},
    {.name = "engine-metrics",
     .value_name = "URL",
     .help = "The metrics page of vLLM, SGLang, TGI or llama.cpp, which predictive needs",
     OPT_LIST(struct govern_args, metrics_urls)},
    {.name = "engine",
     .value_name = "GPUS[=URL]",
     .help = "One of several engines, as 0,1=http://127.0.0.1:8000/metrics; repeatable",
     OPT_LIST(struct govern_args, engines)},
    {.name = "ttft",
     .value_name = "TIME",
     .fallback = "2s",
     .min = "1ms",
     .help = "The limit on the time to the first token, at the 99th percentile",
     OPT_DURATION_NS(struct govern_args, ttft_ns)},
    {.name = "tpot",
     .value_name = "TIME",
     .fallback = "100ms",
     .min = "1ms",
     .help = "The limit on the time per output token, at the 99th percentile",
     OPT_DURATION_NS(struct govern_args, tpot_ns)},
    {.name = "profile",
     .value_name = "FILE",
     .help = "What a characterisation run measured of this card and model",
     OPT_TEXT(struct govern_args, profile)},
    {.name = "duration",
     .value_name = "TIME",
     .min = "10ms",
     .help = "Stop after this long, instead of at Ctrl-C or SIGTERM",
     OPT_DURATION_NS(struct govern_args, duration_ns)},
    {.name = "metrics-file",
     .value_name = "FILE",
     .help = "Keep the governor's own metrics here, for node_exporter's textfile collector",
     OPT_TEXT(struct govern_args, metrics_file)},
    {.name = "scrape-interval",
     .value_name = "TIME",
     .fallback = "50ms",
     .min = "50ms",
     .max = "500ms",
     .help = "The time between two readings of an engine's metrics",
     OPT_DURATION_NS(struct govern_args, scrape_interval_ns)},
    {.name = "api-key-file",
     .value_name = "FILE",
     .help = "Holds the key, if the metrics page asks for one",
     OPT_TEXT(struct govern_args, api_key_file)},
    {.name = "restore-clock",
     .value_name = "CLOCK",
     .help = "The site's own lock, which is then the default and the highest clock",
     OPT_TEXT(struct govern_args, restore_clock)},
    {0},
};

static void tell(const struct engine *engine, const char *label, const struct error *text)
{
    AUTO(drop_memory) char *start = xformat("%s %s%s%s", time_format(clock_utc_ns()).text, label,
                                            !engine                 ? ""
                                            : engine->gpu_count > 1 ? ": GPUs "
                                                                    : ": GPU ",
                                            engine ? engine->name : "");
    cli_report(start, text);
}

static int check_engine_options(const struct govern_args *args, struct error *err)
{
    if (args->metrics_urls.count > 1 ||
        (args->engines.count && (args->gpus.count || args->metrics_urls.count))) {
        error_set(err, ERR_INPUT, "--gpu and --engine-metrics describe a host's only engine");
        return error_hint(err, "for several, give each as --engine GPUS=URL, and nothing else");
    }
    bool all_have_metrics = args->engines.count || args->metrics_urls.count;
    for (size_t i = 0; i < args->engines.count; i++)
        all_have_metrics &= strchr(args->engines.items[i], '=') != NULL;
    if (args->mode != MODE_PREDICTIVE || all_have_metrics)
        return 0;
    error_set(err, ERR_INPUT, "--mode predictive needs the metrics of each engine");
    return error_hint(err, "add %s, or use --mode standard",
                      args->engines.count ? "=URL to each --engine"
                                          : "--engine-metrics http://127.0.0.1:8000/metrics");
}

static int find_engines(const struct govern_args *args, struct govern_daemon *daemon,
                        struct error *err)
{
    AUTO(drop_gpus) struct gpus visible = {0};
    if (host_open(&daemon->host, err) < 0 || gpus_list(daemon->host, &visible, err) < 0)
        return -1;
    for (size_t i = 0; i < args->engines.count; i++) {
        const char *text = args->engines.items[i];
        const char *equals = strchr(text, '=');
        AUTO(drop_memory) char *list = xstrndup(text, strcspn(text, "="));
        AUTO(drop_strlist) struct strlist words = {0};
        strlist_add(&words, list);
        if (engines_add(&daemon->engines, daemon->host, &visible, &words,
                        equals ? equals + 1 : NULL, err) < 0)
            return -1;
    }
    if (args->engines.count)
        return 0;
    return engines_add(&daemon->engines, daemon->host, &visible, &args->gpus,
                       args->metrics_urls.count ? args->metrics_urls.items[0] : NULL, err);
}

static int configure(const struct govern_args *args, struct govern_daemon *daemon,
                     struct error *err)
{
    daemon->metrics_path = args->metrics_file;
    daemon->duration_ns = args->duration_ns;
    daemon->settings = (struct loop_settings){.policy = {.mode = (enum governor_mode)args->mode,
                                                         .ttft_limit_s = ns_to_s(args->ttft_ns),
                                                         .tpot_limit_s = ns_to_s(args->tpot_ns)},
                                              .observe = args->observe,
                                              .restore_mhz = NAN,
                                              .scrape_interval_ns = args->scrape_interval_ns,
                                              .tell = tell};
    if (args->restore_clock && knob_parse_value(&knobs[KNOB_GPU_CLOCK], args->restore_clock,
                                                &daemon->settings.restore_mhz, err) < 0)
        return error_wrap(err, "--restore-clock");
    if (args->api_key_file && api_key_read(args->api_key_file, &daemon->api_key, err) < 0)
        return -1;
    daemon->settings.api_key = daemon->api_key;
    if (check_engine_options(args, err) < 0 || find_engines(args, daemon, err) < 0)
        return -1;
    if (args->profile && engines_read_profile(&daemon->engines, args->profile, &daemon->traits,
                                              &daemon->settings.policy.trait_count, err) < 0)
        return -1;
    daemon->settings.policy.traits = daemon->traits;
    return 0;
}

static void print_engine(const json_t *engine, bool observe)
{
    AUTO(drop_table) struct table table = {0};
    double duration_s = json_get_number(engine, "duration_s");
    size_t changes = (size_t)json_get_integer(engine, "clock_changes");
    const json_t *reasons = json_object_get(engine, "reasons");
    cli_print(stdout, "GPU%s %s: %s for %.0f %% of %s, with %zu change%s; on average %s and %s\n",
              plural(json_array_size(json_object_get(engine, "uuids"))),
              json_get_text(engine, "name"), observe ? "would have been locked" : "locked",
              100 * json_get_number(engine, "locked_s") / duration_s,
              format_duration((int64_t)(duration_s * 1e9)).text, changes, plural(changes),
              format_amount(json_get_number(engine, "mean_clock_mhz"), "MHz").text,
              format_amount(json_get_number(engine, "mean_power_w"), "W").text);
    table_columns(&table, "reason|time (s)");
    for (size_t i = 0; i < json_array_size(reasons); i++) {
        table_text(&table, json_get_text(json_array_get(reasons, i), "reason"));
        table_number(&table, json_get_number(json_array_get(reasons, i), "time_s"));
    }
    table_print_text(&table, "  ", stdout);
    if (json_get_text(engine, "failure"))
        cli_print(stdout, "  failed: %s\n", json_get_text(engine, "failure"));
}

static int govern_main(const struct invocation *call, struct error *err)
{
    const struct govern_args *args = call->args;
    AUTO(drop_govern_daemon) struct govern_daemon *daemon = xcalloc(1, sizeof *daemon);
    AUTO(drop_json) json_t *summary = NULL;
    /* Neither a reader of the log that goes away nor a limit on files may end us. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    interrupt_watch();
    if (configure(args, daemon, err) < 0 || govern_daemon_run(daemon, &summary, err) < 0)
        return -1;
    int status = EXIT_FINE;
    const json_t *engines = json_object_get(summary, "engines");
    for (size_t i = 0; i < json_array_size(engines); i++) {
        if (json_get_text(json_array_get(engines, i), "failure"))
            status = EXIT_UNFINISHED;
        if (call->format == FORMAT_TEXT)
            print_engine(json_array_get(engines, i), args->observe);
    }
    if (call->format == FORMAT_JSON)
        cli_print_json(summary, stdout);
    return status;
}

const struct command govern_command = {
    .name = "govern",
    .summary = "Lower GPU clocks while an LLM engine does not need them",
    .details =
        "It runs beside the engine, and never sees a prompt. However it ends, the default\n"
        "clocks come back. Setting clocks needs root or the sudo rule; --observe does not.\n",
    .example = "govern --mode predictive --engine-metrics http://127.0.0.1:8000/metrics --observe",
    .options = govern_options,
    .args_size = sizeof(struct govern_args),
    .run = govern_main,
};
