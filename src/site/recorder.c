#include "site/recorder.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "site/hour_writer.h"

#define FLUSH_NS NS_PER_S
#define DURABLE_FLUSH_NS NS_PER_MIN
/* How long the polls under way may take at the end, so that sessions are closed in good order. */
#define GRACE_NS (6 * NS_PER_S)
#define SIGNAL_CHECK_NS (100 * NS_PER_MS)

/* A thread, with one meter or with all of a back end that serves them together. */
struct crew {
    struct recorder *recorder;
    struct watch **watches;
    size_t count;
    pthread_t thread;
};

struct recorder {
    struct site site; /* here while threads may use it */
    struct inbox inbox;
    struct watch *watches;
    struct crew *crews;
    size_t crew_count, started;
    struct bell finished; /* rings once for each thread */
};

/* What only the caller's thread uses. */
struct scribe {
    const struct recorder_request *request;
    struct hour_writer writer;
    size_t readings, lost;
    bool disk_fails;
    struct error disk_error;
    struct instant last_look;
    int64_t start_utc_ns;
    json_t *stored_until; /* by series_key(): its last moment before the start */
};

static char *series_key(const char *channel, enum reading_kind kind)
{
    return xformat("%d %s", kind, channel);
}

static void *begin_stored(void *context, const char *channel, enum reading_kind kind)
{
    AUTO(drop_memory) char *key = series_key(channel, kind);
    json_t *until = json_integer(0);
    json_object_set_new_nocheck(context, key, until);
    return until;
}

static void take_stored(void *series, const struct site_reading *reading)
{
    json_integer_set(series, reading->utc_ns);
}

/* A source with a history starts with samples of the recent past, which may be stored already.
 * Stored again, they would look like a clock that was set back. */
static int note_what_is_stored(const struct site *site, struct scribe *scribe, struct error *err)
{
    struct period recent = {scribe->start_utc_ns - NS_PER_H, scribe->start_utc_ns};
    struct recording_visitor visitor = {begin_stored, take_stored, scribe->stored_until};
    bool wanted = false;
    for (size_t i = 0; i < site->meter_count; i++)
        wanted = wanted || site->meters[i].ops->history;
    if (!wanted ||
        recording_scan(scribe->writer.workspace_folder, recent, &visitor, NULL, err) == 0)
        return 0;
    return err->kind == ERR_UNAVAILABLE ? 0 : -1;
}

static bool is_stored(const struct scribe *scribe, const struct taken_reading *taken)
{
    if (taken->reading.utc_ns >= scribe->start_utc_ns)
        return false;
    AUTO(drop_memory) char *key = series_key(taken->series->channel, taken->reading.kind);
    return taken->reading.utc_ns <= json_get_integer(scribe->stored_until, key);
}

static void poll_alone(struct watch *watch)
{
    const struct poller_ops *ops = watch->meter->ops;
    struct poll_sink sink = watch_sink(watch);
    void *session = NULL;
    bool open = false;
    while (!watch_over(watch) && !bell_wait(&watch->inbox->stop, 0, watch->due_mono_ns)) {
        struct error err = {0};
        if (!watch_begin(watch, instant_now()))
            continue;
        open = open || ops->open(watch->meter, &watch->credentials, &session, &err) == 0;
        bool read = open && ops->poll(session, &sink, &err) == 0;
        if (read)
            watch_check_parts(watch);
        watch_end(watch, instant_now(), read ? NULL : &err);
        if (open && !read)
            ops->close(session);
        open = read;
    }
    if (open)
        ops->close(session);
}

static void *work(void *argument)
{
    struct crew *crew = argument;
    const struct poller_ops *ops = crew->watches[0]->meter->ops;
    if (ops->serve)
        ops->serve(crew->watches, crew->count);
    else
        poll_alone(crew->watches[0]);
    bell_ring(&crew->recorder->finished);
    return NULL;
}

static struct crew *crew_for(struct recorder *recorder, const struct poller_ops *ops)
{
    for (size_t i = 0; ops->serve && i < recorder->crew_count; i++)
        if (recorder->crews[i].watches[0]->meter->ops == ops)
            return &recorder->crews[i];
    struct crew *crew = APPEND(recorder->crews, recorder->crew_count);
    crew->recorder = recorder;
    return crew;
}

static struct recorder *recorder_new(struct site *site, bool once)
{
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    *recorder = (struct recorder){.site = *site, .inbox = INBOX_INIT};
    recorder->inbox.once = once;
    recorder->watches = xcalloc(site->meter_count, sizeof *recorder->watches);
    for (size_t i = 0; i < site->meter_count; i++) {
        recorder->watches[i] = (struct watch){.meter = &site->meters[i], .inbox = &recorder->inbox};
        struct crew *crew = crew_for(recorder, site->meters[i].ops);
        *APPEND(crew->watches, crew->count) = &recorder->watches[i];
    }
    *site = (struct site){0};
    return recorder;
}

static bool all_finished(struct recorder *recorder)
{
    return bell_rings(&recorder->finished) == recorder->started;
}

/* Gives the site back, unless a thread still runs. */
static void release(struct recorder *recorder, struct site *site)
{
    bool finished = all_finished(recorder);
    for (size_t i = 0; i < recorder->started; i++)
        if (finished)
            pthread_join(recorder->crews[i].thread, NULL);
        else
            pthread_detach(recorder->crews[i].thread);
    if (!finished)
        return;
    for (size_t i = 0; i < recorder->crew_count; i++)
        free(recorder->crews[i].watches);
    for (size_t i = 0; i < recorder->site.meter_count; i++)
        drop_watch(&recorder->watches[i]);
    *site = recorder->site;
    free(recorder->crews);
    free(recorder->watches);
    free(recorder);
}

static void tell(const struct scribe *scribe, bool warning, const struct error *text)
{
    scribe->request->tell(&(struct notice){clock_utc_ns(), warning, *text});
}

static void look_at_clock(struct scribe *scribe)
{
    struct instant now = instant_now();
    int64_t step_ns = instant_step_ns(scribe->last_look, now);
    struct error text;
    scribe->last_look = now;
    if (!step_ns)
        return;
    error_set(&text, ERR_SYSTEM, "this host's clock was set %s by %s; %s",
              step_ns > 0 ? "forward" : "back", format_duration(llabs(step_ns)).text,
              step_ns > 0 ? "that time is a gap" : "for that time the first readings count");
    error_hint(&text, "let NTP slew the clock rather than step it");
    tell(scribe, true, &text);
}

static void flush(struct scribe *scribe, bool durable)
{
    struct error text;
    bool fails = hour_writer_flush(&scribe->writer, durable, &scribe->disk_error) < 0;
    if (fails && !scribe->disk_fails) {
        text = scribe->disk_error;
        error_wrap(&text, "keeping the readings in memory for now");
        tell(scribe, true, &text);
    } else if (!fails && scribe->disk_fails) {
        error_set(&text, ERR_SYSTEM, "the disk takes readings again; %zu have been lost",
                  scribe->lost + scribe->writer.lost);
        tell(scribe, false, &text);
    }
    scribe->disk_fails = fails;
}

static void empty_inbox(struct recorder *recorder, struct scribe *scribe, bool durable)
{
    AUTO(drop_delivery) struct delivery delivery = inbox_collect(&recorder->inbox);
    scribe->readings += delivery.reading_count;
    scribe->lost += delivery.lost;
    if (scribe->writer.workspace_folder) {
        for (size_t i = 0; i < delivery.reading_count; i++) {
            const struct taken_reading *taken = &delivery.readings[i];
            if (is_stored(scribe, taken))
                scribe->readings--;
            else
                hour_writer_add(&scribe->writer, taken->series->number, taken->series->channel,
                                &taken->reading);
        }
        flush(scribe, durable);
    }
    look_at_clock(scribe);
    for (size_t i = 0; i < delivery.notice_count; i++)
        scribe->request->tell(&delivery.notices[i]);
}

/* Half-way between whole seconds, when most polls are over. */
static int64_t next_flush_mono_ns(struct instant now)
{
    return now.mono_ns + FLUSH_NS - (now.utc_ns + FLUSH_NS / 2) % FLUSH_NS;
}

static void attend(struct recorder *recorder, struct scribe *scribe, int64_t end_mono_ns,
                   bool heed_signals)
{
    int64_t flush_ns = next_flush_mono_ns(instant_now());
    int64_t durable_ns = clock_mono_ns() + DURABLE_FLUSH_NS;
    for (;;) {
        unsigned finished = bell_rings(&recorder->finished);
        int64_t now_ns = clock_mono_ns();
        if (finished == recorder->started || now_ns >= end_mono_ns ||
            (heed_signals && interrupt_signal()))
            return;
        if (now_ns >= flush_ns) {
            bool durable = now_ns >= durable_ns;
            empty_inbox(recorder, scribe, durable);
            durable_ns = durable ? now_ns + DURABLE_FLUSH_NS : durable_ns;
            flush_ns = next_flush_mono_ns(instant_now());
        }
        int64_t wake_ns = flush_ns < end_mono_ns ? flush_ns : end_mono_ns;
        bell_wait(&recorder->finished, finished,
                  wake_ns < now_ns + SIGNAL_CHECK_NS ? wake_ns : now_ns + SIGNAL_CHECK_NS);
    }
}

/* Even one try is many requests, each with the meter's time-out. */
static int64_t patience_ns(const struct site *site)
{
    int64_t longest_ns = 0;
    for (size_t i = 0; i < site->meter_count; i++)
        if (site->meters[i].timeout_ns > longest_ns)
            longest_ns = site->meters[i].timeout_ns;
    return 2 * NS_PER_MIN + 10 * longest_ns;
}

static int start_crews(struct recorder *recorder, struct error *err)
{
    for (; recorder->started < recorder->crew_count; recorder->started++) {
        struct crew *crew = &recorder->crews[recorder->started];
        if (background_start(work, crew, &crew->thread, err) < 0)
            return error_hint(err,
                              "each meter but SNMP's needs one: raise 'ulimit -u' or TasksMax");
    }
    return 0;
}

int recorder_run(struct site *site, const struct recorder_request *request, json_t *answer,
                 struct error *err)
{
    const char *folder = request->workspace_folder;
    AUTO(drop_fd) int lock = folder ? recording_lock(folder, err) : -1;
    AUTO(drop_json) json_t *stored_until = json_object();
    struct instant start = instant_now();
    struct scribe scribe = {request,
                            {.workspace_folder = folder},
                            .last_look = start,
                            .start_utc_ns = start.utc_ns,
                            .stored_until = stored_until};
    if (folder && (lock < 0 || recording_keep_site(folder, start.utc_ns, site, err) < 0 ||
                   note_what_is_stored(site, &scribe, err) < 0))
        return -1;
    int64_t duration_ns = folder ? request->duration_ns : patience_ns(site);
    struct recorder *recorder = recorder_new(site, !folder);
    int status = start_crews(recorder, err);
    if (status == 0)
        attend(recorder, &scribe, duration_ns ? clock_mono_ns() + duration_ns : INT64_MAX, true);
    bell_ring(&recorder->inbox.stop);
    attend(recorder, &scribe, clock_mono_ns() + GRACE_NS, false);
    empty_inbox(recorder, &scribe, true);

    json_put_integer(answer, "readings", (int64_t)(scribe.readings - scribe.writer.lost));
    json_put_integer(answer, "lost_readings", (int64_t)(scribe.lost + scribe.writer.lost));
    json_t *meters = json_put_array(answer, "meters");
    for (size_t i = 0; i < recorder->site.meter_count; i++)
        json_array_append_new(meters, watch_report(&recorder->watches[i]));
    drop_hour_writer(&scribe.writer);
    release(recorder, site);
    if (status < 0 || !scribe.disk_fails)
        return status;
    *err = scribe.disk_error;
    return error_wrap(err, "the last readings are lost");
}
