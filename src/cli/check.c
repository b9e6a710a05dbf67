#include "campaign/act.h"
#include "campaign/starter.h"
#include "cli/check_retry.h"
#include "cli/commands.h"
#include "cli/dry_run.h"
#include "cli/export_text.h"
#include "cli/findings_view.h"
#include "cli/follow.h"
#include "cli/placing.h"
#include "store/simulated.h"

struct check_args {
    struct placing_args placing;
    struct strlist benchmarks;
    const char *fail_on, *retry, *plan_copy, *junit;
    int64_t repeats, max_pairs, max_queued;
    bool no_retest, confirm, all_pairs, dry_run, list, detach, archive;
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
    {.name = "max-queued",
     .value_name = "N",
     .min = "1",
     .max = "1000000",
     .help = "Keep at most this many jobs waiting in the scheduler's queue",
     OPT_INTEGER(struct check_args, max_queued)},
    {.name = "retry",
     .value_name = "CAMPAIGN",
     .help = "Run what failed or was untested in that check, and judge both together",
     OPT_TEXT(struct check_args, retry)},
    {.name = "detach",
     .help = "Submit the jobs and return; 'rackdyno resume' gives the verdict",
     OPT_FLAG(struct check_args, detach)},
    {.name = "archive",
     .help = "Pack the run folders into one archive at the end",
     OPT_FLAG(struct check_args, archive)},
    {.name = "plan-copy",
     .value_name = "FILE",
     .help = "Take the plan from this copy; its name and paths stay those of PLAN",
     OPT_TEXT(struct check_args, plan_copy)},
    FAIL_ON_OPTION(struct check_args),
    JUNIT_OPTION(struct check_args),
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
    if (args->plan_copy && !call->operands.count)
        return error_set(err, ERR_INPUT, "--plan-copy needs the PLAN that it is a copy of");
    if (args->retry && args->placing.sample)
        return error_set(err, ERR_INPUT, "--sample does not go with --retry");
    if (args->plan_copy)
        return plan_load_copy(call->operands.items[0], args->plan_copy, plan, err);
    if (call->operands.count)
        return plan_load(call->operands.items[0], plan, err);
    return args->retry ? 0 : plan_from_json(suite, plan, err);
}

static int apply_options(const struct check_args *args, struct plan *plan, struct error *err)
{
    plan->repeats = args->repeats ? args->repeats : plan->repeats;
    plan->retest = plan->retest && !args->no_retest;
    plan->confirm = plan->confirm || args->confirm;
    plan->all_pairs = plan->all_pairs || args->all_pairs;
    plan->max_pairs = args->max_pairs ? args->max_pairs : plan->max_pairs;
    plan->max_queued = args->max_queued ? args->max_queued : plan->max_queued;
    plan->archive = plan->archive || args->archive;
    if (args->retry)
        plan->sample = (struct sample_size){0};
    return placing_apply(&args->placing, plan, err);
}

/* It writes and submits nothing. */
static int prepare(const struct invocation *call, struct plan *plan, struct workspace *workspace,
                   struct campaign *campaign, struct error *err)
{
    const struct check_args *args = call->args;
    AUTO(drop_strlist) struct strlist benchmarks = {0};
    add_comma_words(&benchmarks, &args->benchmarks);
    campaign->fail_on = xstrdup(args->fail_on);
    if (args->retry && check_retry_open(args->retry, workspace, plan, campaign, err) < 0)
        return error_wrap(err, "--retry");
    if (apply_options(args, plan, err) < 0)
        return -1;
    /* A retry's verdict covers every benchmark, whichever of them run. */
    if (!args->retry && args->benchmarks.count && plan_keep_only(plan, &benchmarks, err) < 0)
        return error_wrap(err, "--benchmark");
    int prepared = plan->entry_count ? campaign_prepare(plan, workspace, campaign, err) : 0;
    for (size_t i = 0; i < plan->fault_count; i++)
        cli_report("error: skipping a benchmark", &plan->faults[i].error);
    if (prepared < 0)
        return -1;
    if (campaign->placement.count == 0 && (!args->retry || !plan->entry_count)) {
        cli_report_each("note", &campaign->roster.notes);
        cli_report_each("note", &campaign->placement.notes);
        return error_set(err, ERR_INPUT, "there is nothing left to run");
    }
    if (args->retry && check_retry_place(campaign, &benchmarks, err) < 0)
        return error_wrap(err, "--retry");
    cli_report_each("note", &campaign->roster.notes);
    cli_report_each("note", &campaign->placement.notes);
    return 0;
}

static int begin(struct plan *plan, struct workspace *workspace, struct campaign *campaign,
                 struct error *err)
{
    AUTO(drop_strlist) struct strlist notes = {0};
    AUTO(drop_memory) char *fail_on = TAKE(campaign->fail_on);
    if (!workspace->id && workspace_open(workspace, true, err) < 0)
        return -1;
    int status = campaign->retry_of.count ? 0 : actions_prepare(plan, campaign, &notes, err);
    cli_report_each("note", &notes);
    campaign->fail_on = TAKE(fail_on);
    return status < 0 ? -1 : campaign_begin(campaign, err);
}

static int check(const struct invocation *call, struct plan *plan, struct workspace *workspace,
                 struct campaign *campaign, struct error *err)
{
    const struct check_args *args = call->args;
    struct verdict_form form = {.format = call->format, .list_all = args->list};
    struct fail_on fail_on;
    if (fail_on_read(args->fail_on, &fail_on, err) < 0 || load_plan(call, plan, err) < 0 ||
        workspace_locate(call->workspace, call->db_folder, workspace, err) < 0 ||
        simulated_refuse(workspace, err) < 0 || prepare(call, plan, workspace, campaign, err) < 0)
        return -1;
    if (args->dry_run) {
        dry_run_print(campaign, call->format);
        return plan->fault_count ? EXIT_BAD_INPUT : EXIT_FINE;
    }
    if (campaign->placement.count == 0) {
        plan->archive = false;
        return check_retry_nothing(campaign, &form, err);
    }
    if (begin(plan, workspace, campaign, err) < 0)
        return -1;
    return args->detach ? follow_detach(call, campaign, err)
                        : follow_to_end(call, campaign, &form, err);
}

static int check_main(const struct invocation *call, struct error *err)
{
    const struct check_args *args = call->args;
    AUTO(drop_plan) struct plan plan = {0};
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_campaign) struct campaign campaign = {0};
    const char *junit = args->dry_run ? NULL : args->junit;
    if (junit_begin(junit, args->detach, err) < 0)
        return -1;
    int status = check(call, &plan, &workspace, &campaign, err);
    return junit_end(junit, &workspace, campaign.id, status, err);
}

const struct command check_command = {
    .name = "check",
    .summary = "Benchmark every node, pair and GPU, and name those that fall behind",
    .operands = "[PLAN]",
    .details =
        "With no PLAN, it runs the built-in suite on this machine. NAMES are separated by commas.\n"
        "Ctrl-C leaves Slurm's jobs queued, and says how to resume or cancel them. On this\n"
        "machine, it stops the job and judges the runs that have finished.\n",
    .example = "check plan.json --partition gpu --exclude 'n[017,023]'",
    .options = check_options,
    .args_size = sizeof(struct check_args),
    .max_operands = 1,
    .csv = true,
    .workspace = true,
    .run = check_main,
};
