#include "cli/commands.h"

int main(int argc, char **argv)
{
    static const struct command *const commands[] = {
        &measure_command,
        &probe_command,
        &extract_command,
        &state_command,
        &node_doctor_command,
        &job_command,
        &pack_command,
        &knob_command,
        &govern_command,
        &health_command,
        &manual_command,
        &completion_command,
        NULL,
    };
    return cli_main("rackdyno-node", commands, argc, argv);
}
