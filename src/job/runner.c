#include "job/runner.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "job/result.h"
#include "job/worker.h"

/* Time for a worker to end its benchmark in good order. */
#define WORKER_GRACE_NS (8 * NS_PER_S)

struct launch {
    struct attempt attempt;
    pid_t pid; /* 0 if the run needs no worker */
};

/* The runs that go on at the same time. */
struct batch {
    struct launch *items;
    size_t count;
};

static void drop_batch(struct batch *batch)
{
    process_stop_children(WORKER_GRACE_NS);
    for (size_t i = 0; i < batch->count; i++)
        drop_attempt(&batch->items[i].attempt);
    free(batch->items);
}

static int launch_run(const struct job *job, struct job_run run, size_t index, const int barrier[2],
                      struct launch *out, struct error *err)
{
    out->attempt = attempt_latest(job, run);
    if (attempt_has_result(&out->attempt))
        return 0;
    if (folder_exists(out->attempt.folder)) {
        int number = out->attempt.number + 1;
        drop_attempt(&out->attempt);
        out->attempt = attempt_new(job, run, number);
    }
    AUTO(drop_strlist) struct strlist argv = {0};
    worker_command(&out->attempt, index, &argv);
    struct spawn spawn = {
        .argv = argv.items, .stdin_fd = barrier[0], .control_fd = barrier[1], .die_with_us = true};
    return folder_make(out->attempt.folder, err) < 0 ? -1 : process_start(&spawn, &out->pid, err);
}

static int await_run(const struct launch *launch, int64_t deadline_mono_ns, struct error *err)
{
    int status = 0;
    bool ended = !launch->pid;
    while (!ended && !interrupt_signal() && clock_mono_ns() < deadline_mono_ns)
        ended = process_wait(launch->pid, clock_mono_ns() + NS_PER_S / 10, &status);
    if (attempt_has_result(&launch->attempt))
        return 0;
    /* If the job is being ended, our own signal is on its way. */
    if (!interrupt_signal())
        clock_sleep_ns(NS_PER_S);
    if (interrupt_signal())
        return 0;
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

static int run_batch(const struct job *job, const struct job_runs *runs, size_t first, size_t count,
                     struct error *err)
{
    AUTO(drop_batch) struct batch batch = {0};
    /* Short of the allowance, so that we give up on a run before the scheduler does on the job. */
    int64_t deadline_ns = clock_mono_ns() + benchmark_allowance_ns(runs->items[first].benchmark) -
                          2 * WORKER_GRACE_NS;
    int barrier[2];
    if (pipe2(barrier, O_CLOEXEC) < 0)
        return error_from_errno(err, errno, "cannot make a pipe");
    int launched = 0;
    for (size_t i = first; launched == 0 && i < first + count; i++)
        launched =
            launch_run(job, runs->items[i], i, barrier, APPEND(batch.items, batch.count), err);
    close(barrier[0]);
    close(barrier[1]);
    if (launched < 0)
        return -1;
    for (size_t i = 0; i < batch.count; i++)
        if (await_run(&batch.items[i], deadline_ns, err) < 0)
            return -1;
    return interrupt_signal()
               ? error_set(err, ERR_SYSTEM, "the job was stopped by signal %d", interrupt_signal())
               : 0;
}

int runner_run(const struct job *job, struct error *err)
{
    AUTO(drop_memory) char *here = host_node_name();
    if (!strlist_has(&job->nodes, here))
        return error_set(err, ERR_INPUT, "the job is meant for %s but was started on %s",
                         job->nodes.items[0], here);
    interrupt_watch();
    process_adopt_orphans();
    AUTO(drop_job_runs) struct job_runs runs = job_list_runs(job);
    struct job_status status = {0};
    while (status.runs_done < runs.count) {
        size_t count = runs.items[status.runs_done].benchmark->per == PER_GPU ? job->gpu_count : 1;
        if (job_status_save(job, status, err) < 0 ||
            run_batch(job, &runs, status.runs_done, count, err) < 0)
            return -1;
        status.runs_done += count;
    }
    status.done = true;
    return job_status_save(job, status, err);
}
