/* govern trial: whether the governor gains anything on the user's own engine. */
#include "base/clock.h"
#include "base/interrupt.h"
#include "cli/command.h"
#include "cli/govern_trial_view.h"
#include "governor/policy.h"
#include "serving/trial.h"

#define EXAMPLE "govern trial --start 'vllm serve MODEL' --ready http://localhost:8000/health"

struct trial_args {
    struct trial_options trial;
    struct load_options load;
    bool resume, dry_run;
};

static const struct option_spec trial_specs[] = {
    {.name = "start",
     .value_name = "CMD",
     .help = "Shell code that starts the engine (required)",
     OPT_TEXT(struct trial_args, trial.engine.start)},
    {.name = "stop",
     .value_name = "CMD",
     .help = "Shell code that stops it (else its process group gets SIGTERM)",
     OPT_TEXT(struct trial_args, trial.engine.stop)},
    {.name = "ready",
     .value_name = "URL",
     .help = "Answers with status 200 once the engine serves (required)",
     OPT_TEXT(struct trial_args, trial.engine.ready_url)},
    {.name = "url",
     .value_name = "URL",
     .help = "Where the load goes (else to the server of --ready)",
     OPT_TEXT(struct trial_args, trial.url)},
    {.name = "start-timeout",
     .value_name = "TIME",
     .fallback = "20m",
     .min = "10ms",
     .help = "How long the engine may take to be ready",
     OPT_DURATION_NS(struct trial_args, trial.engine.start_timeout_ns)},
    {.name = "stop-timeout",
     .value_name = "TIME",
     .fallback = "2m",
     .min = "100ms",
     .help = "How long it may take to end",
     OPT_DURATION_NS(struct trial_args, trial.engine.stop_timeout_ns)},
    {.name = "gpu",
     .value_name = "UUID|INDEX",
     .help = "A GPU of the engine (else all); repeatable",
     OPT_LIST(struct trial_args, trial.gpus)},
    {.name = "mode",
     .value_name = "MODE",
     .fallback = "standard",
     .choices = governor_mode_names,
     .help = "The governor's mode",
     OPT_CHOICE(struct trial_args, trial.mode)},
    {.name = "engine-metrics",
     .value_name = "URL",
     .help = "For the governor (predictive: else /metrics beside --ready)",
     OPT_TEXT(struct trial_args, trial.engine_metrics)},
    {.name = "profile",
     .value_name = "FILE",
     .help = "For the governor: what `govern characterise` wrote",
     OPT_TEXT(struct trial_args, trial.profile)},
    {.name = "clocks",
     .value_name = "LIST",
     .help = "Candidates for the fixed clock (else nine, from 40 % of the top)",
     OPT_TEXT(struct trial_args, trial.clocks)},
    {.name = "fixed-clock",
     .value_name = "CLOCK",
     .help = "Take this as the fixed clock, with no search",
     OPT_TEXT(struct trial_args, trial.fixed_clock)},
    {.name = "restore-clock",
     .value_name = "CLOCK",
     .help = "The site's own lock, which then counts as the default",
     OPT_TEXT(struct trial_args, trial.restore_clock)},
    {.name = "rounds",
     .value_name = "N",
     .fallback = "6",
     .min = "2",
     .max = "100",
     .help = "How often each of the three runs",
     OPT_INTEGER(struct trial_args, trial.rounds)},
    {.name = "min-saving",
     .value_name = "PCT",
     .fallback = "2",
     .min = "0",
     .max = "100",
     .help = "The least saving that is a gain",
     OPT_NUMBER(struct trial_args, trial.margins.min_saving_pct)},
    {.name = "max-slowdown",
     .value_name = "PCT",
     .fallback = "1.5",
     .min = "0",
     .max = "100",
     .help = "The most capacity that a gain may cost",
     OPT_NUMBER(struct trial_args, trial.margins.max_slowdown_pct)},
    {.name = "max-late",
     .value_name = "POINTS",
     .fallback = "0.5",
     .min = "0",
     .max = "100",
     .help = "The most that it may add to the percentage of late requests",
     OPT_NUMBER(struct trial_args, trial.margins.max_late_points)},
    {.name = "resume",
     .help = "Go on with the latest trial that has these settings",
     OPT_FLAG(struct trial_args, resume)},
    {.name = "dry-run",
     .help = "Show the plan, and start and set nothing",
     OPT_FLAG(struct trial_args, dry_run)},
    LOAD_OPTIONS(struct trial_args),
    {0},
};

static void tell(const char *line)
{
    cli_print(stderr, "%s\n", line);
}

static json_t *plan_answer(const struct trial *trial)
{
    json_t *answer = json_document();
    int64_t rounds = trial->options->rounds;
    json_put_bool(answer, "dry_run", true);
    json_object_set(answer, "settings", trial->settings);
    json_put_integer(answer, "engine_starts", rounds * ARM_COUNT + (trial->candidates.count > 0));
    json_put_number(answer, "load_s", ns_to_s(trial_load_ns(trial)));
    json_t *order = json_put_array(answer, "order");
    for (size_t round = 0; round < (size_t)rounds; round++) {
        json_t *arms = json_array();
        for (size_t place = 0; place < ARM_COUNT; place++)
            json_array_append_new(arms, json_text(trial_arm_names[trial_order(round, place)]));
        json_array_append_new(order, arms);
    }
    return answer;
}

static int trial_main(const struct invocation *call, struct error *err)
{
    const struct trial_args *args = call->args;
    struct trial_options options = args->trial;
    options.load = args->load;
    options.engine.ca_file = args->load.ca_file;
    if (!options.engine.start || !*options.engine.start || !options.engine.ready_url) {
        error_set(err, ERR_INPUT, "govern trial needs --start and --ready");
        return error_hint(err, "for example: rackdyno " EXAMPLE);
    }
    AUTO(drop_trial) struct trial trial = {.tell = tell};
    if (trial_prepare(&options, &trial, err) < 0)
        return -1;
    if (trial.plan.trace)
        cli_report_each("note", &trial.plan.trace->notes);
    if (args->dry_run) {
        AUTO(drop_json) json_t *answer = plan_answer(&trial);
        if (call->format == FORMAT_JSON)
            cli_print_json(answer, stdout);
        else
            trial_print_plan(answer);
        return EXIT_FINE;
    }
    if (trial_open(&trial, call->workspace, args->resume, err) < 0)
        return -1;
    interrupt_watch();
    int result = trial_run(&trial, err);
    json_t *answer = trial.record.document;
    json_put_text(answer, "folder", trial.record.folder);
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else
        trial_print_result(answer);
    if (result < 0)
        return -1;
    return str_equal(json_get_text(answer, "verdict"), "gain") ? EXIT_FINE : EXIT_FINDING;
}

const struct command govern_trial_command = {
    .name = "govern trial",
    .summary = "Measure what the governor saves on your own engine",
    .details = "Compares default clocks, the best fixed clock and the governor, each on a freshly\n"
               "started engine. The status is 0 for a gain, and 1 if none was shown.\n",
    .example = EXAMPLE,
    .options = trial_specs,
    .args_size = sizeof(struct trial_args),
    .workspace = true,
    .run = trial_main,
};
