#include "governor/loop.h"

#include "base/background.h"
#include "governor/actuator.h"
#include "governor/gpu_watch.h"
#include "governor/period.h"
#include "governor/scraper.h"

/* A new reason for the same clock is told no more often than this. */
#define QUIET_NS NS_PER_S
#define END_PATIENCE_NS (5 * NS_PER_S)
#define RESTORE_PERIOD_NS NS_PER_S

struct loop {
    const struct engine *engine;
    const struct loop_settings *settings;
    struct policy *policy;
    struct gpu_watch *watch;
    struct scraper *scraper; /* or NULL */
    bool has_gpm;
    pthread_t thread;
    bool running, stuck;
    struct bell stop;

    /* The thread's own. */
    struct scrape scrape;
    struct decision told;
    int64_t told_mono_ns;

    pthread_mutex_t actuator_lock; /* held for as long as the guardian takes */
    struct actuator actuator;
    pthread_mutex_t record_lock; /* held only for a moment */
    struct loop_record record;
};

static PRINTF(3, 4) void say(const struct loop *self, const char *label, const char *format, ...)
{
    struct error text = {0};
    va_list args;
    va_start(args, format);
    vsnprintf(text.message, sizeof text.message, format, args);
    va_end(args);
    self->settings->tell(self->engine, label, &text);
}

int loop_open(const struct host *host, const struct engine *engine,
              const struct loop_settings *settings, struct loop **out, struct error *err)
{
    AUTO(drop_loop) struct loop *self = xcalloc(1, sizeof *self);
    AUTO(drop_strlist) struct strlist notes = {0};
    struct policy_config config = settings->policy;
    config.clocks_mhz = engine->clocks.items;
    config.clock_count = engine->clocks.count;
    /* Where the site has a lock of its own, we never go above it. */
    while (config.clock_count > 1 &&
           config.clocks_mhz[config.clock_count - 1] > settings->restore_mhz)
        config.clock_count--;
    *self = (struct loop){.engine = engine,
                          .settings = settings,
                          .policy = policy_new(&config),
                          .told.clock_mhz = NAN,
                          .actuator_lock = PTHREAD_MUTEX_INITIALIZER,
                          .record_lock = PTHREAD_MUTEX_INITIALIZER,
                          .record = loop_record_new()};
    if (engine->metrics_url && scraper_open(engine->metrics_url, settings->api_key,
                                            settings->scrape_interval_ns, &self->scraper, err) < 0)
        return error_wrap(err, "the engine's metrics");
    int result = settings->observe ? 0
                                   : actuator_open(host, engine, settings->restore_mhz,
                                                   &self->actuator, &notes, err);
    for (size_t i = 0; i < notes.count; i++)
        say(self, "note", "%s", notes.items[i]);
    if (result < 0 || gpu_watch_open(engine->gpus, engine->gpu_count, &self->watch, err) < 0)
        return -1;
    self->has_gpm = gpu_watch_has_gpm(self->watch);
    *out = TAKE(self);
    return 0;
}

static void tell_decision(struct loop *self, struct decision decision, int64_t now_ns)
{
    if (same_clock(decision.clock_mhz, self->told.clock_mhz) &&
        (str_equal(decision.reason, self->told.reason) || now_ns - self->told_mono_ns < QUIET_NS))
        return;
    struct knob_text clock = knob_format(&knobs[KNOB_GPU_CLOCK], decision.clock_mhz);
    say(self, "clock", "%s%s (reason %s, regime %s)", self->settings->observe ? "would be " : "",
        isnan(decision.clock_mhz) ? "default" : clock.text, decision.reason,
        regime_names[decision.regime]);
    self->told = decision;
    self->told_mono_ns = now_ns;
}

static void tell_scrape(const struct loop *self, bool was_lost, const char *old_kind)
{
    const struct scrape *scrape = &self->scrape;
    if (scrape->lost && !was_lost)
        self->settings->tell(self->engine, "warning", &scrape->failure);
    else if (!scrape->lost && scrape->kind && (was_lost || !old_kind))
        say(self, "note", "reading the metrics of %s at %s", scrape->kind,
            scraper_url(self->scraper));
}

static void note_period(struct loop *self, const struct signals *signals, struct decision decision,
                        enum actuation outcome)
{
    struct loop_record *record = &self->record;
    pthread_mutex_lock(&self->record_lock);
    record->clock_changes += !same_clock(decision.clock_mhz, self->told.clock_mhz);
    record->failed_changes += outcome == ACTUATION_FAILED;
    record->lapses += outcome == ACTUATION_LAPSED;
    record->scrapes = self->scrape.attempts;
    record->failed_scrapes = self->scrape.failures;
    record->engine_kind = self->scrape.kind;
    loop_record_add(record, signals, decision, clock_mono_ns());
    pthread_mutex_unlock(&self->record_lock);
}

static int run_period(struct loop *self, struct error *err)
{
    bool was_lost = self->scrape.lost;
    const char *old_kind = self->scrape.kind;
    struct signals signals = {.gpus = gpu_watch_read(self->watch),
                              .gpu_count = self->engine->gpu_count,
                              .engine = self->scraper ? &self->scrape.signals : NULL};
    if (bell_rings(&self->stop))
        return 0;
    if (self->scraper)
        scraper_latest(self->scraper, &self->scrape);
    int64_t now_ns = clock_mono_ns();
    signals.now_s = ns_to_s(now_ns);
    struct decision decision = policy_decide(self->policy, &signals);

    pthread_mutex_lock(&self->actuator_lock);
    enum actuation outcome = actuator_apply(&self->actuator, decision.clock_mhz, err);
    pthread_mutex_unlock(&self->actuator_lock);
    if (outcome == ACTUATION_BROKEN)
        return -1;
    if (outcome != ACTUATION_DONE) {
        decision.clock_mhz = NAN;
        decision.reason = outcome == ACTUATION_LAPSED ? "lease-lapsed" : "set-failed";
    }
    note_period(self, &signals, decision, outcome);
    if (outcome == ACTUATION_FAILED)
        self->settings->tell(self->engine, "warning", err);
    tell_scrape(self, was_lost, old_kind);
    tell_decision(self, decision, now_ns);
    return 0;
}

/* `failure` may be NULL. Only the first call counts. */
static void note_end(struct loop *self, const struct error *failure)
{
    struct loop_record *record = &self->record;
    pthread_mutex_lock(&self->record_lock);
    if (!record->ended) {
        struct decision none = {.clock_mhz = NAN, .reason = failure ? "failed" : "stopped"};
        loop_record_add(record, NULL, none, clock_mono_ns());
        record->ended = true;
        record->failed = failure != NULL;
        record->failure = failure ? *failure : (struct error){0};
    }
    pthread_mutex_unlock(&self->record_lock);
}

/* Other engines can keep the governor running for months, and no restart comes to put it right. */
static void keep_restoring(struct loop *self)
{
    struct error told_already;
    while (!bell_wait(&self->stop, 0, clock_mono_ns() + RESTORE_PERIOD_NS)) {
        if (knob_hold_close_again(self->actuator.hold, &told_already) == 0) {
            say(self, "note", "the default clock is back");
            return;
        }
    }
}

static void *run_loop(void *argument)
{
    struct loop *self = argument;
    struct error failure;
    struct error unrestored;
    bool failed = false;
    /* Periods that were missed are not made up for. */
    while (!failed && !bell_wait(&self->stop, 0, next_period_ns(clock_mono_ns())))
        failed = run_period(self, &failure) < 0;
    pthread_mutex_lock(&self->actuator_lock);
    bool restored = actuator_close(&self->actuator, &unrestored) == 0;
    pthread_mutex_unlock(&self->actuator_lock);
    note_end(self, !restored ? &unrestored : failed ? &failure : NULL);
    if (failed && (restored || !str_equal(failure.message, unrestored.message)))
        self->settings->tell(self->engine, "error", &failure);
    if (!restored) {
        self->settings->tell(self->engine, "error", &unrestored);
        keep_restoring(self);
    } else if (!isnan(self->told.clock_mhz)) {
        tell_decision(self, loop_inspect(self).decision, clock_mono_ns());
    }
    return NULL;
}

int loop_start(struct loop *loop, struct error *err)
{
    if (loop->scraper && scraper_start(loop->scraper, err) < 0)
        return -1;
    loop->record.decided_mono_ns = clock_mono_ns();
    loop->running = background_start(run_loop, loop, &loop->thread, err) == 0;
    return loop->running ? 0 : -1;
}

static bool awaits_guardian(struct loop *self)
{
    if (self->settings->observe)
        return false;
    if (pthread_mutex_trylock(&self->actuator_lock) != 0)
        return true;
    pthread_mutex_unlock(&self->actuator_lock);
    return false;
}

struct loop_record loop_inspect(struct loop *loop)
{
    struct loop_record *record = &loop->record;
    /* A guardian that is itself stuck restores nothing. */
    bool awaits = awaits_guardian(loop);
    pthread_mutex_lock(&loop->record_lock);
    struct decision stalled = {.clock_mhz = awaits ? record->decision.clock_mhz : NAN,
                               .reason = "loop-stalled"};
    int64_t lapse_ns = record->decided_mono_ns + LEASE_NS;
    bool stalls = !record->ended && clock_mono_ns() > lapse_ns &&
                  !str_equal(record->decision.reason, stalled.reason);
    if (stalls)
        loop_record_add(record, NULL, stalled, lapse_ns);
    struct loop_record copy = *record;
    pthread_mutex_unlock(&loop->record_lock);
    if (stalls)
        say(loop, "warning", "the control loop has stalled%s",
            loop->settings->observe ? ""
            : awaits ? " on a change of clock, so a lock may stay until the driver answers"
                     : ", so its guardian restores the default clock");
    return copy;
}

void loop_stop(struct loop *loop)
{
    bell_ring(&loop->stop);
}

/* Once this process is gone, the guardian restores the clocks in any case. */
static void end_stuck_loop(struct loop *self)
{
    struct error failure;
    error_set(&failure, ERR_SYSTEM, "the control loop is stuck");
    error_hint(&failure, "look for Xid messages in the kernel log; 'rackdyno knob list' shows "
                         "whether a clock is left");
    if (pthread_mutex_trylock(&self->actuator_lock) == 0) {
        if (actuator_close(&self->actuator, &failure) < 0)
            error_wrap(&failure, "the control loop is stuck");
        pthread_mutex_unlock(&self->actuator_lock);
    }
    note_end(self, &failure);
    self->settings->tell(self->engine, "error", &failure);
}

bool loop_finish(struct loop *loop)
{
    if (!loop->running)
        return !loop->stuck;
    loop->stuck = !background_join(loop->thread, END_PATIENCE_NS);
    loop->running = false;
    if (loop->stuck)
        end_stuck_loop(loop);
    return !loop->stuck;
}

void drop_loop(struct loop **loop)
{
    struct loop *self = TAKE(*loop);
    if (!self)
        return;
    loop_stop(self);
    if (!loop_finish(self))
        return;
    drop_actuator(&self->actuator);
    drop_scraper(&self->scraper);
    drop_gpu_watch(&self->watch);
    drop_policy(&self->policy);
    free(self);
}

const struct engine *loop_engine(const struct loop *loop)
{
    return loop->engine;
}

const char *loop_metrics_url(const struct loop *loop)
{
    return loop->scraper ? scraper_url(loop->scraper) : NULL;
}

bool loop_has_gpm(const struct loop *loop)
{
    return loop->has_gpm;
}
