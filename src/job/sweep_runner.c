#include "job/sweep_runner.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/interrupt.h"
#include "job/batch.h"
#include "job/sweep_control.h"
#include "job/sweep_figures.h"
#include "job/sweep_run.h"

struct sweeper {
    const struct job *job;
    const struct sweep_spec *spec;
    struct sweep_targets targets;
    struct step *next; /* of each target */
    struct sweep_control control;
    struct job_status status;
    int journal_fd;
    int warmups_left;
    size_t turns; /* so far, and how long they took: a turn is the runs that go on together */
    int64_t turns_ns;
};

static void drop_sweeper(struct sweeper *sweeper)
{
    for (size_t i = 0; sweeper->next && i < sweeper->targets.count; i++)
        drop_step(&sweeper->next[i]);
    free(sweeper->next);
    drop_sweep_targets(&sweeper->targets);
    drop_fd(&sweeper->journal_fd);
}

static struct job_run run_of(const struct sweeper *sweeper, size_t target, json_t *setting,
                             int repeat)
{
    const struct benchmark *benchmark = sweeper->job->benchmarks[0];
    const struct gpus *gpus = &sweeper->targets.items[target].gpus;
    return (struct job_run){.benchmark = benchmark,
                            .repeat = repeat,
                            .gpu = benchmark->per == PER_GPU ? gpus->items[0].node_index : 0,
                            .setting = setting};
}

/* Moves the target on to its first run that has no result that counts. */
static int catch_up(struct sweeper *sweeper, size_t index, struct error *err)
{
    struct sweep_target *target = &sweeper->targets.items[index];
    struct step *step = &sweeper->next[index];
    for (;; sweeper->status.runs_done++) {
        drop_step(step);
        *step = course_next(&target->course);
        if (!step->setting)
            return 0;
        AUTO(drop_json) json_t *result = NULL;
        AUTO(drop_attempt) struct attempt attempt = sweep_run_find(
            sweeper->job, run_of(sweeper, index, step->setting, step->repeat), &result);
        const char *uuid = json_get_text(result, "part_uuid");
        if (!result)
            return 0;
        if (uuid && target->gpus.count && !str_equal(uuid, target->gpus.items[0].uuid)) {
            error_set(err, ERR_INPUT, "%s is now %s, but the sweep began on %s", attempt.target,
                      target->gpus.items[0].uuid, uuid);
            return error_hint(err, "start a new sweep");
        }
        struct sweep_figures figures = sweep_figures_of(sweeper->spec, result);
        /* A facility's PUE multiplies every power alike, and so moves no optimum. */
        double overhead_w = figures.node_power ? 0 : fmax(sweeper->spec->overhead_w, 0);
        course_note(&target->course, step, figures.perf, figures.power_w + overhead_w);
    }
}

/* The target that has the most left to do. */
static size_t find_laggard(const struct sweeper *sweeper)
{
    size_t laggard = 0;
    for (size_t i = 1; i < sweeper->targets.count; i++)
        if (sweeper->next[i].left > sweeper->next[laggard].left)
            laggard = i;
    return laggard;
}

static int catch_up_all(struct sweeper *sweeper, struct error *err)
{
    size_t left = 0;
    for (size_t i = 0; i < sweeper->targets.count; i++) {
        if (catch_up(sweeper, i, err) < 0)
            return -1;
        left += sweeper->next[i].left;
    }
    sweeper->status.runs = sweeper->status.runs_done + left;
    return 0;
}

/* The caller frees it. */
static char *name_run(const struct sweeper *sweeper, const struct job_run *run)
{
    AUTO(drop_memory) char *setting = sweep_setting_name(run->setting);
    return run->benchmark != sweeper->job->benchmarks[0] ? xformat("the idle baseline")
           : run->warmup                                 ? xformat("the warm-up")
                         : xformat("%s, repeat %d", setting, run->repeat);
}

static int announce(struct sweeper *sweeper, const struct batch *batch, struct error *err)
{
    size_t turns_left = sweeper->next[find_laggard(sweeper)].left + (size_t)sweeper->warmups_left;
    struct job_status *status = &sweeper->status;
    status->left_ns =
        sweeper->turns ? sweeper->turns_ns / (int64_t)sweeper->turns * (int64_t)turns_left : 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct attempt *attempt = &batch->items[i].attempt;
        AUTO(drop_memory) char *name = name_run(sweeper, &attempt->run);
        AUTO(drop_json) json_t *event = json_document();
        json_put_text(event, "folder", attempt->folder);
        json_put_text(event, "target", attempt->target);
        json_put_text(event, "name", name);
        json_put_integer(event, "runs_done", (int64_t)status->runs_done);
        json_put_integer(event, "runs", (int64_t)status->runs);
        json_put_number(event, "left_s", status->left_ns ? ns_to_s(status->left_ns) : NAN);
        AUTO(drop_memory) char *text = json_canonical(event);
        AUTO(drop_memory) char *line = xformat("%s\n", text);
        if (fd_write_all(sweeper->journal_fd, line, strlen(line), err) < 0)
            return error_wrap(err, "%s/" SWEEP_JOURNAL, sweeper->job->folder);
    }
    return job_status_save(sweeper->job, *status, err);
}

static int check_outcome(const struct sweeper *sweeper, const struct attempt *attempt,
                         struct error *err)
{
    AUTO(drop_json) json_t *result = attempt_load_result(attempt);
    if (sweep_run_is_settled(result))
        return 0;
    AUTO(drop_memory) char *name = name_run(sweeper, &attempt->run);
    const char *reason = json_get_text(result, "reason");
    error_set(err, ERR_SYSTEM, "%s%s%s: %s",
              attempt->run.benchmark->per == PER_GPU ? attempt->target : "",
              attempt->run.benchmark->per == PER_GPU ? ", " : "", name,
              reason ? reason : "its result cannot be read");
    return error_hint(err, "see %s", attempt->folder);
}

static void settle(int64_t duration_ns)
{
    int64_t until_ns = clock_mono_ns() + duration_ns;
    for (int64_t left_ns = duration_ns; left_ns > 0 && !interrupt_signal();
         left_ns = until_ns - clock_mono_ns())
        clock_sleep_ns(left_ns < NS_PER_S / 10 ? left_ns : NS_PER_S / 10);
}

/* Carries out a batch whose knobs are set. */
static int run_batch(struct sweeper *sweeper, struct batch *batch, struct error *err)
{
    if (announce(sweeper, batch, err) < 0)
        return -1;
    settle(sweeper->spec->settle_ns);
    if (batch_run(batch, err) < 0) {
        /* At once, since the command may take seconds to end. */
        struct error second;
        if (sweep_control_close(&sweeper->control, &second) < 0)
            fprintf(stderr, "error: %s\n", second.message);
        batch->spared = 0;
        return -1;
    }
    sweep_control_pause(&sweeper->control);
    for (size_t i = 0; i < batch->count; i++)
        if (check_outcome(sweeper, &batch->items[i].attempt, err) < 0)
            return -1;
    return 0;
}

static int add_run(struct sweeper *sweeper, size_t target, struct job_run run, struct batch *batch,
                   struct error *err)
{
    AUTO(drop_json) json_t *earlier = NULL;
    AUTO(drop_memory) char *name = sweep_setting_name(run.setting);
    batch_add(batch, sweep_run_find(sweeper->job, run, &earlier), 0);
    if (sweep_control_set(&sweeper->control, &sweeper->targets.items[target], run.setting,
                          batch->count == 1, err) == 0)
        return 0;
    sweep_control_pause(&sweeper->control);
    return error_wrap(err, "cannot apply %s", name);
}

/* Runs the next of each target that can, or with `warmup` from 1, that warm-up. */
static int take_turn(struct sweeper *sweeper, int warmup, struct error *err)
{
    AUTO(drop_batch) struct batch batch = {.spared = sweep_control_guardian(&sweeper->control)};
    const json_t *lead = sweeper->next[find_laggard(sweeper)].setting;
    int64_t start_ns = clock_mono_ns();
    for (size_t i = 0; i < sweeper->targets.count; i++) {
        const struct step *step = &sweeper->next[i];
        if (!step->setting ||
            !(warmup || sweep_control_can_share(sweeper->spec, lead, step->setting)))
            continue;
        struct job_run run = warmup ? run_of(sweeper, i, sweeper->spec->standard, warmup)
                                    : run_of(sweeper, i, step->setting, step->repeat);
        run.warmup = warmup > 0;
        if (add_run(sweeper, i, run, &batch, err) < 0)
            return -1;
    }
    if (run_batch(sweeper, &batch, err) < 0)
        return -1;
    sweeper->turns++;
    sweeper->turns_ns += clock_mono_ns() - start_ns;
    return 0;
}

/* It comes first, while nothing has warmed the node. */
static int measure_baseline(struct sweeper *sweeper, struct error *err)
{
    AUTO(drop_batch) struct batch batch = {.spared = sweep_control_guardian(&sweeper->control)};
    AUTO(drop_json) json_t *nothing = json_object();
    AUTO(drop_json) json_t *earlier = NULL;
    struct job_run run = {
        .benchmark = sweeper->job->benchmarks[1], .repeat = 1, .setting = nothing};
    batch_add(&batch, sweep_run_find(sweeper->job, run, &earlier), 0);
    sweeper->status.runs++;
    if (!earlier && run_batch(sweeper, &batch, err) < 0)
        return -1;
    sweeper->status.runs_done++;
    return 0;
}

static bool has_work(const struct sweeper *sweeper)
{
    return sweeper->next[find_laggard(sweeper)].setting != NULL;
}

static int sweep(struct sweeper *sweeper, struct error *err)
{
    const struct job *job = sweeper->job;
    AUTO(drop_memory) char *journal = path_join(job->folder, SWEEP_JOURNAL);
    sweeper->journal_fd = open(journal, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (sweeper->journal_fd < 0)
        return error_from_errno(err, errno, "cannot open '%s'", journal);
    if (job_status_save(job, sweeper->status, err) < 0 ||
        sweep_targets_open(sweeper->spec, job->benchmarks[0], job->gpu_count, &sweeper->targets,
                           err) < 0)
        return -1;
    sweeper->next = xcalloc(sweeper->targets.count, sizeof *sweeper->next);
    if (catch_up_all(sweeper, err) < 0)
        return -1;
    if (!has_work(sweeper))
        return 0;
    if (sweep_targets_check_meters(&sweeper->targets, job->benchmarks[0], err) < 0 ||
        sweep_control_open(sweeper->spec, &sweeper->targets, &sweeper->control, err) < 0 ||
        (job->benchmark_count > 1 && measure_baseline(sweeper, err) < 0))
        return -1;
    for (; sweeper->warmups_left > 0; sweeper->warmups_left--)
        if (take_turn(sweeper, sweeper->spec->warmups - sweeper->warmups_left + 1, err) < 0)
            return -1;
    while (has_work(sweeper))
        if (take_turn(sweeper, 0, err) < 0 || catch_up_all(sweeper, err) < 0)
            return -1;
    return 0;
}

int sweep_runner_run(const struct job *job, struct error *err)
{
    const struct sweep_spec *spec = job->context->sweep;
    AUTO(drop_sweeper) struct sweeper sweeper = {
        .job = job, .spec = spec, .journal_fd = -1, .warmups_left = spec->warmups};
    int status = sweep(&sweeper, err);
    struct error second;
    /* A knob that is stuck matters more than why the sweep stopped, which job.log keeps. */
    if (sweep_control_close(&sweeper.control, &second) < 0) {
        if (status < 0)
            fprintf(stderr, "error: %s\n", err->message);
        *err = second;
        status = error_wrap(err, "cannot put the knobs back");
    }
    /* The scheduler may start the job again. */
    if (status < 0 && interrupt_signal())
        return -1;
    sweeper.status.done = true;
    sweeper.status.left_ns = 0;
    if (status < 0)
        sweeper.status.failure = *err;
    return job_status_save(job, sweeper.status, status < 0 ? &second : err) < 0 ? -1 : status;
}
