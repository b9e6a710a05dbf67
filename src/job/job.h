/* A job: the runs that one allocation carries out. The host writes it as job.json in the job's
 * folder, and the node answers through status.json there and through run folders. */
#pragma once

#include "job/benchmark.h"
#include "job/sweep_spec.h"

/* Of a benchmark that repeats for a time. */
enum { JOB_MOST_REPEATS = 10000 };

/* What all the jobs of a campaign share. */
struct job_context {
    const char *campaign, *cluster, *scheduler;
    const char *runs_folder;   /* of the workspace */
    const char *inputs_folder; /* holds a folder for each benchmark that has inputs */
    const char *plan_folder;
    int repeats;
    const struct sweep_spec *sweep; /* NULL in a check */
};

/* Owns `folder`, `nodes`, `parties` and the array of benchmarks, but not what that points to. */
struct job {
    const struct job_context *context;
    size_t number; /* from 1, within the campaign */
    int round;
    char *folder;
    struct strlist nodes; /* sorted */
    unsigned gpu_count;   /* on each node, as the scheduler counts them */
    const struct benchmark **benchmarks;
    size_t benchmark_count;
    json_t *parties; /* NULL, or maps a turn's name to the nodes that are to start it together */
};

void drop_job(struct job *job);

/* One run of a job. */
struct job_run {
    const struct benchmark *benchmark;
    int repeat;      /* from 1 */
    unsigned gpu;    /* for a benchmark that is PER_GPU; in a sweep, its `node_index` */
    json_t *setting; /* NULL outside a sweep */
    bool warmup;     /* it is kept in the job's folder, and is no stored run */
};

/* Starts as {0}. */
struct job_runs {
    struct job_run *items;
    size_t count;
};

/* In the order in which they start. Those that share a turn follow each other, and start together.
 * A benchmark that repeats for a time has its first repeat only. A sweep's job has none: it chooses
 * its runs as it goes. */
struct job_runs job_planned_runs(const struct job *job);
/* Every run that needs a result once the job has ended: those, then the further repeats that its
 * status file tells of. While their time is not up, one more repeat stands for the rest of it. */
struct job_runs job_list_runs(const struct job *job);
/* How many nodes are to start the benchmark together; 0 if that is unknown. */
size_t job_party(const struct job *job, const struct benchmark *benchmark);
void drop_job_runs(struct job_runs *runs);
/* "n1", "n1/gpu2" or "n1+n2+n3". The caller frees it. */
NEVER_NULL char *job_run_target(const struct job *job, struct job_run run);
/* For people: a target of more than four nodes as a host list, else as it is. The caller frees it.
 */
NEVER_NULL char *target_brief(const char *target);
/* For a sweep, the most that it can come to, without the warm-up. */
size_t job_run_count(const struct job *job);
/* The longest that the whole job can take. */
int64_t job_allowance_ns(const struct job *job);

/* Makes the job's folder and commits job.json. */
MUST_CHECK int job_save(const struct job *job, struct error *err);

/* A job with everything that it points to. Starts as {0}, and must not be moved. */
struct loaded_job {
    struct job job;
    struct job_context context;
    struct sweep_spec sweep;
    struct benchmark *benchmarks;
    json_t *json;
};

MUST_CHECK int job_load(const char *folder, struct loaded_job *out, struct error *err);
void drop_loaded_job(struct loaded_job *loaded);

struct job_status {
    size_t runs_done;
    bool done; /* the job will write nothing more */
    /* The rest is zero where it is unknown. */
    size_t runs;
    int64_t left_ns;
    struct error failure; /* what stopped a sweep */
    json_t *stints;       /* saved, but loaded only by stints_load() */
};

MUST_CHECK int job_status_save(const struct job *job, struct job_status status, struct error *err);
/* False if the job has not started, as far as this host can see. */
MUST_CHECK bool job_status_load(const struct job *job, struct job_status *out);
