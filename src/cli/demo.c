#include "demo/demo.h"
#include "cli/commands.h"
#include "store/simulated.h"

static const struct option_spec demo_options[] = {
    {.name = "nodes",
     .value_name = "N",
     .fallback = "32",
     .min = "12",
     .max = "256",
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

static void print_next_steps(const char *folder, const json_t *planted)
{
    AUTO(drop_memory) char *show =
        xformat("show %s", json_get_text(json_array_get(planted, 0), "target"));
    const char *const steps[][2] = {
        {"analyze", "the findings, with their evidence"},
        {show, "all that is known of one part"},
        {"fit last", "the clock at which a GPU does the most work per joule"},
        {"energy", "the racks' energy and carbon"},
        {"serve", "the report live, with /metrics"},
    };
    AUTO(drop_text) struct text dir = {0};
    text_add_shell_word(&dir, folder);
    cli_print(stdout, "Open it in a browser. Then try:\n");
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        cli_print(stdout, "  rackdyno %-14s --dir %s  # %s\n", steps[i][0], text_str(&dir),
                  steps[i][1]);
    cli_print(stdout, "For real figures of this machine, run 'rackdyno check'.\n");
}

static void print_made(const char *folder, const json_t *made)
{
    cli_print(
        stdout,
        "Simulated a cluster of %.0f nodes and %.0f GPUs in %s. Nothing in it was measured.\n"
        "It has %.0f runs from %.0f weekly checks and two clock sweeps, a packing, a week of\n"
        "rack power, a Green500 result and a governor trial.\n\n"
        "These faults are planted, for the analysis to find:\n",
        json_get_number(made, "nodes"), json_get_number(made, "gpus"), folder,
        json_get_number(made, "runs"), json_get_number(made, "weeks"));
    const json_t *planted = json_object_get(made, "planted");
    for (size_t i = 0; i < json_array_size(planted); i++)
        cli_print(stdout, "  %-10s %s\n", json_get_text(json_array_get(planted, i), "target"),
                  json_get_text(json_array_get(planted, i), "fault"));
    cli_print(stdout, "\nReport: %s\n", json_get_text(made, "report"));
    print_next_steps(folder, planted);
}

static int demo_main(const struct invocation *call, struct error *err)
{
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_json) json_t *made = NULL;
    if (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0 ||
        simulated_create(&workspace, err) < 0 || demo_fill(&workspace, call->args, &made, err) < 0)
        return -1;
    if (call->format == FORMAT_JSON)
        cli_print_json(made, stdout);
    else
        print_made(call->workspace, made);
    return EXIT_FINE;
}

const struct command demo_command = {
    .name = "demo",
    .summary = "Fill a workspace with a simulated cluster, to look at",
    .details = "It needs no cluster, GPU or root. Its default workspace is ./rackdyno-demo.\n"
               "It replaces an earlier demo, and refuses a folder that holds anything else.\n",
    .example = "demo --nodes 64 --seed 7",
    .options = demo_options,
    .args_size = sizeof(struct demo_request),
    .workspace = true,
    .run = demo_main,
};
