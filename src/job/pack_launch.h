/* Starting and timing the jobs that pack_prepare() has laid out in a run's folder. */
#pragma once

#include "base/error.h"

#define PACK_FILE "pack.json"
#define PACK_TIMES_FILE "pack-times.json"
/* The shell's options, variables and functions as the set-up left them. */
#define PACK_SHELL_FILE "pack-shell.sh"

/* A job's own folder, or the file `name` in it. `job` counts from 0. The caller frees it. */
NEVER_NULL char *pack_job_path(const char *run_folder, size_t job, const char *name);

/* Runs the shell code `command` once for each job. If all succeed, it writes PACK_TIMES_FILE.
 * Else it ends every child of this process, and fails with the number and the last lines of the
 * job that failed first; `*exit_status` is then that job's, or 0 if the fault was not a job's. */
MUST_CHECK int pack_launch(const char *run_folder, const char *command, int *exit_status,
                           struct error *err);
