#include "meter/worker.h"

#include <math.h>

#include "base/background.h"
#include "base/quantity.h"

struct track {
    struct channel channel;
    struct tally tally;
    struct reading latest;
    struct reading power_base; /* the counter when the trace last gave a power from it */
    int64_t power_base_ns;
    const struct integral *total_from; /* in `tally`; NULL unless it is in the total */
};

struct worker {
    struct meter meter; /* the thread's alone, as is `fresh` */
    struct reading *fresh;
    const struct meter_ops *ops;
    int64_t period_ns, readings_per_row;
    pthread_t thread;
    struct bell asked, answered;
    atomic_uint served;            /* the count of `asked` that the last answer was for */
    _Atomic int64_t busy_since_ns; /* 0 between readings */
    atomic_bool quitting;
    atomic_bool one_left; /* of the owner and the thread, the second to leave frees this */

    pthread_mutex_t lock; /* guards the rest; never held while reading */
    struct window window;
    struct track *tracks;
    struct trace_row *rows;
    size_t count;
    struct trace *trace;
    struct timeline *timeline;
    int64_t latest_ns;
    bool gave_value, failed;
    struct error failure;
};

static void free_worker(struct worker *worker)
{
    free(worker->fresh);
    free(worker->tracks);
    free(worker->rows);
    free(worker);
}

static void leave(struct worker *worker)
{
    if (atomic_exchange(&worker->one_left, true))
        free_worker(worker);
}

/* The mean since the last row that had one. It waits for a step that is long enough to mean
 * something, since a counter moves in jumps. */
static double power_from_counter(struct track *track, int64_t time_ns)
{
    const struct reading *now = &track->latest;
    if (isnan(now->energy_j))
        return NAN;
    double step_j =
        now->breaks == track->power_base.breaks ? now->energy_j - track->power_base.energy_j : NAN;
    int64_t step_ns = time_ns - track->power_base_ns;
    if (!isnan(step_j) && (step_j == 0 || step_ns < 5 * track->channel.refresh_ns))
        return NAN;
    track->power_base = *now;
    track->power_base_ns = time_ns;
    return step_j / ns_to_s(step_ns);
}

/* Traces the latest readings, or gaps if they are not `current`. */
static void trace_latest(struct worker *worker, int64_t elapsed_ns, bool current)
{
    if (!worker->trace)
        return;
    for (size_t i = 0; i < worker->count; i++) {
        struct track *track = &worker->tracks[i];
        if (!current)
            track->latest = reading_gap();
        const struct reading *reading = &track->latest;
        const struct tally *tally = &track->tally;
        double counted_w = power_from_counter(track, worker->latest_ns);
        double integrated_j =
            isnan(reading->power_w) || tally->counter.started ? NAN : tally->power.sum;
        worker->rows[i] = (struct trace_row){
            .elapsed_ns = elapsed_ns,
            .channel = worker->rows[i].channel,
            .energy_j = isnan(reading->energy_j) ? integrated_j : tally->counter.sum,
            .power_w = isnan(reading->power_w) ? counted_w : reading->power_w,
            .clock_mhz = reading->clock_mhz,
            .temp_c = reading->temp_c,
            .util_pct = reading->util_pct,
            .memory_power_w = reading->memory_power_w,
            .throttled = reading->throttled,
        };
    }
    trace_add(worker->trace, worker->rows, worker->count);
}

static void note_failure(struct worker *worker, const struct error *err)
{
    if (!worker->failed)
        worker->failure = *err;
    worker->failed = true;
}

/* Passes on what an integral has gained, which ends at `to_ns`. */
static void add_gain(struct worker *worker, enum strand strand, const struct integral *before,
                     const struct integral *after, int64_t to_ns, double weight)
{
    int64_t gained_ns = after->covered_ns - before->covered_ns;
    if (gained_ns > 0)
        timeline_add(worker->timeline, strand, to_ns - gained_ns, to_ns,
                     weight * (after->sum - before->sum) / ns_to_s(gained_ns));
}

static void add_latest(struct worker *worker, struct track *track, int64_t time_ns)
{
    struct tally *tally = &track->tally;
    struct integral power = track->total_from ? *track->total_from : (struct integral){0};
    struct integral util = tally->util;
    tally_add(tally, &worker->window, time_ns, &track->latest);
    if (!worker->timeline)
        return;
    int64_t to_ns = time_ns < worker->window.stop_ns ? time_ns : worker->window.stop_ns;
    if (track->total_from)
        add_gain(worker, STRAND_POWER, &power, track->total_from, to_ns, !tally->mirrored);
    if (worker->ops->reads_gpus || !worker->ops->metered)
        add_gain(worker, worker->ops->reads_gpus ? STRAND_GPU_UTIL : STRAND_CPU_UTIL, &util,
                 &tally->util, to_ns, 1);
}

/* Returns when the reading ended. */
static int64_t take_reading(struct worker *worker, bool traced)
{
    for (size_t i = 0; i < worker->count; i++)
        worker->fresh[i] = reading_gap();
    struct error err;
    int64_t before_ns = clock_mono_ns();
    worker->busy_since_ns = before_ns;
    bool failed = worker->ops->read(&worker->meter, before_ns, worker->fresh, &err) < 0;
    int64_t after_ns = clock_mono_ns();
    worker->busy_since_ns = 0;
    int64_t time_ns = before_ns + (after_ns - before_ns) / 2;
    bool slow = after_ns - before_ns > READ_LIMIT_NS;

    pthread_mutex_lock(&worker->lock);
    const struct window *window = &worker->window;
    if (slow && after_ns > window->start_ns) {
        error_set(&err, ERR_SYSTEM, "a reading took %s",
                  format_duration(after_ns - before_ns).text);
        failed = true;
    }
    if (failed)
        note_failure(worker, &err);
    for (size_t i = 0; i < worker->count; i++) {
        struct track *track = &worker->tracks[i];
        worker->gave_value = worker->gave_value || !reading_is_gap(&worker->fresh[i]);
        track->latest = slow ? reading_gap() : worker->fresh[i];
        add_latest(worker, track, time_ns);
    }
    worker->latest_ns = time_ns;
    if ((traced || slow) && time_ns > window->start_ns && time_ns < window->stop_ns)
        trace_latest(worker, time_ns - window->start_ns, true);
    pthread_mutex_unlock(&worker->lock);
    return after_ns;
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    unsigned seen = 0;
    int64_t due_ns = clock_mono_ns() + worker->period_ns;
    for (int64_t tick = 1;; tick++) {
        bool asked = bell_wait(&worker->asked, seen, due_ns);
        if (asked) {
            seen = bell_rings(&worker->asked);
            tick = 0;
        }
        if (worker->quitting)
            break;
        int64_t now_ns = take_reading(worker, !asked && tick % worker->readings_per_row == 0);
        /* After a delay, skip the readings that were missed rather than bunch them. */
        due_ns += worker->period_ns;
        if (asked || due_ns <= now_ns)
            due_ns = now_ns + worker->period_ns;
        if (asked) {
            worker->served = seen;
            bell_ring(&worker->answered);
        }
    }
    drop_meter(&worker->meter);
    leave(worker);
    return NULL;
}

static void plan_schedule(struct worker *worker, int64_t interval_ns)
{
    int64_t max_ns = worker->meter.max_period_ns;
    if (interval_ns < worker->meter.min_period_ns)
        interval_ns = worker->meter.min_period_ns;
    worker->readings_per_row = max_ns ? (interval_ns + max_ns - 1) / max_ns : 1;
    worker->period_ns = interval_ns / worker->readings_per_row;
    worker->window = (struct window){NOT_YET, NOT_YET, 2 * worker->period_ns + READ_LIMIT_NS};
}

int worker_start(struct meter *meter, int64_t interval_ns, struct trace *trace, struct worker **out,
                 struct error *err)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    worker->meter = *meter;
    worker->ops = meter->ops;
    worker->count = meter->channel_count;
    *meter = (struct meter){0};
    worker->trace = trace;
    worker->fresh = xcalloc(worker->count, sizeof *worker->fresh);
    worker->tracks = xcalloc(worker->count, sizeof *worker->tracks);
    worker->rows = xcalloc(worker->count, sizeof *worker->rows);
    for (size_t i = 0; i < worker->count; i++) {
        const struct channel *channel = &worker->meter.channels[i];
        worker->tracks[i] = (struct track){
            .channel = *channel, .latest = reading_gap(), .power_base = reading_gap()};
        worker->rows[i].channel = trace ? trace_add_channel(trace, channel->id) : 0;
    }
    plan_schedule(worker, interval_ns);
    pthread_mutex_init(&worker->lock, NULL);
    if (background_start(run_worker, worker, &worker->thread, err) < 0) {
        drop_meter(&worker->meter);
        free_worker(worker);
        return -1;
    }
    *out = worker;
    return 0;
}

void worker_ask(struct worker *worker)
{
    bell_ring(&worker->asked);
}

static bool hangs(struct worker *worker)
{
    int64_t since_ns = worker->busy_since_ns;
    return since_ns && clock_mono_ns() - since_ns >= READ_LIMIT_NS;
}

static bool has_answered(struct worker *worker)
{
    return worker->served == bell_rings(&worker->asked);
}

void worker_await(struct worker *worker, int64_t deadline_mono_ns)
{
    for (;;) {
        unsigned seen = bell_rings(&worker->answered);
        if (has_answered(worker) || hangs(worker) ||
            !bell_wait(&worker->answered, seen, deadline_mono_ns))
            return;
    }
}

static void describe_hang(struct error *err)
{
    error_set(err, ERR_SYSTEM, "it stopped answering");
    error_hint(err, "look in the kernel log for a fault of the device or its driver");
}

int worker_check(struct worker *worker, struct error *err)
{
    pthread_mutex_lock(&worker->lock);
    bool works = worker->gave_value;
    if (!works && worker->failed)
        *err = worker->failure;
    else if (!works && has_answered(worker))
        error_set(err, ERR_UNAVAILABLE, "it gives no value");
    else if (!works)
        describe_hang(err);
    pthread_mutex_unlock(&worker->lock);
    return works ? 0 : -1;
}

static void add_outcomes(const struct worker *worker, struct outcomes *out)
{
    AUTO(drop_memory) char *trouble = worker->failed ? error_sentence(&worker->failure) : NULL;
    for (size_t i = 0; i < worker->count; i++) {
        struct outcome *outcome = APPEND(out->items, out->count);
        outcome->channel = worker->tracks[i].channel;
        outcome->ops = worker->ops;
        outcome->tally = worker->tracks[i].tally;
        tally_finish(&outcome->tally);
        if (trouble)
            snprintf(outcome->trouble, sizeof outcome->trouble, "%.120s: %.670s",
                     worker->count == 1 ? outcome->channel.id : worker->ops->name, trouble);
    }
}

void worker_peek(struct worker *worker, struct outcomes *out)
{
    pthread_mutex_lock(&worker->lock);
    add_outcomes(worker, out);
    pthread_mutex_unlock(&worker->lock);
}

size_t worker_open_window(struct worker *worker, int64_t start_mono_ns, struct timeline *timeline,
                          const bool *in_total)
{
    pthread_mutex_lock(&worker->lock);
    worker->timeline = timeline;
    for (size_t i = 0; i < worker->count; i++) {
        struct tally *tally = &worker->tracks[i].tally;
        if (in_total[i])
            worker->tracks[i].total_from =
                tally_counts_only(tally) ? &tally->counter : &tally->power;
    }
    worker->window.start_ns = start_mono_ns;
    trace_latest(worker, 0, start_mono_ns - worker->latest_ns < READ_LIMIT_NS);
    pthread_mutex_unlock(&worker->lock);
    return worker->count;
}

void worker_close_window(struct worker *worker, int64_t stop_mono_ns)
{
    pthread_mutex_lock(&worker->lock);
    worker->window.stop_ns = stop_mono_ns;
    pthread_mutex_unlock(&worker->lock);
}

static void quit(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->trace = NULL;
    worker->timeline = NULL;
    pthread_mutex_unlock(&worker->lock);
    worker->quitting = true;
    bell_ring(&worker->asked);
}

void worker_finish(struct worker *worker, struct outcomes *out)
{
    pthread_mutex_lock(&worker->lock);
    bool answered = has_answered(worker);
    if (!answered) {
        struct error hang;
        describe_hang(&hang);
        note_failure(worker, &hang);
    }
    trace_latest(worker, worker->window.stop_ns - worker->window.start_ns, answered);
    add_outcomes(worker, out);
    pthread_mutex_unlock(&worker->lock);
    quit(worker);
}

void drop_worker(struct worker **worker)
{
    if (!*worker)
        return;
    quit(*worker);
    background_join((*worker)->thread, hangs(*worker) ? 0 : READ_LIMIT_NS);
    leave(TAKE(*worker));
}
