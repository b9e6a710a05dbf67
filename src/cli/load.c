/* load: traffic for an OpenAI-compatible server, and what it can take. */
#include "serving/load.h"

#include <math.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "cli/commands.h"
#include "cli/load_view.h"

struct load_args {
    struct load_options load;
    struct strlist gpus;
    bool no_energy;
};

static const struct option_spec load_specs[] = {
    LOAD_OPTIONS(struct load_args),
    {.name = "gpu",
     .value_name = "UUID|INDEX",
     .help = "Count only this GPU's energy, leaving out the CPUs; may be repeated",
     OPT_LIST(struct load_args, gpus)},
    {.name = "no-energy",
     .help = "Read no meter, as for a server behind a tunnel",
     OPT_FLAG(struct load_args, no_energy)},
    {0},
};

struct results {
    struct load_result *items;
    size_t count;
};

static void drop_results(struct results *results)
{
    for (size_t i = 0; i < results->count; i++)
        drop_load_result(&results->items[i]);
    free(results->items);
}

/* Stops at a step in which nothing was answered: a higher one could show no more. */
static int run_steps(struct load_client *client, const struct load_plan *plan,
                     const struct load_meters *meters, struct results *results, struct error *err)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct load_step *step = &plan->steps[i];
        cli_print(stderr, "step %zu of %zu: %s at %g, for %s\n", i + 1, plan->count,
                  load_pattern_names[step->kind], step->level,
                  format_duration(step->warm_up_ns + step->duration_ns).text);
        struct load_result result = {0};
        if (load_run(client, step, meters, &result, err) < 0)
            return -1;
        *APPEND(results->items, results->count) = result;
        cli_report_each("warning", &result.warnings);
        if (interrupt_signal())
            return error_set(err, ERR_SYSTEM, "interrupted; the figures are of what had run");
        if (result.failed && result.failed == result.requests)
            return error_set(err, ERR_SYSTEM, "every request of step %zu failed", i + 1);
    }
    return 0;
}

static void put_capacity(json_t *answer, const struct load_plan *plan,
                         const struct results *results)
{
    struct load_capacity found = load_capacity(results->items, results->count);
    if (!found.within) {
        json_object_set_new(answer, "capacity", json_null());
        json_put_text(answer, "capacity_reason",
                      found.beyond == results->items
                          ? "the lowest step was already beyond the limits"
                          : "no step was shown to be within the limits; see the warnings");
        return;
    }
    json_t *capacity = json_object();
    json_put_number(capacity, "level", plan->steps[found.within - results->items].level);
    json_put_number(capacity, "beyond_level",
                    found.beyond ? plan->steps[found.beyond - results->items].level : NAN);
    json_put_number(capacity, "requests_per_s", found.within->requests_per_s);
    json_put_number(capacity, "output_tokens_per_s", found.within->output_tokens_per_s);
    json_put_number(capacity, "output_tokens_per_j", found.within->output_tokens_per_j);
    json_object_set_new(answer, "capacity", capacity);
    json_put_text(answer, "capacity_reason", NULL);
}

static void print_answer(const struct invocation *call, const char *model,
                         const struct load_plan *plan, const struct results *results)
{
    const struct load_options *options = &((const struct load_args *)call->args)->load;
    AUTO(drop_json) json_t *answer = json_document();
    json_put_text(answer, "url", call->operands.items[0]);
    json_put_text(answer, "model", model);
    json_put_text(answer, "api", load_api_names[options->api]);
    json_put_text(answer, "trace", options->trace);
    json_put_integer(answer, "seed", options->seed);
    json_put_number(answer, "ttft_limit_s", ns_to_s(options->ttft_ns));
    json_put_number(answer, "tpot_limit_s", ns_to_s(options->tpot_ns));
    put_capacity(answer, plan, results);
    json_t *steps = json_put_array(answer, "steps");
    for (size_t i = 0; i < results->count; i++)
        json_array_append_new(steps, load_result_json(&plan->steps[i], &results->items[i]));
    json_object_set_new(answer, "notes",
                        plan->trace ? json_from_strlist(&plan->trace->notes) : json_array());
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else if (call->format == FORMAT_CSV)
        load_print_csv(answer, stdout);
    else
        load_print_text(answer, stdout);
}

/* A ladder is meant to pass the limits, so that alone is no finding. One with no verdict at all
 * must not look like a pass. */
static int judge(const struct results *results)
{
    struct load_capacity found = load_capacity(results->items, results->count);
    if (found.within)
        return EXIT_FINE;
    return found.beyond ? EXIT_FINDING : EXIT_UNFINISHED;
}

static int run(const struct invocation *call, struct error *err)
{
    const struct load_args *args = call->args;
    if (args->no_energy && args->gpus.count)
        return error_set(err, ERR_INPUT, "give only one of --gpu and --no-energy");
    AUTO(drop_load_client) struct load_client *client = NULL;
    AUTO(drop_load_plan) struct load_plan plan = {0};
    AUTO(drop_host) struct host *host = NULL;
    AUTO(drop_gpus) struct gpus gpus = {0};
    if (load_open(call->operands.items[0], &args->load, &client, err) < 0 ||
        load_plan_make(&args->load, &plan, err) < 0 || host_open(&host, err) < 0)
        return -1;
    AUTO(drop_strlist) struct strlist words = {0};
    for (size_t i = 0; i < args->gpus.count; i++)
        strlist_split(&words, args->gpus.items[i], ", ");
    if (args->gpus.count && gpus_choose(host, words.count ? &words : &args->gpus, &gpus, err) < 0)
        return error_wrap(err, "--gpu");
    if (plan.trace)
        cli_report_each("note", &plan.trace->notes);
    interrupt_watch();
    if (load_prepare(client, err) < 0)
        return -1;
    struct load_meters meters = {host, args->gpus.count ? &gpus : NULL};
    AUTO(drop_results) struct results results = {0};
    int ran = run_steps(client, &plan, args->no_energy ? NULL : &meters, &results, err);
    if (!results.count)
        return -1;
    print_answer(call, load_model(client), &plan, &results);
    if (ran == 0)
        return judge(&results);
    cli_report("error", err);
    return EXIT_UNFINISHED;
}

const struct command load_command = {
    .name = "load",
    .summary = "Find what a language model's server can take, and its tokens per joule",
    .operands = "URL",
    .details = "Sends streaming requests to an OpenAI-compatible server, in steps of rising load.\n"
               "Without --concurrency, --rate or --trace, 1, 2, 4 ... 64 requests are kept open.\n"
               "A step is within the limits if at most 1 % of its requests miss each.\n"
               "Energy is measured if the server is on this machine.\n",
    .example = "load http://localhost:8000 --rate 2,4,8 --ttft 500ms --tpot 30ms",
    .options = load_specs,
    .args_size = sizeof(struct load_args),
    .min_operands = 1,
    .max_operands = 1,
    .csv = true,
    .run = run,
};
