/* From options to steps. */
#include <math.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "serving/load_arrivals.h"

#define LEAST_LEVEL 1e-6
#define MOST_LEVEL 100000

const char *const load_api_names[] = {"completions", "chat", NULL};
const char *const load_pattern_names[] = {"concurrency", "rate", "replay", NULL};

void drop_load_plan(struct load_plan *plan)
{
    if (plan->trace)
        drop_requests(plan->trace);
    free(plan->trace);
    free(plan->steps);
    *plan = (struct load_plan){0};
}

static int by_level(const void *left, const void *right)
{
    double a = ((const struct load_step *)left)->level;
    double b = ((const struct load_step *)right)->level;
    return (a > b) - (a < b);
}

static int add_steps(const char *list, struct load_step step, struct load_plan *plan,
                     struct error *err)
{
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, list, ", ");
    if (!words.count)
        return error_set(err, ERR_INPUT, "give one number or several, such as 1,2,4");
    for (size_t i = 0; i < words.count; i++) {
        if (parse_number(words.items[i], &step.level, err) < 0)
            return -1;
        bool whole = step.kind == LOAD_CONCURRENCY;
        if (step.level < LEAST_LEVEL || step.level > MOST_LEVEL ||
            (whole && step.level != floor(step.level)))
            return error_set(err, ERR_INPUT, "'%s' is not a %snumber above 0 and at most %d",
                             words.items[i], whole ? "whole " : "", MOST_LEVEL);
        for (size_t j = 0; j < plan->count; j++)
            if (plan->steps[j].level == step.level)
                return error_set(err, ERR_INPUT, "'%s' is given twice", words.items[i]);
        *APPEND(plan->steps, plan->count) = step;
    }
    array_sort(plan->steps, plan->count, sizeof step, by_level);
    return 0;
}

static int check_replay(const struct load_plan *plan, const char *path, struct error *err)
{
    double lap_s = load_lap_s(plan->trace);
    const struct load_step *fastest = &plan->steps[plan->count - 1];
    if ((double)plan->trace->count * fastest->level > MOST_LEVEL * lap_s) {
        error_set(err, ERR_INPUT, "the requests of '%s' come too close together to replay", path);
        return error_hint(err, "lower --speed, or take their lengths with --concurrency or --rate");
    }
    double run_s = ns_to_s(fastest->warm_up_ns + fastest->duration_ns);
    if (run_s * plan->steps[0].level < requests_span_s(plan->trace))
        strlist_adopt(&plan->trace->notes,
                      xformat("at speed %g, a step replays only the first %.3g %% of the trace; "
                              "lengthen --duration for more",
                              plan->steps[0].level, 100 * run_s * plan->steps[0].level / lap_s));
    if (run_s * fastest->level > lap_s)
        strlist_adopt(&plan->trace->notes,
                      xformat("at speed %g, the trace is shorter than a step, so it is repeated",
                              fastest->level));
    return 0;
}

int load_plan_make(const struct load_options *options, struct load_plan *out, struct error *err)
{
    if (!!options->concurrency + !!options->rate + !!options->speed > 1)
        return error_set(err, ERR_INPUT, "give only one of --concurrency, --rate and --speed");
    if (options->speed && !options->trace) {
        error_set(err, ERR_INPUT, "--speed is that of a replay");
        return error_hint(err, "name the requests with --trace FILE");
    }
    AUTO(drop_load_plan) struct load_plan plan = {0};
    if (options->trace) {
        plan.trace = xcalloc(1, sizeof *plan.trace);
        if (requests_read(options->trace, &options->sheet, plan.trace, err) < 0)
            return -1;
    }
    struct load_step step = {.kind = LOAD_CONCURRENCY,
                             .trace = plan.trace,
                             .prompt_tokens = (int32_t)options->prompt_tokens,
                             .output_tokens = (int32_t)options->output_tokens,
                             .warm_up_ns = options->warm_up_ns,
                             .duration_ns = options->duration_ns,
                             .ttft_limit_s = ns_to_s(options->ttft_ns),
                             .tpot_limit_s = ns_to_s(options->tpot_ns),
                             .seed = (uint64_t)options->seed};
    const char *list = options->concurrency ? options->concurrency : "1,2,4,8,16,32,64";
    if (options->rate) {
        step.kind = LOAD_RATE;
        list = options->rate;
    } else if (options->trace && !options->concurrency) {
        step.kind = LOAD_REPLAY;
        list = options->speed ? options->speed : "1";
    }
    if (add_steps(list, step, &plan, err) < 0)
        return error_wrap(err, "--%s", options->speed ? "speed" : load_pattern_names[step.kind]);
    if (step.kind == LOAD_REPLAY && check_replay(&plan, options->trace, err) < 0)
        return -1;
    *out = plan;
    plan = (struct load_plan){0};
    return 0;
}
