#include "campaign/catalog.h"
#include "campaign/overview.h"
#include "campaign/saved_plan.h"
#include "campaign/withdraw.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/status_view.h"
#include "cli/store_record.h"

/* Long enough for the name of a follower that died on another host to go stale. */
#define FOLLOWER_PATIENCE_NS (4 * NS_PER_MIN)

/* It never guesses among several. */
static int choose(const struct invocation *call, const struct workspace *workspace, char **id,
                  struct error *err)
{
    AUTO(drop_strlist) struct strlist open = {0};
    if (call->operands.count)
        return catalog_find(workspace, call->operands.items[0], id, err);
    if (catalog_list_open(workspace, &open, err) < 0)
        return -1;
    if (open.count == 1)
        return catalog_find(workspace, open.items[0], id, err);
    if (open.count == 0)
        return error_set(err, ERR_INPUT, "no campaign in %s is unfinished", workspace->root);
    error_set(err, ERR_INPUT, "%zu campaigns are unfinished", open.count);
    return error_hint(err, "name one; 'rackdyno status' lists them");
}

/* A follower does the cancelling itself, once it sees the request. */
static int take_over(const char *folder, struct follower *follower, struct error *err)
{
    int64_t deadline_ns = clock_mono_ns() + FOLLOWER_PATIENCE_NS;
    for (bool told = false; follower_take(folder, follower, err) < 0; told = true) {
        if (err->kind != ERR_UNAVAILABLE)
            return -1;
        if (clock_mono_ns() > deadline_ns)
            return error_hint(err, "the request stands; stop that process, and cancel again");
        if (!told)
            cli_print(stderr, "note: %s; waiting for it to cancel\n", err->message);
        clock_sleep_ns(NS_PER_S / 5);
    }
    return 0;
}

static int cancel_by_journal(const struct workspace *workspace, char *id, char *folder,
                             struct error *err)
{
    struct campaign stored = {
        .workspace = workspace, .id = id, .folder = folder, .incomplete = true, .cancelled = true};
    if (withdraw_jobs(workspace, id, err) < 0)
        return -1;
    return store_record(&stored, !campaign_is_sweep(id)) ? EXIT_FINE : EXIT_UNFINISHED;
}

static int cancel(const struct workspace *workspace, char *id, struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(workspace->campaigns_folder, id);
    AUTO(drop_follower) struct follower follower = {0};
    AUTO(drop_plan) struct plan plan = {0};
    AUTO(drop_campaign) struct campaign campaign = {0};
    if (cancel_request(folder, err) < 0 || take_over(folder, &follower, err) < 0)
        return -1;
    AUTO(drop_json) json_t *ending = catalog_ending(workspace, id);
    if (ending)
        return EXIT_FINE;
    if (!saved_plan_exists(folder))
        return cancel_by_journal(workspace, id, folder, err);
    if (campaign_load(workspace, id, &plan, &campaign, err) == 0)
        return follow_cancel(&campaign, &(struct verdict_form){.silent = true}, err);
    if (err->kind == ERR_NEWER)
        return -1;
    cli_report("warning: the campaign gets no verdict", err);
    return cancel_by_journal(workspace, id, folder, err);
}

static int cancel_main(const struct invocation *call, struct error *err)
{
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_memory) char *id = NULL;
    if (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0 ||
        workspace_open(&workspace, false, err) < 0 || choose(call, &workspace, &id, err) < 0)
        return -1;
    bool over = campaign_is_over(catalog_state(&workspace, id));
    int status = over ? EXIT_FINE : cancel(&workspace, id, err);
    if (status < 0)
        return error_wrap(err, "cannot cancel %s", id);
    if (over)
        cli_print(stderr, "note: campaign %s was already over\n", id);
    AUTO(drop_json) json_t *overview = overview_make(&workspace, id, NULL);
    if (call->format == FORMAT_JSON)
        status_print_one_json(overview);
    else
        status_print_brief(call, &workspace, overview, stdout);
    return status;
}

const struct command cancel_command = {
    .name = "cancel",
    .summary = "Stop a check or a sweep, and keep the runs that have finished",
    .operands = "[CAMPAIGN]",
    .details = "CAMPAIGN is an id, the start of one, or 'last'. It may be left out if only one\n"
               "is unfinished. A process that follows it, on any host, ends too.\n",
    .example = "cancel 20310405-060708",
    .max_operands = 1,
    .workspace = true,
    .run = cancel_main,
};
