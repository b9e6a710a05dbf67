#include "job/batch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "base/file.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "job/no_space.h"
#include "job/pack.h"
#include "job/worker.h"

/* Time for a worker to end its benchmark in good order. */
#define WORKER_GRACE_NS (8 * NS_PER_S)
/* One GPU's set-up may hang, so the others wait only this long for it. */
#define STRAGGLER_LIMIT_NS (30 * NS_PER_S)

void batch_add(struct batch *batch, struct attempt attempt, size_t run_index)
{
    *APPEND(batch->items, batch->count) = (struct launch){attempt, run_index, 0};
}

void drop_batch(struct batch *batch)
{
    process_stop_children_but(batch->spared, WORKER_GRACE_NS);
    for (size_t i = 0; i < batch->count; i++)
        drop_attempt(&batch->items[i].attempt);
    free(batch->items);
    *batch = (struct batch){0};
}

static int launch_run(struct launch *launch, int go_fd, int ready_fd, struct error *err)
{
    AUTO(drop_strlist) struct strlist argv = {0};
    worker_command(&launch->attempt, launch->run_index, &argv);
    struct spawn spawn = {
        .argv = argv.items, .stdin_fd = go_fd, .control_fd = ready_fd, .die_with_us = true};
    return folder_make(launch->attempt.folder, err) < 0 ? -1
                                                        : process_start(&spawn, &launch->pid, err);
}

static int await_run(struct launch *launch, int64_t deadline_mono_ns, struct error *err)
{
    int status = 0;
    bool ended = false;
    while (!ended && !interrupt_signal() && clock_mono_ns() < deadline_mono_ns)
        ended = process_wait(launch->pid, clock_mono_ns() + NS_PER_S / 10, &status);
    launch->pid = ended ? 0 : launch->pid;
    if (attempt_has_result(&launch->attempt))
        return 0;
    /* If the job is being ended, our own signal is on its way. */
    if (!interrupt_signal())
        clock_sleep_ns(NS_PER_S);
    if (interrupt_signal())
        return 0;
    /* That is not the node's fault, even if there is room again by now to say so. */
    if (no_space_noted(launch->attempt.job))
        return error_set(err, ERR_SYSTEM, "run %s found the workspace's disk or quota full",
                         launch->attempt.id);
    AUTO(drop_memory) char *end = process_describe(status);
    AUTO(drop_memory) char *reason =
        ended ? xformat("rackdyno-node %s without a result: see %s/job.log", end,
                        launch->attempt.job->folder)
              : xformat(
                    "the run was stuck past its time_limit, perhaps in a driver or a file system");
    AUTO(drop_json) json_t *result = result_new(&launch->attempt);
    result_set_status(result, ended ? RUN_FAILED : RUN_TIMEOUT, reason);
    result_add_output_tail(result, &launch->attempt);
    return result_commit_unless_present(&launch->attempt, result, err);
}

/* Short of the allowance, so that we give up on a run before the scheduler does on the job. */
static int64_t patience_ns(const struct launch *launch)
{
    const struct job_run *run = &launch->attempt.run;
    return benchmark_allowance_ns(run->benchmark) + pack_delay_ns(run->setting) -
           2 * WORKER_GRACE_NS;
}

/* See WORKER_BARRIER_FD. */
static void await_set_ups(int ready_fd, int64_t deadline_mono_ns)
{
    while (!interrupt_signal() && clock_mono_ns() < deadline_mono_ns) {
        struct pollfd watch = {.fd = ready_fd, .events = POLLIN};
        char byte;
        if (poll(&watch, 1, 100) <= 0)
            continue;
        if (read(ready_fd, &byte, 1) != 1)
            return;
        if (clock_mono_ns() + STRAGGLER_LIMIT_NS < deadline_mono_ns)
            deadline_mono_ns = clock_mono_ns() + STRAGGLER_LIMIT_NS;
    }
}

static int make_pipe(int *reading_fd, int *writing_fd, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(err, errno, "cannot make a pipe");
    *reading_fd = ends[0];
    *writing_fd = ends[1];
    return 0;
}

static int launch_and_await(struct batch *batch, struct error *err)
{
    AUTO(drop_fd) int ready_fd = -1;
    AUTO(drop_fd) int their_ready_fd = -1;
    AUTO(drop_fd) int go_fd = -1;
    AUTO(drop_fd) int their_go_fd = -1;
    if (make_pipe(&ready_fd, &their_ready_fd, err) < 0 || make_pipe(&their_go_fd, &go_fd, err) < 0)
        return -1;
    int64_t start_ns = clock_mono_ns();
    for (size_t i = 0; i < batch->count; i++)
        if (launch_run(&batch->items[i], their_go_fd, their_ready_fd, err) < 0)
            return -1;
    drop_fd(&their_ready_fd);
    await_set_ups(ready_fd, start_ns + patience_ns(batch->items));
    int64_t pause_start_ns = clock_mono_ns();
    if (batch->gate && !interrupt_signal() && batch->gate(batch->context, err) < 0)
        return -1;
    start_ns += clock_mono_ns() - pause_start_ns;
    if (interrupt_signal())
        return 0;
    drop_fd(&go_fd);
    for (size_t i = 0; i < batch->count; i++)
        if (await_run(&batch->items[i], start_ns + patience_ns(&batch->items[i]), err) < 0)
            return -1;
    return 0;
}

int batch_run(struct batch *batch, struct error *err)
{
    int status = batch->count && !interrupt_signal() ? launch_and_await(batch, err) : 0;
    if (status == 0 && interrupt_signal())
        status = error_set(err, ERR_SYSTEM, "the job was stopped by signal %d", interrupt_signal());
    for (size_t i = 0; status < 0 && i < batch->count; i++)
        if (batch->items[i].pid)
            kill(batch->items[i].pid, SIGTERM);
    return status;
}
