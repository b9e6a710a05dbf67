#include "cli/commands.h"

int main(int argc, char **argv)
{
    static const struct command *const commands[] = {
        &check_command,        &init_command,
        &analyze_command,      &show_command,
        &ack_command,          &import_command,
        &query_command,        &rebuild_command,
        &measure_command,      &probe_command,
        &extract_command,      &state_command,
        &doctor_command,       &fit_command,
        &sweep_command,        &knob_command,
        &carbon_command,       &project_command,
        &energy_command,       &green500_command,
        &record_command,       &govern_simulate_command,
        &govern_command,       &load_command,
        &govern_trial_command, &govern_characterise_command,
        &health_command,       &export_command,
        &archive_command,      &daemon_command,
        &status_command,       &resume_command,
        &cancel_command,       &actions_command,
        &undrain_command,      &manual_command,
        &completion_command,   &demo_command,
        &report_command,       NULL,
    };
    return cli_main("rackdyno", commands, argc, argv);
}
