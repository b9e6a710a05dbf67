#include "job/allocation.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/env.h"
#include "base/file.h"
#include "base/hostlist.h"

/* One allocation serves benchmarks of different shapes, so it asks for one task on each node, and
 * each run rewrites the variables that srun and the MPI launchers take their defaults from. */
static void slurm_shape_tasks(const struct job *job, const struct benchmark *benchmark,
                              struct strlist *env)
{
    AUTO(drop_memory) char *each = xformat("%" PRId64, benchmark->tasks);
    AUTO(drop_memory) char *total =
        xformat("%" PRId64, benchmark->tasks * (int64_t)job->nodes.count);
    AUTO(drop_memory) char *layout = xformat("%s(x%zu)", each, job->nodes.count);
    env_set(env, "SLURM_NTASKS", total);
    env_set(env, "SLURM_NPROCS", total);
    env_set(env, "SLURM_NTASKS_PER_NODE", each);
    env_set(env, "SLURM_TASKS_PER_NODE", job->nodes.count > 1 ? layout : each);
    if (benchmark->cpus_per_task) {
        /* srun reads the first of these up to Slurm 21.08, and the second from 22.05. */
        AUTO(drop_memory) char *cpus = xformat("%" PRId64, benchmark->cpus_per_task);
        env_set(env, "SLURM_CPUS_PER_TASK", cpus);
        env_set(env, "SRUN_CPUS_PER_TASK", cpus);
    }
    /* Else the steps of runs that go on at once would queue behind each other. */
    if (benchmark->per == PER_GPU || benchmark->pacing.at_once)
        env_set(env, "SLURM_OVERLAP", "1");
}

/* srun shows a task all the job's GPUs again, so every run would load the first. A task prolog has
 * the last word on the environment. */
static int slurm_pin_variables(const char *folder, const struct strlist *variables,
                               struct strlist *env, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(folder, "task-prolog.sh");
    AUTO(drop_text) struct text script = {0};
    text_add(&script, "#!/bin/sh\n");
    for (size_t i = 0; i < variables->count; i++) {
        text_add(&script, "echo export ");
        text_add_shell_word(&script, variables->items[i]);
        text_add(&script, "\n");
    }
    if (file_commit(path, script.data, script.length, err) < 0)
        return -1;
    env_set(env, "SLURM_TASK_PROLOG", path);
    return chmod(path, 0755) < 0 ? error_from_errno(err, errno, "cannot make '%s' executable", path)
                                 : 0;
}

static void slurm_remote_prefix(const struct strlist *nodes, struct strlist *argv)
{
    AUTO(drop_memory) char *list = hostlist_compress(nodes);
    AUTO(drop_memory) char *words = xformat(
        "srun --overlap --nodes=%zu --ntasks=%zu --mem=0 --mpi=none --cpu-bind=none --quiet "
        "--export=ALL --job-name=rackdyno%s --nodelist=%s",
        nodes->count, nodes->count,
        nodes->count > 1 ? " --ntasks-per-node=1 --kill-on-bad-exit=0 --wait=0" : "", list);
    strlist_split(argv, words, " ");
}

static const struct allocation_ops allocations[] = {
    {.scheduler = "local"},
    {"slurm", "SLURM_JOB_ID", slurm_shape_tasks, slurm_pin_variables, slurm_remote_prefix},
};

const struct allocation_ops *allocation_find(const struct job *job, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(allocations); i++)
        if (str_equal(allocations[i].scheduler, job->context->scheduler))
            return &allocations[i];
    error_set(err, ERR_INPUT, "this rackdyno-node does not know the scheduler '%s'",
              job->context->scheduler);
    return NULL;
}
