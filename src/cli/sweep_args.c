#include "cli/sweep_args.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/hostlist.h"
#include "meter/sampler.h"
#include "sweep/axes.h"

static bool varies_packing(const struct sweep_args *args)
{
    return args->jobs || args->cores || args->smt || args->pinning || args->stagger;
}

bool sweep_args_vary(const struct sweep_args *args)
{
    return args->knobs.count || args->params.count || varies_packing(args);
}

static bool is_changed(const struct option_spec *option, const void *args, const void *defaults)
{
    const void *given = (const char *)args + option->offset;
    size_t size = option->type == OPTION_FLAG     ? sizeof(bool)
                  : option->type == OPTION_CHOICE ? sizeof(int)
                  : option->type == OPTION_TEXT   ? sizeof(const char *)
                                                  : sizeof(int64_t);
    return option->type == OPTION_LIST
               ? ((const struct strlist *)given)->count > 0
               : memcmp(given, (const char *)defaults + option->offset, size) != 0;
}

int sweep_args_check_resume(const struct sweep_args *args, struct error *err)
{
    AUTO(drop_options) struct options defaults = options_new(sweep_options, sizeof *args);
    AUTO(drop_strlist) struct strlist open = {0};
    strlist_split(&open,
                  "resume dry-run time-limit knob-epilog reservation account qos deadline wake "
                  "sbatch-arg objective overhead-w pue max-slowdown power-budget-w keep-plateau "
                  "wall-power",
                  " ");
    for (const struct option_spec *option = sweep_options; option->name; option++) {
        if (strlist_has(&open, option->name) || !is_changed(option, args, defaults.values))
            continue;
        error_set(err, ERR_INPUT, "--resume cannot change --%s", option->name);
        return error_hint(err, "leave it out to go on as the sweep began, or start a new sweep");
    }
    return 0;
}

static int read_axes(const struct sweep_args *args, json_t *spec, struct error *err)
{
    const char *packing[][2] = {{"jobs", args->jobs},
                                {"cores", args->cores},
                                {"smt", args->smt},
                                {"pinning", args->pinning},
                                {"stagger", args->stagger}};
    json_t *axes = json_put_array(spec, "axes");
    json_t *standard = json_object();
    json_object_set_new(spec, "default", standard);
    if (!sweep_args_vary(args)) {
        error_set(err, ERR_INPUT, "there is nothing to vary");
        return error_hint(err,
                          "give --knob, --param or --jobs; 'rackdyno knob list' shows the knobs");
    }
    for (size_t i = 0; i < args->knobs.count; i++)
        if (axes_add_knob(axes, args->knobs.items[i], err) < 0)
            return error_wrap(err, "--knob");
    for (size_t i = 0; i < args->params.count; i++)
        if (axes_add_param(axes, args->params.items[i], standard, err) < 0)
            return error_wrap(err, "--param");
    for (size_t i = 0; i < COUNT_OF(packing); i++)
        if (packing[i][1] && axes_add_packing(axes, packing[i][0], packing[i][1], err) < 0)
            return error_wrap(err, "--%s", packing[i][0]);
    return 0;
}

static int read_spec(const struct invocation *call, struct sweep_spec *out, struct error *err)
{
    const struct sweep_args *args = call->args;
    AUTO(drop_json) json_t *json = json_object();
    AUTO(drop_strlist) struct strlist gpus = {0};
    struct advice_request request;
    double restore_mhz = NAN;
    if (read_axes(args, json, err) < 0 || advice_args_read(&args->advice, &request, err) < 0)
        return -1;
    if (args->restore_clock &&
        knob_parse_value(&knobs[KNOB_GPU_CLOCK], args->restore_clock, &restore_mhz, err) < 0)
        return error_wrap(err, "--restore-clock");
    add_comma_words(&gpus, &args->gpus);
    if (args->gpus.count && !gpus.count)
        return error_set(err, ERR_INPUT, "--gpu: names no GPU");
    json_put_integer(json, "repeats", args->repeats);
    json_put_integer(json, "warmups", args->warmups);
    json_put_integer(json, "settle_ms", args->settle_ns / NS_PER_MS);
    json_put_bool(json, "search", args->search);
    json_put_text(
        json, "objective",
        objective_names[args->advice.objective ? request.objective : OBJECTIVE_EFFICIENCY]);
    json_put_text(json, "via", args->via == VIA_SRUN ? "srun" : "direct");
    json_put_number(json, "restore_clock_mhz", restore_mhz);
    json_object_set_new(json, "gpus", json_from_strlist(&gpus));
    json_put_bool(json, "typed", call->operands.count > 0);
    json_put_number(json, "idle_s", ns_to_s(args->idle_ns));
    json_put_number(json, "window_s", args->window_ns ? ns_to_s(args->window_ns) : NAN);
    json_put_number(json, "overhead_w", request.overhead_w);
    json_put_number(json, "pue", request.pue);
    json_put_number(json, "max_slowdown_pct", request.max_slowdown_pct);
    json_put_number(json, "power_budget_w", request.power_budget_w);
    json_put_bool(json, "keep_plateau", request.keep_plateau);
    return sweep_spec_read(json, out, err);
}

static int check_usage(const struct invocation *call, struct error *err)
{
    const struct sweep_args *args = call->args;
    bool typed = call->operands.count > 0;
    const struct {
        const char *option, *needs;
        bool misplaced;
        const char *plan_key; /* that does the same, or NULL */
    } rules[] = {
        {"benchmark", "--plan", args->benchmark && !args->plan, NULL},
        {"duration", "--probe", args->duration_ns && !args->probe, NULL},
        {"perf-regex", "a command", args->perf_regex && !typed, NULL},
        {"parser", "a command and no --perf-regex", args->parser && (!typed || args->perf_regex),
         NULL},
        {"perf-unit", "--perf-regex", args->perf_unit && !args->perf_regex, NULL},
        {"lower-is-better", "--perf-regex", args->lower_is_better && !args->perf_regex, NULL},
        {"time-limit", "a command or --probe", args->time_limit_ns && args->plan, "time_limit"},
        {"meter", "a command or --probe", args->meters.count && args->plan, "meters"},
        {"interval", "a command or --probe", args->interval_ns && args->plan, "interval"},
        {"window", "a packing sweep", args->window_ns && !varies_packing(args), NULL},
        {"restore-clock", "--via direct", args->restore_clock && args->via == VIA_SRUN, NULL},
    };
    if (typed + !!args->probe + !!args->plan != 1) {
        error_set(err, ERR_INPUT, "a sweep needs one thing to run");
        return error_hint(err, "give either -- COMMAND, or --probe NAME, or --plan PLAN");
    }
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (!rules[i].misplaced)
            continue;
        error_set(err, ERR_INPUT, "--%s goes only with %s", rules[i].option, rules[i].needs);
        return rules[i].plan_key
                   ? error_hint(err, "give the plan's benchmark \"%s\"", rules[i].plan_key)
                   : -1;
    }
    return 0;
}

static void put_duration(json_t *object, const char *key, int64_t duration_ns)
{
    if (duration_ns)
        json_object_set_new(object, key, json_sprintf("%" PRId64 "ms", duration_ns / NS_PER_MS));
}

static bool runs_here(const struct sweep_args *args)
{
    return !args->placing.scheduler || str_equal(args->placing.scheduler, local_scheduler.name);
}

/* With GPU knobs on a machine that has one GPU, the command is that GPU's run. */
static bool means_one_gpu(const struct sweep_args *args, const struct sweep_spec *spec)
{
    AUTO(drop_host) struct host *host = NULL;
    AUTO(drop_gpus) struct gpus gpus = {0};
    struct error none;
    return runs_here(args) && sweep_has_knob(spec, true) && !sweep_has_knob(spec, false) &&
           !sweep_has_axis(spec, AXIS_PACKING) && host_open(&host, &none) == 0 &&
           gpus_list(host, &gpus, &none) == 0 && gpus.count == 1;
}

static int describe_metric(const struct sweep_args *args, json_t *benchmark, struct error *err)
{
    AUTO(drop_pattern) struct pattern *pattern = NULL;
    if (args->parser && !parser_find(args->parser, err))
        return error_wrap(err, "--parser");
    if (args->parser)
        json_put_text(benchmark, "parser", args->parser);
    if (!args->perf_regex)
        return 0;
    if (pattern_compile(args->perf_regex, &pattern, err) < 0)
        return error_wrap(err, "--perf-regex");
    json_t *metric = json_append_object(json_put_array(benchmark, "metrics"));
    json_put_text(metric, "name", "perf");
    json_put_text(metric, "regex", args->perf_regex);
    json_put_text(metric, "unit", args->perf_unit);
    if (args->lower_is_better)
        json_put_text(metric, "better", better_names[BETTER_LOWER]);
    return 0;
}

static int describe_command(const struct invocation *call, const struct sweep_spec *spec,
                            json_t *benchmark, struct error *err)
{
    const struct sweep_args *args = call->args;
    AUTO(drop_memory) char *folder = path_absolute(".");
    AUTO(drop_memory) char *name = path_last(call->operands.items[0]);
    AUTO(drop_text) struct text command = {0};
    struct error unusable;
    text_add(&command, "cd ");
    text_add_shell_word(&command, folder);
    text_add(&command, " && exec --");
    for (size_t i = 0; i < call->operands.count; i++) {
        text_add(&command, " ");
        text_add_shell_word(&command, call->operands.items[i]);
    }
    json_put_text(benchmark, "name", host_name_check(name, &unusable) == 0 ? name : "command");
    json_put_text(benchmark, "command", command.data);
    if (!str_equal(json_get_text(benchmark, "command"), command.data)) {
        error_set(err, ERR_INPUT, "the command or the working folder is not UTF-8");
        return error_hint(err, "put the command in a script");
    }
    if (spec->gpus.count || means_one_gpu(args, spec))
        json_put_text(benchmark, "per", per_names[PER_GPU]);
    put_duration(benchmark, "time_limit", runs_here(args) ? 24 * NS_PER_H : 0);
    put_duration(benchmark, "interval", NS_PER_S / 10);
    return describe_metric(args, benchmark, err);
}

static int make_plan(const struct invocation *call, const struct sweep_spec *spec, struct plan *out,
                     struct error *err)
{
    const struct sweep_args *args = call->args;
    AUTO(drop_json) json_t *json = json_document();
    json_t *benchmark = json_append_object(json_put_array(json, "benchmarks"));
    if (args->probe && !probe_find(args->probe, err))
        return error_wrap(err, "--probe");
    if (args->probe)
        json_put_text(benchmark, "probe", args->probe);
    else if (describe_command(call, spec, benchmark, err) < 0)
        return -1;
    put_duration(benchmark, "duration", args->duration_ns);
    put_duration(benchmark, "time_limit", args->time_limit_ns);
    put_duration(benchmark, "interval", args->interval_ns);
    for (size_t i = 0; i < args->meters.count; i++)
        if (meter_spec_check(args->meters.items[i], err) < 0)
            return error_wrap(err, "--meter");
    if (args->meters.count)
        json_object_set_new(benchmark, "meters", json_from_strlist(&args->meters));
    return plan_from_json(json, out, err);
}

static int load_plan(const struct sweep_args *args, struct plan *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist names = {0};
    if (plan_load(args->plan, out, err) < 0)
        return -1;
    if (args->benchmark) {
        strlist_add(&names, args->benchmark);
        return plan_keep_only(out, &names, err) < 0 ? error_wrap(err, "--benchmark") : 0;
    }
    if (out->entry_count + out->fault_count == 1)
        return 0;
    for (size_t i = 0; i < out->entry_count; i++)
        strlist_add(&names, out->entries[i].benchmark.name);
    AUTO(drop_memory) char *choices = strlist_join(&names, ", ");
    error_set(err, ERR_INPUT, "%s has several benchmarks", args->plan);
    return error_hint(err, "choose one with --benchmark: %s", choices);
}

int sweep_args_read(const struct invocation *call, struct sweep *out, struct error *err)
{
    const struct sweep_args *args = call->args;
    struct plan *plan = &out->plan;
    if (check_usage(call, err) < 0 || read_spec(call, &out->spec, err) < 0 ||
        (args->plan ? load_plan(args, plan, err) : make_plan(call, &out->spec, plan, err)) < 0 ||
        placing_apply(&args->placing, plan, err) < 0)
        return -1;
    if (plan->fault_count) {
        *err = plan->faults[0].error;
        return -1;
    }
    plan->knob_epilog = plan->knob_epilog || args->knob_epilog;
    plan->seed = plan->seed < 0 ? (int64_t)(random_fresh() % 1000000) : plan->seed;
    out->spec.seed = (uint64_t)plan->seed;
    json_put_integer(out->spec.json, "seed", plan->seed);
    return 0;
}
