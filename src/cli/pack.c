#include "cli/commands.h"

#include "job/pack_launch.h"

static int pack_main(const struct invocation *call, struct error *err)
{
    int exit_status;
    if (pack_launch(call->operands.items[0], call->operands.items[1], &exit_status, err) == 0)
        return EXIT_FINE;
    if (!exit_status)
        return -1;
    cli_report("error", err);
    return exit_status;
}

const struct command pack_command = {
    .name = "pack",
    .summary = "Start the concurrent jobs of a run that `rackdyno sweep` prepared",
    .operands = "RUN_FOLDER SHELL_CODE",
    .example = "pack rackdyno-data/runs/20310405-060708-9f3a/simulate/n017/1.1.1 ./simulate",
    .min_operands = 2,
    .max_operands = 2,
    .wraps = true,
    .internal = true,
    .run = pack_main,
};
