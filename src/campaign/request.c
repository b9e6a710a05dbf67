/* What the scheduler is given for a job. */
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "campaign/campaign.h"

/* Slurm counts the prolog, and the wait for a file system, against the job's time. */
#define JOB_MARGIN_NS NS_PER_MIN

void campaign_request(const struct campaign *campaign, const struct placed_job *placed,
                      struct request *out)
{
    const struct plan *plan = campaign->plan;
    const struct partition *partition = placed->partition;
    /* The limits of runs are upper bounds, so a job is worth trying in less time than their sum. */
    int64_t limit_ns = job_allowance_ns(&placed->job) + JOB_MARGIN_NS;
    out->clipped = partition && partition->longest_job_ns && limit_ns > partition->longest_job_ns;
    if (out->clipped)
        limit_ns = partition->longest_job_ns;
    snprintf(out->token, sizeof out->token, "rackdyno-%s-%zu", campaign->id, placed->job.number);
    out->submission = (struct submission){
        .folder = placed->job.folder,
        .token = out->token,
        .nodes = &placed->job.nodes,
        .gpu_count = placed->job.gpu_count,
        .time_limit_ns = limit_ns,
        .partition = partition ? partition->name : NULL,
        .reservation = plan->reservation,
        .account = plan->account,
        .qos = plan->qos,
        .extra_args = &plan->sbatch_args,
        .dies_with_us = campaign->sweep != NULL,
    };
}

/* It is written anew for each submission and read at once, so it need not outlast a crash. */
static int write_script(const char *path, const struct text *script, struct error *err)
{
    unlink(path);
    AUTO(drop_fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot create '%s'", path);
    if (fd_write_all(fd, script->data, script->length, err) < 0)
        return error_wrap(err, "'%s'", path);
    /* NFS reports a full disk only here. */
    int status = close(fd);
    fd = -1;
    return status < 0 ? error_from_errno(err, errno, "cannot write '%s'", path) : 0;
}

int campaign_write_job(const struct placed_job *placed, struct error *err)
{
    const char *folder = placed->job.folder;
    AUTO(drop_memory) char *program = path_beside_program("rackdyno-node");
    AUTO(drop_memory) char *path = path_join(folder, JOB_SCRIPT);
    AUTO(drop_text) struct text script = {0};
    /* The first line of code comes before any path: sbatch reads directives only up to there. */
    text_add(&script, "#!/bin/sh\nset -e\ncd ");
    text_add_shell_word(&script, folder);
    text_add(&script, "\nexec >>" JOB_LOG " 2>&1\nexec ");
    text_add_shell_word(&script, program);
    text_add(&script, " job ");
    text_add_shell_word(&script, folder);
    text_add(&script, "\n");
    return job_save(&placed->job, err) < 0 ? -1 : write_script(path, &script, err);
}
