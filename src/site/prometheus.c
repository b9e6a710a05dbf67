/* The Prometheus back end: readings that some exporter already collects, live and from the past. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "site/poller.h"
#include "site/prometheus_api.h"

#define MS_PER_H (NS_PER_H / NS_PER_MS)
/* The server's own look-back. A stored sample carries its time, so a long wait misplaces none. */
#define SELECTOR_MAX_AGE_NS (5 * NS_PER_MIN)
#define EXPRESSION_MAX_AGE_NS (75 * NS_PER_S)
#define HISTORY_TIMEOUT_NS (30 * NS_PER_S)
#define FIRST_CHUNK_MS MS_PER_H
#define LONGEST_CHUNK_MS (30 * 24 * MS_PER_H)
/* The server allows 11,000 steps. A chunk grows while it holds fewer than FEW_SAMPLES. */
enum { MOST_STEPS = 10000, FEW_SAMPLES = 50000 };

static const char *const unit_names[] = {"W", "kW", "mW", "J", "mJ", "Wh", "kWh", NULL};
static const struct unit {
    enum reading_kind kind;
    double scale;
} units[] = {{READING_POWER_W, 1},     {READING_POWER_W, 1e3},   {READING_POWER_W, 1e-3},
             {READING_ENERGY_J, 1},    {READING_ENERGY_J, 1e-3}, {READING_ENERGY_J, 3600},
             {READING_ENERGY_J, 3.6e6}};

/* What has been given of one channel. */
struct track {
    char *part;   /* NULL for the whole meter */
    char *labels; /* of the series that gave the last reading */
    int64_t last_ms;
    const json_t *in_reply; /* its latest series, while a reply is matched */
    bool usable;            /* the last reply had a sample of it, new or not */
};

struct tracks {
    struct track *items;
    size_t count;
};

struct prometheus_config {
    struct http_server server;
    struct prometheus_query query;
    struct unit unit;
    const char *part_label;
    int64_t max_age_ns;
    struct tracks live; /* outlasts a session, so that nothing is given twice */
};

struct prometheus_session {
    const struct site_meter *meter;
    struct prometheus_config *config;
    struct prometheus_api api;
    /* History is asked for stretch by stretch, and these carry over. */
    struct tracks past;
    int64_t past_to_utc_ns;
    int64_t most_steps; /* in one chunk */
};

static void drop_tracks(struct tracks *tracks)
{
    for (size_t i = 0; i < tracks->count; i++) {
        free(tracks->items[i].part);
        free(tracks->items[i].labels);
    }
    free(tracks->items);
    *tracks = (struct tracks){0};
}

static void *read_config(struct fields *fields, const char *folder)
{
    struct prometheus_config *config = xcalloc(1, sizeof *config);
    const char *query = NULL;
    http_server_read(fields, folder, &config->server);
    field_text(fields, "query", &query);
    field_text(fields, "part_label", &config->part_label);
    field_duration_ns(fields, "max_age", &config->max_age_ns);
    int unit = field_choice(fields, "unit", unit_names, -1);
    config->unit = units[unit < 0 ? 0 : unit];

    struct error cause;
    int64_t max_age_ns = config->max_age_ns ? config->max_age_ns : EXPRESSION_MAX_AGE_NS;
    if (!query)
        field_fail(fields, NULL, "add one, such as the name of a metric", "has no \"query\"");
    else if (prometheus_query_prepare(query, max_age_ns, &config->query, &cause) < 0)
        field_fail_with(fields, "query", &cause);
    else if (unit < 0)
        field_fail(fields, NULL, "add W, kW or mW for power, or J, mJ, Wh or kWh for a counter",
                   "has no \"unit\"");
    else if (config->unit.kind == READING_ENERGY_J && !config->query.is_selector)
        field_fail(fields, "query",
                   "name the metric and its labels only, and tell series apart with \"part_label\"",
                   "an expression would hide a counter's resets and the times of its samples");
    if (!config->max_age_ns)
        config->max_age_ns = config->query.is_selector ? SELECTOR_MAX_AGE_NS : max_age_ns;
    return config;
}

static void drop_config(void *data)
{
    struct prometheus_config *config = data;
    if (!config)
        return;
    drop_http_server(&config->server);
    free(config->query.text);
    drop_tracks(&config->live);
    free(config);
}

static int check_part(const void *config, const char *part, struct error *err)
{
    if (((const struct prometheus_config *)config)->part_label)
        return 0;
    error_set(err, ERR_INPUT, "nothing tells which series is '%s'", part);
    return error_hint(err, "name the label that holds it in the meter's \"part_label\"");
}

static int open_session(const struct site_meter *meter, const struct credentials *credentials,
                        void **out, struct error *err)
{
    struct prometheus_config *config = meter->config;
    if (!credentials->token && !credentials->user != !credentials->password)
        return error_set(err, ERR_INPUT, "Prometheus needs both a user and a password, or a token");
    struct prometheus_api api = {&config->server, credentials, &config->query, NULL};
    if (http_open(&config->server, &api.http, err) < 0)
        return -1;
    struct prometheus_session *session = xcalloc(1, sizeof *session);
    *session = (struct prometheus_session){
        meter, config, api,
        .most_steps = config->query.is_selector ? LONGEST_CHUNK_MS : MOST_STEPS};
    *out = session;
    return 0;
}

static void close_session(void *data)
{
    struct prometheus_session *session = data;
    if (!session)
        return;
    drop_http_client(&session->api.http);
    drop_tracks(&session->past);
    free(session);
}

static struct track *find_track(struct tracks *tracks, const char *part)
{
    for (size_t i = 0; i < tracks->count; i++)
        if (str_equal(tracks->items[i].part, part))
            return &tracks->items[i];
    struct track *track = APPEND(tracks->items, tracks->count);
    track->part = xstrdup(part);
    return track;
}

static const char *part_of(const struct prometheus_config *config, const json_t *series)
{
    const json_t *labels = json_object_get(series, "metric");
    return config->part_label ? json_get_text(labels, config->part_label) : NULL;
}

static size_t sample_count(const json_t *series)
{
    return json_array_size(json_object_get(series, "values"));
}

static double sample_time_s(const json_t *series, size_t index)
{
    const json_t *sample = json_array_get(json_object_get(series, "values"), index);
    return json_number_value(json_array_get(sample, 0));
}

static int compare_starts(const void *left, const void *right)
{
    double a_s = sample_time_s(*(const json_t *const *)left, 0);
    double b_s = sample_time_s(*(const json_t *const *)right, 0);
    return (a_s > b_s) - (a_s < b_s);
}

/* As when a label changes. One sample of each may just be two targets that are scraped in turn. */
static bool succeeds(const json_t *series, const json_t *before)
{
    return sample_time_s(series, 0) > sample_time_s(before, sample_count(before) - 1) &&
           sample_count(series) + sample_count(before) > 2;
}

/* Gives each series its track. It is done before any reading, as one of two series may be wrong. */
static int match_series(const struct prometheus_config *config, const json_t **by_start,
                        size_t count, struct tracks *tracks, struct error *err)
{
    for (size_t i = 0; i < tracks->count; i++) {
        tracks->items[i].in_reply = NULL;
        tracks->items[i].usable = false;
    }
    for (size_t i = 0; i < count; i++) {
        const json_t *series = by_start[i];
        const json_t *metric = json_object_get(series, "metric");
        if (!json_is_object(metric))
            return error_set(err, ERR_SYSTEM, "the server gave a series without labels");
        AUTO(drop_memory) char *labels = json_canonical(metric);
        const char *part = part_of(config, series);
        if (config->part_label && !part) {
            error_set(err, ERR_INPUT, "the series %.300s has no label '%s'", labels,
                      config->part_label);
            return error_hint(err, "correct \"part_label\", or narrow the query");
        }
        struct track *track = find_track(tracks, part);
        if (track->in_reply && !succeeds(series, track->in_reply)) {
            AUTO(drop_memory) char *other =
                json_canonical(json_object_get(track->in_reply, "metric"));
            error_set(err, ERR_INPUT,
                      "the query gives several series where one was expected, and they are not "
                      "added: %.180s and %.180s",
                      other, labels);
            return error_hint(err, "narrow the query, or name the label that tells them apart in "
                                   "\"part_label\"");
        }
        track->in_reply = series;
    }
    return 0;
}

struct tally {
    size_t samples, usable;
};

/* A channel's first live reading is the newest, or goes back no further than `first_after_ms`. */
static void give_series(const struct prometheus_config *config, const json_t *series,
                        struct prometheus_span span, int64_t first_after_ms, struct track *track,
                        const struct poll_sink *sink, struct tally *tally)
{
    const json_t *values = json_object_get(series, "values");
    AUTO(drop_memory) char *labels = json_canonical(json_object_get(series, "metric"));
    size_t count = json_array_size(values);
    tally->samples += count;
    for (size_t i = 0; i < count; i++) {
        const json_t *sample = json_array_get(values, i);
        double ms = round(json_number_value(json_array_get(sample, 0)) * 1000);
        const char *text = json_string_value(json_array_get(sample, 1));
        struct error no_number;
        double value;
        if (ms <= (double)span.after_ms || ms > (double)span.to_ms || !text ||
            parse_number(text, &value, &no_number) < 0 || value < 0 ||
            !isfinite(value * config->unit.scale))
            continue;
        tally->usable++;
        track->usable = true;
        if ((int64_t)ms <= track->last_ms ||
            (!track->last_ms && (int64_t)ms <= first_after_ms && i + 1 < count))
            continue;
        bool is_other = !str_equal(labels, track->labels);
        struct site_reading reading = {
            .utc_ns = (int64_t)ms * NS_PER_MS,
            .kind = config->unit.kind,
            .value = value * config->unit.scale,
            .reset = is_other && track->last_ms && config->unit.kind == READING_ENERGY_J,
        };
        sink->take(sink->context, track->part, &reading);
        track->last_ms = (int64_t)ms;
        if (is_other) {
            free(track->labels);
            track->labels = xstrdup(labels);
        }
    }
}

static int give_result(const struct prometheus_config *config, const json_t *result,
                       struct prometheus_span span, int64_t first_after_ms, struct tracks *tracks,
                       const struct poll_sink *sink, struct tally *tally, struct error *err)
{
    size_t count = json_array_size(result);
    AUTO(drop_memory) const json_t **by_start = xcalloc(count + 1, sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        by_start[i] = json_array_get(result, i);
    array_sort(by_start, count, sizeof(json_t *), compare_starts);
    if (match_series(config, by_start, count, tracks, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        give_series(config, by_start[i], span, first_after_ms,
                    find_track(tracks, part_of(config, by_start[i])), sink, tally);
    return 0;
}

static int64_t whole_ms(int64_t duration_ns)
{
    return duration_ns < NS_PER_MS ? 1 : duration_ns / NS_PER_MS;
}

static void tell_missed(const struct prometheus_config *config, const struct poll_sink *sink)
{
    AUTO(drop_text) struct text missed = {0};
    for (size_t i = 0; i < config->live.count; i++) {
        const struct track *track = &config->live.items[i];
        if (!track->part || !track->last_ms || track->usable)
            continue;
        text_add(&missed, missed.length ? ", part " : "part ");
        text_add_printable(&missed, track->part, strlen(track->part));
    }
    if (!missed.length)
        return;
    struct error what;
    error_set(&what, ERR_UNAVAILABLE, "it gives no value for: %s", text_str(&missed));
    error_hint(&what, "check the exporter; if a series has ended for good, restart the recorder");
    sink->lack(sink->context, &what);
}

static int poll_session(void *data, const struct poll_sink *sink, struct error *err)
{
    struct prometheus_session *session = data;
    struct prometheus_config *config = session->config;
    int64_t now_ms = clock_utc_ns() / NS_PER_MS;
    int64_t step_ms = whole_ms(session->meter->interval_ns);
    int64_t back_ms = step_ms + (config->query.is_selector ? whole_ms(config->max_age_ns) : 0);
    struct prometheus_span span = {now_ms - back_ms, now_ms, step_ms};
    AUTO(drop_json) json_t *result = NULL;
    struct tally tally = {0};
    bool too_much;
    if (prometheus_fetch(&session->api, span, session->meter->timeout_ns, &result, &too_much, err) <
            0 ||
        give_result(config, result, span, now_ms - step_ms, &config->live, sink, &tally, err) < 0)
        return -1;
    if (tally.usable > 0) {
        tell_missed(config, sink);
        return 0;
    }
    if (tally.samples > 0)
        return error_set(err, ERR_UNAVAILABLE, "the query's values are negative or not numbers");
    error_set(err, ERR_UNAVAILABLE, "the query finds no samples from the last %s",
              format_duration(config->max_age_ns).text);
    return error_hint(err, "check the query, its exporter and both hosts' clocks; if it is scraped "
                           "less often than that, raise \"max_age\"");
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Nobody knows the server's limits or the number of series, so the chunks adapt to both. */
static int give_history(void *data, struct period period, const struct poll_sink *sink,
                        struct error *err)
{
    struct prometheus_session *session = data;
    const struct prometheus_config *config = session->config;
    bool is_selector = config->query.is_selector;
    /* An expression's moments are multiples of the interval, so fetching twice gives the same. */
    int64_t step_ms = is_selector ? 1 : whole_ms(session->meter->interval_ns);
    int64_t from_ns = least(period.from_utc_ns, clock_utc_ns());
    int64_t done = (from_ns > 0 ? from_ns - 1 : 0) / NS_PER_MS / step_ms;
    int64_t last = least(period.to_utc_ns, clock_utc_ns()) / NS_PER_MS / step_ms;
    int64_t chunk = least(FIRST_CHUNK_MS / step_ms + 1, session->most_steps);
    if (period.from_utc_ns <= session->past_to_utc_ns)
        drop_tracks(&session->past);
    session->past_to_utc_ns = period.to_utc_ns;
    while (done < last) {
        if (interrupt_signal())
            return error_set(err, ERR_UNAVAILABLE, "stopped with the history fetched up to %s",
                             time_format(done * step_ms * NS_PER_MS).text);
        chunk = least(chunk, last - done);
        struct prometheus_span span = {done * step_ms, (done + chunk) * step_ms, step_ms};
        AUTO(drop_json) json_t *result = NULL;
        struct tally tally = {0};
        bool too_much;
        if (prometheus_fetch(&session->api, span, session->meter->timeout_ns + HISTORY_TIMEOUT_NS,
                             &result, &too_much, err) < 0) {
            if (!too_much || chunk == 1)
                return -1;
            session->most_steps = chunk = chunk / 2;
            continue;
        }
        if (give_result(config, result, span, span.after_ms, &session->past, sink, &tally, err) < 0)
            return -1;
        done += chunk;
        chunk = tally.samples < FEW_SAMPLES ? least(chunk * 2, session->most_steps) : chunk;
    }
    return 0;
}

const struct poller_ops prometheus_poller = {
    .name = "prometheus",
    .interval_ns = 15 * NS_PER_S,
    .read_config = read_config,
    .drop_config = drop_config,
    .open = open_session,
    .poll = poll_session,
    .history = give_history,
    .close = close_session,
    .check_part = check_part,
};
