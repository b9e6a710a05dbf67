/* govern characterise: a profile of a card and model. */
#include <math.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "cli/command.h"
#include "output/table.h"
#include "serving/characterise.h"

struct characterise_args {
    struct characterise_options run;
    struct load_options load;
    bool dry_run;
};

static const struct option_spec characterise_specs[] = {
    {.name = "gpu",
     .value_name = "UUID|INDEX",
     .help = "A GPU of the engine (else all); repeatable",
     OPT_LIST(struct characterise_args, run.gpus)},
    {.name = "clocks",
     .value_name = "LIST",
     .help = "The clocks to lock (else eight, from 30 % of the top)",
     OPT_TEXT(struct characterise_args, run.clocks)},
    {.name = "restore-clock",
     .value_name = "CLOCK",
     .help = "The site's own lock, which then counts as the default",
     OPT_TEXT(struct characterise_args, run.restore_clock)},
    {.name = "concurrency",
     .value_name = "N,...",
     .fallback = "1,16,64",
     .help = "Open requests in decode",
     OPT_TEXT(struct characterise_args, load.concurrency)},
    {.name = "output-tokens",
     .value_name = "N",
     .fallback = "256",
     .min = "16",
     .max = "2000000",
     .help = "Length of an answer in decode",
     OPT_INTEGER(struct characterise_args, load.output_tokens)},
    {.name = "prompt-tokens",
     .value_name = "N",
     .fallback = "2000",
     .min = "64",
     .max = "2000000",
     .help = "Length of a prompt in prefill",
     OPT_INTEGER(struct characterise_args, load.prompt_tokens)},
    {.name = "duration",
     .value_name = "TIME",
     .fallback = "20s",
     .min = "10ms",
     .help = "How long each point is measured",
     OPT_DURATION_NS(struct characterise_args, load.duration_ns)},
    {.name = "warm-up",
     .value_name = "TIME",
     .fallback = "5s",
     .min = "0s",
     .help = "How long each point runs before that",
     OPT_DURATION_NS(struct characterise_args, load.warm_up_ns)},
    {.name = "dry-run",
     .help = "Show the plan, and send and set nothing",
     OPT_FLAG(struct characterise_args, dry_run)},
    LOAD_SERVER_OPTIONS(struct characterise_args),
    {0},
};

static void tell(const char *line)
{
    cli_print(stderr, "%s\n", line);
}

static void print_plan(const struct characterisation *run, enum format format)
{
    AUTO(drop_json) json_t *answer = json_document();
    AUTO(drop_text) struct text list = {0};
    json_put_bool(answer, "dry_run", true);
    trial_cards_describe(&run->cards, answer);
    json_t *clocks = json_put_array(answer, "clocks_mhz");
    for (size_t i = 0; i < run->clocks.count; i++) {
        json_array_append_new(clocks, json_measured(run->clocks.items[i]));
        text_format(&list, "%s%g", i ? ", " : "", run->clocks.items[i]);
    }
    json_put_number(answer, "load_s", ns_to_s(characterise_ns(run)));
    if (format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else
        cli_print(stdout,
                  "A dry run: nothing is sent or set.\nIt would measure idle, decode and prefill "
                  "on %zu x %s, with no lock and at %s MHz, in about %s.\n",
                  run->cards.gpus.count, run->profile.card, text_str(&list),
                  format_duration(characterise_ns(run)).text);
}

static void print_result(const struct characterisation *run, bool finished, enum format format)
{
    size_t count;
    AUTO(drop_memory) struct clock_trait *traits = profile_traits(&run->profile, &count);
    AUTO(drop_json) json_t *answer = json_document();
    AUTO(drop_table) struct table table = {0};
    json_put_text(answer, "path", run->path);
    json_put_bool(answer, "finished", finished);
    json_object_set_new(answer, "warnings", json_from_strlist(&run->warnings));
    json_object_set_new(answer, "profile", profile_json(&run->profile));
    json_t *clocks = json_put_array(answer, "clocks");
    table_columns(&table, "MHz|decode speed %|decode W|prefill speed %|prefill W");
    for (size_t i = 0; i < count; i++) {
        static const char *const keys[] = {"clock_mhz", "decode_speed_pct", "decode_power_w",
                                           "prefill_speed_pct", "prefill_power_w"};
        const struct clock_trait *trait = &traits[i];
        double values[] = {trait->clock_mhz, 100 * trait->decode_speed, trait->decode_power_w,
                           100 * trait->prefill_speed, trait->prefill_power_w};
        json_t *item = json_append_object(clocks);
        for (size_t k = 0; k < COUNT_OF(keys); k++) {
            json_put_number(item, keys[k], values[k]);
            table_number(&table, values[k]);
        }
    }
    cli_report_each("warning", &run->warnings);
    if (format == FORMAT_JSON) {
        cli_print_json(answer, stdout);
        return;
    }
    if (count) {
        table_print_text(&table, "  ", stdout);
        printf("\nSpeeds are against that with no lock, and power is that of one GPU.\n");
    }
    cli_print(stdout, "%s: %s\n", finished ? "The profile, for --profile" : "What was measured",
              run->path);
}

static int characterise_main(const struct invocation *call, struct error *err)
{
    const struct characterise_args *args = call->args;
    struct characterise_options options = args->run;
    options.url = call->operands.items[0];
    options.load = args->load;
    AUTO(drop_characterisation) struct characterisation run = {.tell = tell};
    if (characterise_prepare(&options, &run, err) < 0)
        return -1;
    if (args->dry_run) {
        print_plan(&run, call->format);
        return EXIT_FINE;
    }
    interrupt_watch();
    int result = characterise_run(&run, call->workspace, err);
    if (run.profile.point_count)
        print_result(&run, result == 0, call->format);
    return result;
}

const struct command govern_characterise_command = {
    .name = "govern characterise",
    .summary = "Measure a card and model at each clock, and store its profile",
    .operands = "URL",
    .details = "URL is an OpenAI-compatible server on this machine, with no other traffic.\n",
    .example = "govern characterise http://localhost:8000 --gpu 0",
    .options = characterise_specs,
    .args_size = sizeof(struct characterise_args),
    .min_operands = 1,
    .max_operands = 1,
    .workspace = true,
    .run = characterise_main,
};
