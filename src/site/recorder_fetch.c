#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "site/hour_writer.h"
#include "site/recorder.h"

/* The stretch that is asked for at once grows while it brings fewer readings than this. */
enum { FEW_READINGS = 250000, MOST_HOURS = 24 };

struct source {
    struct watch watch;
    void *session;
    bool open, failed;
};

struct fetch {
    const struct recorder_request *request;
    struct inbox inbox;
    struct source *sources;
    size_t source_count;
    size_t added;
};

/* One hour's readings, stored and fetched. Starts as {.places = json_object()}. */
struct merger {
    json_t *places; /* in `series`, by kind and channel */
    struct merged_series {
        struct merger *merger;
        char *channel;
        size_t number;
        int64_t last_ms;
    } * *series;
    size_t series_count;
    struct merged {
        struct merged_series *series;
        struct site_reading reading;
        bool fetched;
    } * items;
    size_t count;
};

static void drop_merger(struct merger *merger)
{
    for (size_t i = 0; i < merger->series_count; i++) {
        free(merger->series[i]->channel);
        free(merger->series[i]);
    }
    json_decref(merger->places);
    free(merger->series);
    free(merger->items);
}

static void *merger_series(void *context, const char *channel, enum reading_kind kind)
{
    struct merger *merger = context;
    AUTO(drop_text) struct text key = {0};
    text_format(&key, "%d", kind);
    text_add_printable(&key, channel, strlen(channel));
    json_t *place = json_object_get(merger->places, key.data);
    if (place && merger->series)
        return merger->series[json_integer_value(place)];
    struct merged_series *series = xcalloc(1, sizeof *series);
    *series = (struct merged_series){merger, xstrdup(channel), merger->series_count, 0};
    json_put_integer(merger->places, key.data, (int64_t)series->number);
    *APPEND(merger->series, merger->series_count) = series;
    return series;
}

static void merger_take_stored(void *series, const struct site_reading *reading)
{
    struct merger *merger = ((struct merged_series *)series)->merger;
    *APPEND(merger->items, merger->count) = (struct merged){series, *reading, false};
}

static int compare_merged(const void *left, const void *right)
{
    const struct merged *a = left;
    const struct merged *b = right;
    int64_t a_ms = a->reading.utc_ns / NS_PER_MS;
    int64_t b_ms = b->reading.utc_ns / NS_PER_MS;
    return a_ms != b_ms             ? (a_ms > b_ms) - (a_ms < b_ms)
           : a->series != b->series ? (a->series->number > b->series->number ? 1 : -1)
                                    : a->fetched - b->fetched;
}

/* Encodes each moment of each series once, what was stored first. Returns how many are new. */
static size_t encode_merged(struct merger *merger, struct text *out)
{
    AUTO(drop_hour_encoder) struct hour_encoder encoder = {0};
    size_t added = 0;
    array_sort(merger->items, merger->count, sizeof *merger->items, compare_merged);
    for (size_t i = 0; i < merger->count; i++) {
        struct merged *item = &merger->items[i];
        int64_t utc_ms = item->reading.utc_ns / NS_PER_MS;
        if (utc_ms == item->series->last_ms)
            continue;
        item->series->last_ms = utc_ms;
        hour_encode(&encoder, item->series->number, item->series->channel, &item->reading, out);
        added += item->fetched;
    }
    hour_encode_end(&encoder, out);
    return added;
}

/* The new file would lack what the reader passed over, which someone may yet mend. */
static int set_aside(const struct fetch *fetch, const char *path, const char *fault,
                     struct error *err)
{
    AUTO(drop_memory) char *copy = xformat("%s.damaged", path);
    struct notice notice = {.utc_ns = clock_utc_ns(), .warning = true};
    if (file_copy(path, copy, err) < 0)
        return -1;
    error_set(&notice.text, ERR_INPUT, "%s", fault);
    error_hint(&notice.text, "the file as it was is kept as '%s'", copy);
    fetch->request->tell(&notice);
    return 0;
}

static int store_hour(struct fetch *fetch, const struct delivery *delivery, int64_t hour_utc_ns,
                      struct error *err)
{
    const char *workspace_folder = fetch->request->workspace_folder;
    const struct period *wanted = &fetch->request->history;
    AUTO(drop_merger) struct merger merger = {.places = json_object()};
    AUTO(drop_memory) void **by_number = xcalloc(fetch->inbox.series_count + 1, sizeof(void *));
    for (size_t i = 0; i < delivery->reading_count; i++) {
        const struct taken_reading *taken = &delivery->readings[i];
        int64_t utc_ns = taken->reading.utc_ns;
        if (hour_start_ns(utc_ns) != hour_utc_ns || utc_ns < wanted->from_utc_ns ||
            utc_ns > wanted->to_utc_ns)
            continue;
        void **series = &by_number[taken->series->number];
        if (!*series)
            *series = merger_series(&merger, taken->series->channel, taken->reading.kind);
        *APPEND(merger.items, merger.count) = (struct merged){*series, taken->reading, true};
    }
    if (!merger.count)
        return 0;

    struct recording_visitor visitor = {merger_series, merger_take_stored, &merger};
    AUTO(drop_hour_reader) struct hour_reader *reader = hour_reader_new(ALL_TIME, &visitor);
    AUTO(drop_strlist) struct strlist faults = {0};
    AUTO(drop_text) struct text text = {0};
    AUTO(drop_memory) char *path = hour_path(workspace_folder, hour_utc_ns);
    AUTO(drop_memory) char *folder = path_parent(path);
    if (hour_read(reader, workspace_folder, hour_utc_ns, &faults, err) < 0)
        return -1;
    size_t added = encode_merged(&merger, &text);
    if (added &&
        ((faults.count && set_aside(fetch, path, faults.items[0], err) < 0) ||
         folder_make(folder, err) < 0 || file_commit(path, text.data, text.length, err) < 0))
        return -1;
    fetch->added += added;
    return 0;
}

/* After a failure a source is left alone: the user can fetch the same period again. */
static void ask(struct source *source, struct period period)
{
    struct watch *watch = &source->watch;
    const struct poller_ops *ops = watch->meter->ops;
    struct poll_sink sink = watch_sink(watch);
    struct error err = {0};
    source->failed = source->failed || !watch_begin(watch, instant_now());
    if (source->failed)
        return;
    source->open =
        source->open || ops->open(watch->meter, &watch->credentials, &source->session, &err) == 0;
    source->failed = !source->open || ops->history(source->session, period, &sink, &err) < 0;
    if (source->failed)
        error_wrap(&err, "history from %s", time_format(period.from_utc_ns).text);
    watch_end(watch, instant_now(), source->failed ? &err : NULL);
}

static int fetch_all(struct fetch *fetch, struct error *err)
{
    struct period wanted = fetch->request->history;
    int64_t hours = 1;
    for (int64_t from_ns = wanted.from_utc_ns; from_ns <= wanted.to_utc_ns;) {
        int64_t end_ns = hour_start_ns(from_ns) + hours * NS_PER_H;
        struct period stretch = {from_ns,
                                 end_ns > wanted.to_utc_ns ? wanted.to_utc_ns : end_ns - 1};
        for (size_t i = 0; i < fetch->source_count && !interrupt_signal(); i++)
            ask(&fetch->sources[i], stretch);
        AUTO(drop_delivery) struct delivery delivery = inbox_collect(&fetch->inbox);
        for (size_t i = 0; i < delivery.notice_count; i++)
            fetch->request->tell(&delivery.notices[i]);
        if (interrupt_signal()) {
            error_set(err, ERR_SYSTEM, "interrupted at %s", time_format(from_ns).text);
            return error_hint(err, "what came before is stored; go on with --from");
        }
        for (int64_t hour_ns = hour_start_ns(from_ns); hour_ns < end_ns; hour_ns += NS_PER_H)
            if (store_hour(fetch, &delivery, hour_ns, err) < 0)
                return -1;
        /* An empty stretch says nothing about how full the next will be. */
        if (delivery.reading_count && delivery.reading_count < FEW_READINGS)
            hours = hours * 2 > MOST_HOURS ? MOST_HOURS : hours * 2;
        else if (delivery.reading_count > 4 * FEW_READINGS)
            hours = 1;
        from_ns = end_ns;
    }
    return 0;
}

/* A source that answered, but had nothing, has not done what the user wanted. */
static void judge_source(struct source *source)
{
    struct watch *watch = &source->watch;
    struct error nothing;
    if (source->failed || !watch_begin(watch, instant_now()))
        return;
    error_set(&nothing, ERR_UNAVAILABLE, "it has no readings for that period");
    error_hint(&nothing, "check the period, which is in UTC unless it has a zone, and the query");
    watch_check_parts(watch);
    if (!watch->readings || watch->lacks)
        watch_end(watch, instant_now(), watch->readings ? NULL : &nothing);
}

static void drop_fetch(struct fetch *fetch)
{
    for (size_t i = 0; i < fetch->source_count; i++) {
        struct source *source = &fetch->sources[i];
        if (source->open)
            source->watch.meter->ops->close(source->session);
        drop_watch(&source->watch);
    }
    free(fetch->sources);
}

int recorder_fetch(const struct site *site, const struct recorder_request *request, json_t *answer,
                   struct error *err)
{
    AUTO(drop_fetch) struct fetch fetch = {.request = request, .inbox = INBOX_INIT};
    fetch.inbox.most_readings = SIZE_MAX;
    for (size_t i = 0; i < site->meter_count; i++)
        if (site->meters[i].ops->history)
            APPEND(fetch.sources, fetch.source_count)->watch =
                (struct watch){.meter = &site->meters[i], .inbox = &fetch.inbox};
    const char *folder = request->workspace_folder;
    AUTO(drop_fd) int lock = recording_lock(folder, err);
    if (lock < 0 || recording_keep_past_site(folder, request->history, site, err) < 0 ||
        fetch_all(&fetch, err) < 0)
        return -1;
    json_put_integer(answer, "readings", (int64_t)fetch.added);
    json_put_integer(answer, "lost_readings", 0);
    json_t *meters = json_put_array(answer, "meters");
    for (size_t i = 0; i < fetch.source_count; i++) {
        judge_source(&fetch.sources[i]);
        json_array_append_new(meters, watch_report(&fetch.sources[i].watch));
    }
    AUTO(drop_delivery) struct delivery last = inbox_collect(&fetch.inbox);
    for (size_t i = 0; i < last.notice_count; i++)
        request->tell(&last.notices[i]);
    return 0;
}
