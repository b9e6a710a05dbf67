#include "job/runner.h"

#include "base/file.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "base/quantity.h"
#include "job/batch.h"
#include "job/muster.h"
#include "job/stint.h"
#include "job/sweep_runner.h"

/* A command that fails at once would otherwise fill the disk with its failures. */
enum { MOST_BAD_REPEATS = 5 };

struct runner {
    const struct job *job;
    struct job_runs runs; /* as planned */
    struct job_status status;
    /* The turn: the planned runs that start together. */
    size_t first, count;
    bool started;        /* this process has started it */
    int64_t end_mono_ns; /* of its repeats */
};

static void drop_runner(struct runner *runner)
{
    drop_job_runs(&runner->runs);
    json_decref(runner->status.stints);
}

static struct job_run run_at(const struct runner *runner, size_t place, int repeat)
{
    struct job_run run = runner->runs.items[runner->first + place];
    run.repeat = repeat;
    return run;
}

static struct stint load_stint(const struct runner *runner)
{
    return stint_get(runner->status.stints, runner->runs.items[runner->first]);
}

static int save_stint(struct runner *runner, struct stint stint, struct error *err)
{
    stint_put(runner->status.stints, runner->runs.items[runner->first], stint);
    runner->status.left_ns = stint.done ? 0 : stint.left_ns;
    return job_status_save(runner->job, runner->status, err);
}

/* Holds the turn's first commands back until it is this node's time. Only time under load counts,
 * so a job that is started again has as much left as when it ended, and keeps its place in the
 * ramp.
 */
static int await_start(void *context, struct error *err)
{
    struct runner *runner = context;
    struct job_run run = runner->runs.items[runner->first];
    struct stint stint = load_stint(runner);
    AUTO(drop_muster) struct muster muster = {.start_mono_ns = clock_mono_ns() + stint.delay_ns};
    if (!stint.repeat) {
        if (run.benchmark->pacing.wait_ns && muster_attend(runner->job, run, &muster, err) < 0)
            return -1;
        if (interrupt_signal())
            return 0;
        stint = (struct stint){.repeat = run.repeat,
                               .left_ns = run.benchmark->pacing.repeat_for_ns + muster.ramp_left_ns,
                               .delay_ns = muster.delay_ns,
                               .remark = muster.remark};
    } else if (!run.benchmark->pacing.repeat_for_ns) {
        stint.remark = "its job was started again, so it ran after the common start";
    }
    stint.stopped = false;
    if (save_stint(runner, stint, err) < 0)
        return -1;
    for (int64_t now_ns; !interrupt_signal() && (now_ns = clock_mono_ns()) < muster.start_mono_ns;)
        clock_sleep_ns(muster.start_mono_ns - now_ns < NS_PER_S ? muster.start_mono_ns - now_ns
                                                                : NS_PER_S);
    runner->started = true;
    runner->end_mono_ns = clock_mono_ns() + stint.left_ns;
    return 0;
}

static bool has_stint(const struct runner *runner)
{
    const struct pacing *pacing = &runner->runs.items[runner->first].benchmark->pacing;
    return pacing->wait_ns || pacing->repeat_for_ns || pacing->at_once;
}

/* Carries out those of the turn's runs that have no result. */
static int run_repeat(struct runner *runner, int repeat, struct error *err)
{
    bool gated = has_stint(runner) && !runner->started;
    AUTO(drop_batch) struct batch batch = {.gate = gated ? await_start : NULL, .context = runner};
    for (size_t i = 0; i < runner->count; i++) {
        struct job_run run = run_at(runner, i, repeat);
        AUTO(drop_attempt) struct attempt latest = attempt_latest(runner->job, run);
        if (!attempt_has_result(&latest))
            batch_add(&batch,
                      attempt_new(runner->job, run, latest.number + folder_exists(latest.folder)),
                      runner->first + i);
    }
    return batch_run(&batch, err);
}

/* Gives a result to the repeat's runs that have none. */
static int file_repeat(const struct runner *runner, int repeat, enum run_status status,
                       const char *reason, struct error *err)
{
    for (size_t i = 0; i < runner->count; i++) {
        AUTO(drop_attempt) struct attempt attempt =
            attempt_latest(runner->job, run_at(runner, i, repeat));
        AUTO(drop_json) json_t *result = result_new(&attempt);
        result_set_status(result, status, reason);
        result_add_output_tail(result, &attempt);
        if (result_commit_unless_present(&attempt, result, err) < 0)
            return -1;
    }
    return 0;
}

/* The best that came of the repeat's runs. */
static enum run_status best_status(const struct runner *runner, int repeat)
{
    enum run_status best = RUN_UNTESTED;
    for (size_t i = 0; best != RUN_OK && i < runner->count; i++) {
        AUTO(drop_attempt) struct attempt attempt =
            attempt_latest(runner->job, run_at(runner, i, repeat));
        AUTO(drop_json) json_t *result = attempt_load_result(&attempt);
        const char *status = json_get_text(result, "status");
        if (!str_equal(status, run_status_names[RUN_UNTESTED]))
            best = str_equal(status, run_status_names[RUN_OK]) ? RUN_OK : RUN_FAILED;
    }
    return best;
}

static int note_stop(struct runner *runner, const struct error *cause)
{
    struct stint stint = load_stint(runner);
    struct error err;
    stint.stopped = true;
    if (stint.repeat && save_stint(runner, stint, &err) < 0)
        fprintf(stderr, "warning: after '%s': %s\n", cause->message, err.message);
    return -1;
}

static bool has_all_results(const struct runner *runner, int repeat)
{
    for (size_t i = 0; i < runner->count; i++) {
        AUTO(drop_attempt) struct attempt attempt =
            attempt_latest(runner->job, run_at(runner, i, repeat));
        if (!attempt_has_result(&attempt))
            return false;
    }
    return true;
}

/* A node that crashes under load is what a burn-in looks for, and a requeue must not hide it. A
 * crash between two repeats fails the second. */
static int file_crash(struct runner *runner, struct error *err)
{
    struct stint stint = load_stint(runner);
    if (!stint.repeat || stint.done || stint.stopped)
        return 0;
    if (runner->runs.items[runner->first].benchmark->pacing.repeat_for_ns &&
        stint.repeat <= JOB_MOST_REPEATS && has_all_results(runner, stint.repeat)) {
        stint.repeat++;
        if (save_stint(runner, stint, err) < 0)
            return -1;
    }
    return file_repeat(runner, stint.repeat, RUN_FAILED,
                       "the job died in this repeat without being told to stop, as when its node "
                       "crashes; it was started again",
                       err);
}

static int repeat_for_a_time(struct runner *runner, struct error *err)
{
    struct stint stint = load_stint(runner);
    size_t further = stint.repeat ? (size_t)(stint.repeat - 1) * runner->count : 0;
    runner->status.runs += further;
    runner->status.runs_done += further;
    for (int bad = 0; !stint.done;) {
        int repeat = stint.repeat ? stint.repeat : 1;
        if (repeat > JOB_MOST_REPEATS) {
            AUTO(drop_memory) char *reason =
                xformat("%d repeats are the limit, and %s were left: make each run longer",
                        JOB_MOST_REPEATS, format_duration(stint.left_ns).text);
            if (file_repeat(runner, repeat, RUN_UNTESTED, reason, err) < 0)
                return -1;
        } else if (run_repeat(runner, repeat, err) < 0) {
            return note_stop(runner, err);
        }
        stint = load_stint(runner);
        enum run_status best = best_status(runner, repeat);
        bad = best == RUN_OK ? 0 : bad + 1;
        stint.left_ns = runner->started ? runner->end_mono_ns - clock_mono_ns() : stint.left_ns;
        stint.done = stint.left_ns <= 0 || best == RUN_UNTESTED || bad == MOST_BAD_REPEATS;
        stint.repeat = repeat + !stint.done;
        stint.stopped = false;
        runner->status.runs += stint.done ? 0 : runner->count;
        runner->status.runs_done += stint.done ? 0 : runner->count;
        if (save_stint(runner, stint, err) < 0)
            return -1;
    }
    return 0;
}

static int take_turn(struct runner *runner, struct error *err)
{
    struct job_run run = runner->runs.items[runner->first];
    if (file_crash(runner, err) < 0)
        return -1;
    if (run.benchmark->pacing.repeat_for_ns)
        return repeat_for_a_time(runner, err);
    return run_repeat(runner, run.repeat, err) < 0 ? note_stop(runner, err) : 0;
}

static size_t turn_size(const struct job_runs *runs, size_t first)
{
    size_t end = first + 1;
    while (end < runs->count && runs->items[end].repeat == runs->items[first].repeat &&
           benchmarks_share_turn(runs->items[end].benchmark, runs->items[first].benchmark))
        end++;
    return end - first;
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
    AUTO(drop_runner) struct runner runner = {
        .job = job, .runs = job_planned_runs(job), .status.stints = stints_load(job)};
    runner.status.runs = runner.runs.count;
    for (; runner.first < runner.runs.count; runner.first += runner.count) {
        runner.count = turn_size(&runner.runs, runner.first);
        runner.started = false;
        if (job_status_save(job, runner.status, err) < 0 || take_turn(&runner, err) < 0)
            return -1;
        runner.status.runs_done += runner.count;
    }
    runner.status.done = true;
    return job_status_save(job, runner.status, err);
}
