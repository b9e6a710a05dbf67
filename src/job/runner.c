#include "job/runner.h"

#include "base/file.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "job/batch.h"
#include "job/sweep_runner.h"

static int run_batch(const struct job *job, const struct job_runs *runs, size_t first, size_t count,
                     struct error *err)
{
    AUTO(drop_batch) struct batch batch = {0};
    for (size_t i = first; i < first + count; i++) {
        AUTO(drop_attempt) struct attempt latest = attempt_latest(job, runs->items[i]);
        if (!attempt_has_result(&latest))
            batch_add(
                &batch,
                attempt_new(job, runs->items[i], latest.number + folder_exists(latest.folder)), i);
    }
    return batch_run(&batch, err);
}

int runner_run(const struct job *job, struct error *err)
{
    AUTO(drop_memory) char *here = host_node_name();
    if (!strlist_has(&job->nodes, here))
        return error_set(err, ERR_INPUT, "the job is meant for %s but was started on %s",
                         job->nodes.items[0], here);
    interrupt_watch();
    process_adopt_orphans();
    if (job->context->sweep)
        return sweep_runner_run(job, err);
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
