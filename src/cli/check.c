#include "base/interrupt.h"
#include "campaign/starter.h"
#include "cli/commands.h"
#include "cli/dry_run.h"
#include "cli/findings_view.h"
#include "cli/placing.h"
#include "cli/progress.h"
#include "cli/store_record.h"
#include "cli/verdict_view.h"
#include "diagnosis/evidence.h"
#include "diagnosis/saved_verdict.h"

struct check_args {
    struct placing_args placing;
    struct strlist benchmarks;
    const char *fail_on;
    int64_t repeats, max_pairs;
    bool no_retest, confirm, all_pairs, dry_run, list;
};

static const struct option_spec check_options[] = {
    PLACING_OPTIONS(struct check_args),
    {.name = "benchmark",
     .value_name = "NAMES",
     .help = "Only these benchmarks of the plan",
     OPT_LIST(struct check_args, benchmarks)},
    {.name = "repeat",
     .value_name = "N",
     .min = "1",
     .max = "1000",
     .help = "Run everything this many times",
     OPT_INTEGER(struct check_args, repeats)},
    {.name = "confirm",
     .help = "Run suspect nodes and GPUs once more, and keep only the findings that recur",
     OPT_FLAG(struct check_args, confirm)},
    {.name = "no-retest",
     .help = "Do not test the nodes of suspect pairs again with healthy partners",
     OPT_FLAG(struct check_args, no_retest)},
    {.name = "all-pairs",
     .help = "Pair each node with every other of its partition",
     OPT_FLAG(struct check_args, all_pairs)},
    {.name = "max-pairs",
     .value_name = "N",
     .min = "1",
     .max = "1000000",
     .help = "Let --all-pairs come to this many jobs (default: 500)",
     OPT_INTEGER(struct check_args, max_pairs)},
    FAIL_ON_OPTION(struct check_args),
    {.name = "list",
     .help = "Show every run, also when there are many",
     OPT_FLAG(struct check_args, list)},
    {.name = "dry-run",
     .help = "Show the jobs and their node-hours, and submit nothing",
     OPT_FLAG(struct check_args, dry_run)},
    {0},
};

static int load_plan(const struct invocation *call, struct plan *plan, struct error *err)
{
    const struct check_args *args = call->args;
    AUTO(drop_json) json_t *suite = starter_suite();
    if ((call->operands.count ? plan_load(call->operands.items[0], plan, err)
                              : plan_from_json(suite, plan, err)) < 0)
        return -1;
    plan->repeats = args->repeats ? args->repeats : plan->repeats;
    plan->retest = plan->retest && !args->no_retest;
    plan->confirm = plan->confirm || args->confirm;
    plan->all_pairs = plan->all_pairs || args->all_pairs;
    plan->max_pairs = args->max_pairs ? args->max_pairs : plan->max_pairs;
    AUTO(drop_strlist) struct strlist benchmarks = {0};
    add_comma_words(&benchmarks, &args->benchmarks);
    if (placing_apply(&args->placing, plan, err) < 0)
        return -1;
    return args->benchmarks.count && plan_keep_only(plan, &benchmarks, err) < 0
               ? error_wrap(err, "--benchmark")
               : 0;
}

/* `told` holds the notes that earlier rounds have printed. */
static bool place_retests(struct campaign *campaign, const struct runs *runs, struct strlist *told)
{
    AUTO(drop_verdict) struct verdict verdict = verdict_make(runs, campaign->plan);
    AUTO(drop_strlist) struct strlist notes = {0};
    bool placed = campaign_next_round(campaign, &verdict, &notes);
    for (size_t i = 0; i < notes.count; i++) {
        if (!strlist_has(told, notes.items[i]))
            cli_print(stderr, "note: %s\n", notes.items[i]);
        strlist_add(told, notes.items[i]);
    }
    size_t jobs = campaign->placement.count - campaign->round_start;
    if (placed)
        cli_print(stderr, "note: round %d tests suspects again, in %zu job%s\n",
                  campaign->placement.jobs[campaign->round_start].job.round, jobs, plural(jobs));
    return placed;
}

static int run_rounds(struct campaign *campaign, struct runs *runs, size_t *missing, bool *complete,
                      struct error *err)
{
    AUTO(drop_strlist) struct strlist told = {0};
    interrupt_watch();
    do {
        struct progress_display display;
        struct observer observer = progress_begin(&display);
        bool whole = false;
        int tracked = tracker_run(campaign, &observer, &whole, err);
        progress_clear(&display);
        drop_runs(runs);
        if (tracked < 0 || campaign_collect(campaign, runs, missing, err) < 0)
            return -1;
        *complete = *complete && whole;
    } while (!interrupt_signal() && !*missing && place_retests(campaign, runs, &told));
    return 0;
}

static int run_campaign(const struct invocation *call, struct campaign *campaign,
                        const struct fail_on *fail_on, struct error *err)
{
    AUTO(drop_runs) struct runs runs = {0};
    size_t missing = 0;
    bool complete = true;
    if (run_rounds(campaign, &runs, &missing, &complete, err) < 0)
        return -1;
    cli_report_each("error: left out", &runs.damaged);
    if (missing)
        cli_print(stderr,
                  "error: the results of %zu run%s cannot be seen from this host; 'rackdyno query' "
                  "takes them in when they can\n",
                  missing, plural(missing));
    wall_await_readings(campaign->workspace, &runs);
    complete = store_record(campaign, !missing) && complete && !missing && runs.damaged.count == 0;

    AUTO(drop_verdict) struct verdict verdict = verdict_make(&runs, campaign->plan);
    evidence_add(campaign->workspace, &verdict.findings);
    struct error unsaved;
    if (saved_verdict_write(campaign->workspace, campaign->id, &runs, &verdict, &unsaved) < 0) {
        cli_report("error", &unsaved);
        complete = false;
    }
    acks_apply(campaign->workspace, &verdict.findings, &verdict.acknowledged);
    AUTO(drop_wall_powers) struct wall_powers walls = wall_join(campaign->workspace, &runs);
    struct verdict_view view = {campaign, &runs, &verdict, &walls,
                                ((const struct check_args *)call->args)->list};
    if (call->format == FORMAT_JSON)
        verdict_print_json(&view);
    else if (call->format == FORMAT_CSV)
        verdict_print_csv(&view);
    else
        verdict_print_text(&view);
    return !complete                                     ? EXIT_UNFINISHED
           : campaign->plan->fault_count                 ? EXIT_BAD_INPUT
           : fail_on_applies(fail_on, &verdict.findings) ? EXIT_FINDING
                                                         : EXIT_FINE;
}

static int check_main(const struct invocation *call, struct error *err)
{
    const struct check_args *args = call->args;
    AUTO(drop_plan) struct plan plan = {0};
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_campaign) struct campaign campaign = {0};
    struct fail_on fail_on;
    if (fail_on_read(args->fail_on, &fail_on, err) < 0 || load_plan(call, &plan, err) < 0 ||
        workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0)
        return -1;
    int prepared = plan.entry_count ? campaign_prepare(&plan, &workspace, &campaign, err) : 0;
    for (size_t i = 0; i < plan.fault_count; i++)
        cli_report("error: skipping a benchmark", &plan.faults[i].error);
    if (prepared < 0)
        return -1;
    cli_report_each("note", &campaign.roster.notes);
    cli_report_each("note", &campaign.placement.notes);
    if (campaign.placement.count == 0)
        return error_set(err, ERR_INPUT, "there is nothing left to run");
    if (args->dry_run) {
        dry_run_print(&campaign, call->format);
        return plan.fault_count ? EXIT_BAD_INPUT : EXIT_FINE;
    }
    if (workspace_open(&workspace, true, err) < 0 || campaign_begin(&campaign, err) < 0)
        return -1;
    return run_campaign(call, &campaign, &fail_on, err);
}

const struct command check_command = {
    .name = "check",
    .summary = "Benchmark every node, pair and GPU, and name those that fall behind",
    .operands = "[PLAN]",
    .details =
        "With no PLAN, it runs the built-in suite on this machine. NAMES are separated by commas.\n"
        "Ctrl-C cancels the jobs and judges the runs that have finished.\n",
    .example = "check plan.json --partition gpu --exclude 'n[017,023]'",
    .options = check_options,
    .args_size = sizeof(struct check_args),
    .max_operands = 1,
    .csv = true,
    .workspace = true,
    .run = check_main,
};
