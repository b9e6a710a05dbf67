/* Every command. Each is defined in the file of its name. */
#pragma once

#include "cli/command.h"

extern const struct command ack_command;
extern const struct command analyze_command;
extern const struct command check_command;
extern const struct command doctor_command;
extern const struct command extract_command;
extern const struct command import_command;
extern const struct command init_command;
extern const struct command job_command;
extern const struct command measure_command;
extern const struct command node_doctor_command;
extern const struct command probe_command;
extern const struct command query_command;
extern const struct command rebuild_command;
extern const struct command show_command;
extern const struct command state_command;
extern const struct command pack_command;
extern const struct command fit_command;
extern const struct command sweep_command;
extern const struct command knob_command;
extern const struct command carbon_command;
extern const struct command project_command;
extern const struct command energy_command;
extern const struct command green500_command;
extern const struct command record_command;
extern const struct command govern_simulate_command;
extern const struct command govern_command;
extern const struct command load_command;
extern const struct command govern_trial_command;
extern const struct command govern_characterise_command;
extern const struct command health_command;
extern const struct command export_command;
extern const struct command archive_command;
extern const struct command daemon_command;
extern const struct command status_command;
extern const struct command resume_command;
extern const struct command cancel_command;
extern const struct command actions_command;
extern const struct command undrain_command;
extern const struct command manual_command;
extern const struct command completion_command;
extern const struct command demo_command;
extern const struct command report_command;
extern const struct command serve_command;
