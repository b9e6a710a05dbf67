#include "base/hostlist.h"
#include "campaign/drain.h"
#include "cli/commands.h"
#include "job/service.h"

struct undrain_args {
    bool all, dry_run;
};

static const struct option_spec undrain_options[] = {
    {.name = "all",
     .help = "Every node that this workspace's checks have drained",
     OPT_FLAG(struct undrain_args, all)},
    {.name = "dry-run",
     .help = "Say which nodes would be resumed",
     OPT_FLAG(struct undrain_args, dry_run)},
    {0},
};

static bool is_ours(const struct drains *drains, const char *node)
{
    return drains_is(drains, node, DRAIN_HELD) || drains_is(drains, node, DRAIN_ON_TRIAL);
}

static int refuse(const struct drains *drains, const char *node, struct error *err)
{
    const char *reason = service_reason(drains->states, node);
    if (!reason) {
        error_set(err, ERR_INPUT, "%s is not %s", node,
                  json_object_get(drains->states, node) ? "drained" : "one of Slurm's nodes");
        return error_hint(err, "'rackdyno actions' lists the nodes that checks have drained");
    }
    error_set(err, ERR_INPUT, "%s is out of service for a reason that no check here gave: %s", node,
              reason);
    return error_hint(err, "if it is fit, run 'scontrol update nodename=%s state=resume'", node);
}

/* Every name is checked before any node is changed. */
static int choose(const struct drains *drains, bool all, struct strlist *nodes, struct error *err)
{
    const char *node;
    json_t *entry;
    json_object_foreach (drains->nodes, node, entry)
        if (all && is_ours(drains, node))
            strlist_add(nodes, node);
    strlist_sort_unique(nodes);
    for (size_t i = 0; i < nodes->count; i++)
        if (!is_ours(drains, nodes->items[i]))
            return refuse(drains, nodes->items[i], err);
    return 0;
}

static int undrain_main(const struct invocation *call, struct error *err)
{
    const struct undrain_args *args = call->args;
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_drains) struct drains drains = DRAINS_CLOSED;
    AUTO(drop_strlist) struct strlist nodes = {0};
    if (args->all == (call->operands.count > 0)) {
        error_set(err, ERR_INPUT, "undrain takes either nodes or --all");
        return error_hint(err, "'rackdyno actions' lists the nodes that checks have drained");
    }
    for (size_t i = 0; i < call->operands.count; i++)
        if (hostlist_expand(call->operands.items[i], &nodes, err) < 0)
            return -1;
    if (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0 ||
        workspace_open(&workspace, false, err) < 0 ||
        drains_open(&workspace, NULL, &drains, err) < 0 ||
        choose(&drains, args->all, &nodes, err) < 0)
        return -1;
    for (size_t i = 0; !args->dry_run && i < nodes.count; i++)
        if (drains_release(&drains, nodes.items[i], "by 'rackdyno undrain'", err) < 0)
            return -1;
    if (!args->dry_run && drains_await(&nodes, err) < 0)
        cli_report("warning: the nodes are resumed, but may not answer yet", err);

    AUTO(drop_memory) char *names = hostlist_compress(&nodes);
    AUTO(drop_json) json_t *answer = json_document();
    json_put_bool(answer, "dry_run", args->dry_run);
    json_object_set_new(answer, "resumed", json_from_strlist(&nodes));
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else if (nodes.count == 0)
        puts("No node is drained by a check.");
    else if (args->dry_run)
        printf("%s would be resumed.\n", names);
    else
        printf("Resumed %s. The next check drains what is still faulty.\n", names);
    return EXIT_FINE;
}

const struct command undrain_command = {
    .name = "undrain",
    .summary = "Resume nodes that a check has drained",
    .operands = "[NODES]...",
    .details = "It refuses a node that someone else drained, or gave another reason.\n",
    .example = "undrain 'n[017,023]'",
    .options = undrain_options,
    .args_size = sizeof(struct undrain_args),
    .max_operands = HOSTLIST_LIMIT,
    .workspace = true,
    .run = undrain_main,
};
