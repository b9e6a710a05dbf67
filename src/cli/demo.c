#include "demo/demo.h"
#include "cli/commands.h"
#include "store/simulated.h"

#define DEMO_FOLDER "rackdyno-demo"

static const struct option_spec demo_options[] = {
    {.name = "nodes",
     .value_name = "N",
     .fallback = "32",
     .min = "12",
     .max = "1000",
     .help = "The size of the cluster; a quarter of the nodes have four GPUs",
     OPT_INTEGER(struct demo_request, nodes)},
    {.name = "weeks",
     .value_name = "N",
     .fallback = "20",
     .min = "12",
     .max = "104",
     .help = "How many weekly checks it has had",
     OPT_INTEGER(struct demo_request, weeks)},
    {.name = "seed",
     .value_name = "N",
     .fallback = "1",
     .min = "0",
     .max = "999999999999",
     .help = "The same seed gives the same figures",
     OPT_INTEGER(struct demo_request, seed)},
    {0},
};

static int demo_main(const struct invocation *call, struct error *err)
{
    const char *root = str_equal(call->workspace, "rackdyno-data") ? DEMO_FOLDER : call->workspace;
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_json) json_t *made = NULL;
    if (workspace_locate(root, NULL, &workspace, err) < 0 ||
        simulated_create(&workspace, err) < 0 || demo_fill(&workspace, call->args, &made, err) < 0)
        return -1;
    cli_print_json(made, stdout);
    return EXIT_FINE;
}

const struct command demo_command = {
    .name = "demo",
    .summary = "Fill a workspace with a simulated cluster, to look at",
    .example = "demo",
    .options = demo_options,
    .args_size = sizeof(struct demo_request),
    .workspace = true,
    .run = demo_main,
};
