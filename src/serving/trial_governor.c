#include "serving/trial_governor.h"

#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "serving/engine_process.h"

#define PATIENCE_NS (30 * NS_PER_S)

int trial_governor_start(const struct strlist *argv, const char *stem, struct trial_governor *out,
                         struct error *err)
{
    out->log_path = xformat("%s.log", stem);
    out->summary_path = xformat("%s.json", stem);
    AUTO(drop_fd) int log_fd = child_log_open(out->log_path, err);
    AUTO(drop_fd) int summary_fd = log_fd < 0 ? -1 : child_log_open(out->summary_path, err);
    struct spawn spawn = {.argv = argv->items,
                          .stdin_fd = SPAWN_NULL,
                          .stdout_fd = summary_fd,
                          .stderr_fd = log_fd,
                          .own_session = true,
                          .die_with_us = true};
    return summary_fd < 0 ? -1 : process_start(&spawn, &out->pid, err);
}

static int blame(const struct trial_governor *governor, int status, struct error *err)
{
    AUTO(drop_memory) char *how = process_describe(status);
    error_set(err, ERR_SYSTEM, "the governor %s", how);
    return child_log_blame(governor->log_path, err);
}

int trial_governor_check(struct trial_governor *governor, struct error *err)
{
    int status;
    if (!governor->pid || !process_wait(governor->pid, 0, &status))
        return 0;
    governor->pid = 0;
    return blame(governor, status, err);
}

int trial_governor_stop(struct trial_governor *governor, json_t **summary, struct error *err)
{
    int status;
    kill(governor->pid, SIGTERM);
    if (!process_wait(governor->pid, clock_mono_ns() + PATIENCE_NS, &status)) {
        error_set(err, ERR_SYSTEM, "the governor does not end");
        return child_log_blame(governor->log_path, err);
    }
    governor->pid = 0;
    if (status != 0)
        return blame(governor, status, err);
    return json_load_document(governor->summary_path, 4 * MIB, summary, err);
}

void drop_trial_governor(struct trial_governor *governor)
{
    if (governor->pid)
        process_stop(governor->pid, PATIENCE_NS);
    free(governor->log_path);
    free(governor->summary_path);
    *governor = (struct trial_governor){0};
}
