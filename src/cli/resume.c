#include "campaign/catalog.h"
#include "campaign/retry.h"
#include "campaign/saved_plan.h"
#include "campaign/shortfall.h"
#include "cli/commands.h"
#include "cli/export_text.h"
#include "cli/findings_view.h"
#include "cli/follow.h"
#include "store/simulated.h"

struct resume_args {
    const char *fail_on, *junit;
    bool list, detach;
};

static const struct option_spec resume_options[] = {
    {.name = "detach",
     .help = "Submit the jobs that still wait, and return",
     OPT_FLAG(struct resume_args, detach)},
    FAIL_ON_OPTION(struct resume_args),
    JUNIT_OPTION(struct resume_args),
    {.name = "list",
     .help = "Show every run, also when there are many",
     OPT_FLAG(struct resume_args, list)},
    {0},
};

/* With no word: the newest that nobody follows, else the newest of all. */
static int choose(const struct invocation *call, const struct workspace *workspace, char **id,
                  struct error *err)
{
    AUTO(drop_strlist) struct strlist open = {0};
    const char *word = call->operands.count ? call->operands.items[0] : "last";
    if (!call->operands.count && catalog_list_open(workspace, &open, err) < 0)
        return -1;
    for (size_t i = 0; i < open.count; i++) {
        AUTO(drop_memory) char *folder = path_join(workspace->campaigns_folder, open.items[i]);
        if (catalog_state(workspace, open.items[i]) == CAMPAIGN_UNATTENDED &&
            (campaign_is_sweep(open.items[i]) || saved_plan_exists(folder)))
            word = open.items[i];
    }
    return catalog_find(workspace, word, id, err);
}

static int resume_sweep(const struct invocation *call, const char *id, struct error *err)
{
    const struct resume_args *args = call->args;
    AUTO(drop_options) struct options options =
        options_new(sweep_command.options, sweep_command.args_size);
    AUTO(drop_strlist) struct strlist operands = {0};
    if (args->detach || args->fail_on || args->list || args->junit)
        return error_set(err, ERR_INPUT,
                         "%s is a sweep, which takes no --detach, --fail-on, --junit or --list",
                         id);
    if (options_set(&options, options_find(&options, "resume"), "true", err) < 0)
        return -1;
    strlist_add(&operands, id);
    struct invocation sweep = *call;
    sweep.args = options.values;
    sweep.operands = operands;
    return sweep_command.run(&sweep, err);
}

static int refuse_old(const struct workspace *workspace, const char *id, struct error *err)
{
    AUTO(drop_json) json_t *description = NULL;
    if (campaign_read_description(workspace, id, &description, err) < 0)
        return -1;
    error_set(err, ERR_INPUT,
              "campaign %s was begun by an earlier release, which kept too little to resume it",
              id);
    if (campaign_is_over(catalog_state(workspace, id)))
        return error_hint(err, "it is over; 'rackdyno query' has its runs");
    return error_hint(err,
                      "'rackdyno query' has the runs that it made, and 'rackdyno cancel %s' closes "
                      "it; then check the nodes again",
                      id);
}

static int show_again(struct campaign *campaign, const json_t *ending,
                      const struct verdict_form *form, struct error *err)
{
    AUTO(drop_runs) struct runs runs = {0};
    campaign->cancelled = json_is_true(json_object_get(ending, "cancelled"));
    campaign->incomplete = json_is_false(json_object_get(ending, "complete"));
    cli_print(stderr, "note: campaign %s %s, so nothing runs\n", campaign->id,
              campaign->cancelled ? "was cancelled" : "has finished");
    if (shortfall_load_runs(campaign->workspace, campaign->id, &runs, err) < 0 ||
        retry_merge(campaign->workspace, &campaign->retry_of, &runs, err) < 0)
        return -1;
    return conclude_again(campaign, &runs, form);
}

static int resume(const struct invocation *call, struct plan *plan, struct workspace *workspace,
                  struct campaign *campaign, struct error *err)
{
    const struct resume_args *args = call->args;
    AUTO(drop_memory) char *id = NULL;
    struct verdict_form form = {.format = call->format, .list_all = args->list};
    struct fail_on fail_on;
    if (fail_on_read(args->fail_on, &fail_on, err) < 0 ||
        workspace_locate(call->workspace, call->db_folder, workspace, err) < 0 ||
        simulated_refuse(workspace, err) < 0 || workspace_open(workspace, false, err) < 0 ||
        choose(call, workspace, &id, err) < 0)
        return -1;
    if (campaign_is_sweep(id))
        return resume_sweep(call, id, err);
    AUTO(drop_memory) char *folder = path_join(workspace->campaigns_folder, id);
    if (!saved_plan_exists(folder))
        return refuse_old(workspace, id, err);
    if (follower_take(folder, &campaign->follower, err) < 0)
        return -1;
    if (campaign_load(workspace, id, plan, campaign, err) < 0)
        return error_wrap(err, "cannot resume %s", id);
    if (args->fail_on) {
        free(campaign->fail_on);
        campaign->fail_on = xstrdup(args->fail_on);
    }
    AUTO(drop_json) json_t *ending = catalog_ending(workspace, id);
    if (ending)
        return show_again(campaign, ending, &form, err);
    return args->detach && !cancel_is_requested(folder) ? follow_detach(call, campaign, err)
                                                        : follow_to_end(call, campaign, &form, err);
}

static int resume_main(const struct invocation *call, struct error *err)
{
    const struct resume_args *args = call->args;
    AUTO(drop_plan) struct plan plan = {0};
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_campaign) struct campaign campaign = {0};
    const char *junit = args->junit;
    if (junit_begin(junit, args->detach, err) < 0)
        return -1;
    int status = resume(call, &plan, &workspace, &campaign, err);
    return junit_end(junit, &workspace, campaign.id, status, err);
}

const struct command resume_command = {
    .name = "resume",
    .summary = "Follow a detached or interrupted campaign to its end, and give its verdict",
    .operands = "[CAMPAIGN]",
    .details = "CAMPAIGN is an id, the start of one, or 'last'; by default, the newest that is\n"
               "unfinished. No run is made twice, and the plan's file is not needed.\n"
               "For a campaign that is over, it prints the verdict again.\n",
    .example = "resume 20310405-060708",
    .options = resume_options,
    .args_size = sizeof(struct resume_args),
    .max_operands = 1,
    .csv = true,
    .workspace = true,
    .run = resume_main,
};
