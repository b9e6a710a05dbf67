#include "cli/commands.h"

#include "job/companion.h"
#include "job/no_space.h"
#include "job/runner.h"
#include "job/sweep_run.h"
#include "job/worker.h"

struct job_args {
    int64_t run, repeat, attempt;
    const char *sweep_run;
    bool companion;
};

static const struct option_spec job_options[] = {
    {.name = "run",
     .value_name = "N",
     .min = "1",
     .help = "Carry out only this run of the job",
     OPT_INTEGER(struct job_args, run)},
    {.name = "repeat",
     .value_name = "N",
     .min = "1",
     .max = "1000000",
     .help = "Which repeat of that run, if it repeats for a time",
     OPT_INTEGER(struct job_args, repeat)},
    {.name = "sweep-run",
     .value_name = "JSON",
     .help = "Carry out only this run of the job's sweep",
     OPT_TEXT(struct job_args, sweep_run)},
    {.name = "attempt",
     .value_name = "N",
     .fallback = "1",
     .min = "1",
     .max = "1000000",
     .help = "Which attempt at that run",
     OPT_INTEGER(struct job_args, attempt)},
    {.name = "companion",
     .help = "Only read this node's meters for that run",
     OPT_FLAG(struct job_args, companion)},
    {0},
};

static int work_on_sweep(const struct job *job, const struct job_args *args, struct error *err)
{
    AUTO(drop_json) json_t *json = json_loads(args->sweep_run, 0, NULL);
    struct job_run run;
    if (sweep_run_read(job, json, &run, err) < 0)
        return -1;
    AUTO(drop_attempt) struct attempt attempt = attempt_new(job, run, (int)args->attempt);
    return worker_run(&attempt, 0, err);
}

static int carry_out(const struct job *job, const struct job_args *args, struct error *err)
{
    if (args->sweep_run)
        return work_on_sweep(job, args, err);
    if (!args->run)
        return runner_run(job, err);
    AUTO(drop_job_runs) struct job_runs runs = job_planned_runs(job);
    size_t index = (size_t)args->run - 1;
    if (index >= runs.count)
        return error_set(err, ERR_INPUT, "the job has only %zu runs", runs.count);
    if (args->repeat)
        runs.items[index].repeat = (int)args->repeat;
    AUTO(drop_attempt) struct attempt attempt =
        attempt_new(job, runs.items[index], (int)args->attempt);
    return args->companion ? companion_serve(&attempt, err) : worker_run(&attempt, index, err);
}

static int job_main(const struct invocation *call, struct error *err)
{
    AUTO(drop_loaded_job) struct loaded_job loaded = {0};
    if (job_load(call->operands.items[0], &loaded, err) < 0)
        return -1;
    int status = carry_out(&loaded.job, call->args, err);
    if (status < 0)
        no_space_note(&loaded.job, err);
    return status;
}

const struct command job_command = {
    .name = "job",
    .summary = "Carry out a job that `rackdyno check` or `sweep` prepared",
    .operands = "JOB_FOLDER",
    .example = "job rackdyno-data/campaigns/20310405-060708-9f3a/jobs/1",
    .options = job_options,
    .args_size = sizeof(struct job_args),
    .min_operands = 1,
    .max_operands = 1,
    .internal = true,
    .run = job_main,
};
