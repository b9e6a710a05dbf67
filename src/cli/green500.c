/* green500: a submission's efficiency and level, and the plan that leads to one. */
#include "site/green500.h"

#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/green500_view.h"
#include "site/green_plan.h"

#define DEFAULT_CV_PCT 3.0

struct green500_args {
    const char *output, *save, *site, *rules, *seed;
    struct strlist nodes, node_power;
    int64_t level, chassis, core_ns;
    double cv_pct, margin_pct;
};

static const struct option_spec green500_options[] = {
    {.name = "output",
     .value_name = "PATH",
     .help = "A folder for the figures and the series; with plan, a new file for the template",
     OPT_TEXT(struct green500_args, output)},
    {.name = "save",
     .value_name = "NAME",
     .help = "Keep the answer in the workspace, for the report",
     OPT_TEXT(struct green500_args, save)},
    {.name = "level",
     .value_name = "N",
     .min = "1",
     .max = "3",
     .help = "plan: the level to reach",
     OPT_INTEGER(struct green500_args, level)},
    {.name = "rules",
     .value_name = "VERSION",
     .help = "plan: 2.0 (the default) or 2014",
     .choices = green_rules_names,
     OPT_TEXT(struct green500_args, rules)},
    {.name = "nodes",
     .value_name = "[SET=]NODES",
     .help = "plan: a set of identical nodes, as a number or a host list",
     OPT_LIST(struct green500_args, nodes)},
    {.name = "site",
     .value_name = "FILE",
     .help = "plan: take the nodes and their meters from this site file",
     OPT_TEXT(struct green500_args, site)},
    {.name = "node-power",
     .value_name = "[SET=]WATTS",
     .help = "plan: what a node draws under HPL",
     OPT_LIST(struct green500_args, node_power)},
    {.name = "chassis",
     .value_name = "N",
     .min = "1",
     .help = "plan: so many nodes in a row share their supplies",
     OPT_INTEGER(struct green500_args, chassis)},
    {.name = "core-time",
     .value_name = "TIME",
     .min = "1s",
     .help = "plan: how long HPL's core phase will last",
     OPT_DURATION_NS(struct green500_args, core_ns)},
    {.name = "margin",
     .value_name = "PCT",
     .min = "0.01",
     .max = "100",
     .help = "plan: meter enough nodes for this error at 95 % confidence",
     OPT_NUMBER(struct green500_args, margin_pct)},
    {.name = "cv",
     .value_name = "PCT",
     .min = "0.01",
     .max = "100",
     .help = "plan: the standard deviation of power between nodes (else 3)",
     OPT_NUMBER(struct green500_args, cv_pct)},
    {.name = "seed",
     .value_name = "N",
     .help = "plan: repeat an earlier draw",
     OPT_TEXT(struct green500_args, seed)},
    {0},
};

static int read_wish(const struct green500_args *args, struct green_wish *out, struct error *err)
{
    if (args->save) {
        error_set(err, ERR_INPUT, "--save keeps a submission's answer, and a plan has none");
        return error_hint(err, "--output saves the plan's template");
    }
    if (!args->level || !args->site == !args->nodes.count) {
        error_set(err, ERR_INPUT, "green500 plan needs --level, and either --nodes or --site");
        return error_hint(err, "for example: green500 plan --level 2 --nodes n[001-400]");
    }
    int rules = args->rules ? choice_find("rules", args->rules, green_rules_names, err) : RULES_2_0;
    if (rules < 0)
        return error_wrap(err, "--rules");
    *out = (struct green_wish){
        .rules = (enum green_rules)rules,
        .level = (int)args->level,
        .seed = (int64_t)(random_fresh() % INT32_MAX),
        .core_s = args->core_ns ? ns_to_s(args->core_ns) : NAN,
        .cv_pct = args->cv_pct > 0 ? args->cv_pct : DEFAULT_CV_PCT,
        .margin_pct = args->margin_pct > 0 ? args->margin_pct : NAN,
    };
    if (args->seed &&
        (parse_integer(args->seed, &out->seed, err) < 0 || out->seed < 0 || out->seed > INT32_MAX))
        return error_set(err, ERR_INPUT, "--seed must be a whole number from 0 to %d", INT32_MAX);
    return 0;
}

static int read_machine(const struct green500_args *args, struct site *site,
                        struct green_machine *machine, struct error *err)
{
    int64_t chassis = args->chassis ? args->chassis : 1;
    if (args->site && (site_load(args->site, site, err) < 0 ||
                       green_machine_from_site(site, chassis, machine, err) < 0)) {
        err->kind = err->kind == ERR_UNAVAILABLE ? ERR_INPUT : err->kind;
        return -1;
    }
    for (size_t i = 0; i < args->nodes.count; i++)
        if (green_machine_add(machine, args->nodes.items[i], chassis, err) < 0)
            return error_wrap(err, "--nodes");
    for (size_t i = 0; i < args->node_power.count; i++)
        if (green_machine_set_power(machine, args->node_power.items[i], err) < 0)
            return error_wrap(err, "--node-power");
    return 0;
}

static int plan_main(const struct invocation *call, struct error *err)
{
    const struct green500_args *args = call->args;
    AUTO(drop_site) struct site site = {0};
    AUTO(drop_green_machine) struct green_machine machine = {0};
    struct green_wish wish;
    if (read_wish(args, &wish, err) < 0 || read_machine(args, &site, &machine, err) < 0)
        return -1;
    if (args->output && (file_exists(args->output) || folder_exists(args->output))) {
        error_set(err, ERR_INPUT, "'%s' exists, and may be filled in already", args->output);
        return error_hint(err, "remove it, or give --output another name");
    }
    AUTO(drop_json) json_t *answer = green_plan(&machine, args->site ? &site : NULL, &wish);
    const json_t *template = json_object_get(answer, "template");
    if (args->output && json_save(args->output, template, err) < 0)
        return -1;
    if (call->format == FORMAT_JSON) {
        cli_print_json(answer, stdout);
        return EXIT_FINE;
    }
    green500_print_plan(answer);
    if (args->output) {
        cli_print(stdout, "\nFill in %s, and give it to green500.\n", args->output);
    } else {
        printf("\nA submission to fill in, which --output saves:\n");
        cli_print_json(template, stdout);
    }
    return EXIT_FINE;
}

static int green500_main(const struct invocation *call, struct error *err)
{
    const struct green500_args *args = call->args;
    if (str_equal(call->operands.items[0], "plan"))
        return plan_main(call, err);
    if (args->level || args->rules || args->nodes.count || args->site || args->node_power.count ||
        args->chassis || args->core_ns || args->margin_pct > 0 || args->cv_pct > 0 || args->seed) {
        error_set(err, ERR_INPUT, "all options but --output and --save are for green500 plan");
        return error_hint(err, "a submission declares its \"rules\" and \"level\" in its file");
    }
    AUTO(drop_json) json_t *answer = NULL;
    if (green500_judge(call->operands.items[0], call->workspace, args->output, args->save, &answer,
                       err) < 0)
        return -1;
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else
        green500_print(answer);
    bool falls_short =
        json_get_integer(answer, "level") < json_get_integer(answer, "level_claimed");
    return falls_short ? EXIT_FINDING : EXIT_FINE;
}

const struct command green500_command = {
    .name = "green500",
    .summary = "Give an HPL run's efficiency, its Green500 level, and what the next level needs",
    .operands = "SUBMISSION|plan",
    .details = "SUBMISSION is a JSON file that names HPL's log and the meters' readings, and\n"
               "declares what no software can discover. The exit status is 1 if it claims a\n"
               "level that it does not reach.\n"
               "'plan' says what to meter for a level, and writes such a file to fill in:\n"
               "  green500 plan --level 2 --nodes n[001-400] --node-power 700 --output hpl.json\n",
    .example = "green500 hpl.json --output submission",
    .options = green500_options,
    .args_size = sizeof(struct green500_args),
    .min_operands = 1,
    .max_operands = 1,
    .workspace = true,
    .run = green500_main,
};
