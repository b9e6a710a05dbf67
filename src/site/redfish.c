/* The Redfish back end: the BMCs of servers, and rack PDUs. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "site/poller.h"
#include "site/redfish_find.h"

struct redfish_config {
    struct http_server server;
    struct redfish_wish wish;
    bool basic;
    /* These outlast a session. A BMC that restarts ends the session and resets its counters at
     * once, and a failed poll must not move a channel to a sensor that reads differently. */
    struct redfish_taps taps;
    struct redfish_ticket ticket;
};

struct redfish_session {
    struct redfish_config *config;
    struct redfish_client client;
};

static void *read_config(struct fields *fields, const char *folder)
{
    static const char *const sources[] = {"auto",    "environment", "power",
                                          "sensors", "supplies",    NULL};
    static const char *const logins[] = {"session", "basic", NULL};
    struct redfish_config *config = xcalloc(1, sizeof *config);
    struct redfish_wish *wish = &config->wish;
    http_server_read(fields, folder, &config->server);
    field_text(fields, "chassis", &wish->chassis);
    field_text(fields, "pdu", &wish->pdu);
    field_bool(fields, "all_outlets", &wish->all_outlets);
    field_texts(fields, "sensors", &wish->sensors);
    wish->source = (enum redfish_source)field_choice(fields, "source", sources, REDFISH_FROM_ANY);
    config->basic = field_choice(fields, "login", logins, 0) == 1;

    const char *path = config->server.url.path;
    if (path && !str_equal(path, "/") && !str_equal(path, "/redfish/v1") &&
        !str_equal(path, "/redfish/v1/"))
        field_fail(fields, "url", "end it after the host, and choose with \"chassis\" or \"pdu\"",
                   "must not name a resource");
    if (wish->pdu && (wish->chassis || wish->source || wish->sensors.count))
        field_fail(fields, "pdu", NULL, "cannot go with \"chassis\", \"source\" or \"sensors\"");
    if (wish->sensors.count && wish->source && wish->source != REDFISH_FROM_SENSORS)
        field_fail(fields, "sensors", NULL, "cannot go with another \"source\"");
    return config;
}

static void drop_config(void *data)
{
    struct redfish_config *config = data;
    if (!config)
        return;
    drop_http_server(&config->server);
    drop_strlist(&config->wish.sensors);
    drop_redfish_taps(&config->taps);
    drop_redfish_ticket(&config->ticket);
    free(config);
}

static void close_session(void *data)
{
    struct redfish_session *session = data;
    if (session)
        redfish_disconnect(&session->client);
    free(session);
}

static int open_session(const struct site_meter *meter, const struct credentials *credentials,
                        void **out, struct error *err)
{
    struct redfish_config *config = meter->config;
    struct redfish_session *session = xcalloc(1, sizeof *session);
    session->config = config;
    session->client = (struct redfish_client){.server = &config->server,
                                              .credentials = credentials,
                                              .ticket = &config->ticket,
                                              .timeout_ns = meter->timeout_ns,
                                              .basic = config->basic};
    if (redfish_connect(&session->client, err) < 0) {
        close_session(session);
        return -1;
    }
    if (config->taps.count == 0 &&
        redfish_find(&session->client, &config->wish, &meter->parts, &config->taps, err) < 0) {
        drop_redfish_taps(&config->taps);
        close_session(session);
        return -1;
    }
    *out = session;
    return 0;
}

static int nothing_read(struct redfish_session *session, bool moved, struct error *err)
{
    struct redfish_taps *taps = &session->config->taps;
    AUTO(drop_text) struct text link = {0};
    text_add_printable(&link, taps->items[0].link, strnlen(taps->items[0].link, 200));
    if (moved) {
        error_set(err, ERR_UNAVAILABLE, "%s is gone", text_str(&link));
        drop_redfish_taps(taps);
        return error_hint(err, "the sensors will be looked for again");
    }
    error_set(err, ERR_UNAVAILABLE, "%s has no reading: it is null, zero or switched off",
              text_str(&link));
    return error_hint(err, "that is usual while a node is off or its BMC starts");
}

static void note_missed(const struct redfish_tap *tap, struct text *missed)
{
    text_add(missed, missed->length ? ", " : "");
    text_add(missed, tap->part ? "part " : "total");
    if (tap->part)
        text_add_printable(missed, tap->part, strlen(tap->part));
    text_add(missed, redfish_tap_kind(tap) == READING_POWER_W ? " power" : " energy");
}

/* `failure` is the last request's that failed, or NULL. */
static void tell_missed(const struct poll_sink *sink, const struct text *missed,
                        const struct error *failure)
{
    struct error what;
    error_set(&what, ERR_UNAVAILABLE, "it gives no value for: %s", text_str(missed));
    error_hint(&what, "%s",
               failure ? failure->message
                       : "that is usual while a node or an outlet is off; if the firmware has "
                         "changed, restart the recorder");
    sink->lack(sink->context, &what);
}

/* One resource that fails costs only its own readings. */
static int poll_session(void *data, const struct poll_sink *sink, struct error *err)
{
    struct redfish_session *session = data;
    struct redfish_client *client = &session->client;
    struct redfish_taps *taps = &session->config->taps;
    AUTO(drop_json) json_t *resource = NULL;
    AUTO(drop_text) struct text missed = {0};
    int64_t utc_ns = 0;
    size_t taken = 0;
    bool failed = false;
    bool moved = true;
    client->deadline_mono_ns = clock_mono_ns() + client->timeout_ns;
    for (size_t i = 0; i < taps->count; i++) {
        struct redfish_tap *tap = &taps->items[i];
        struct site_reading reading;
        int result = 0;
        if (i == 0 || !str_equal(tap->link, taps->items[i - 1].link)) {
            json_decref(TAKE(resource));
            result = redfish_get(client, tap->link, &resource, err);
            /* BMCs' clocks are seldom set, so their ReadingTime would misplace the reading. */
            utc_ns = clock_utc_ns();
        }
        if (result < 0 || redfish_tap_read(client, tap, resource, &reading, err) < 0) {
            if (err->kind != ERR_SYSTEM)
                return -1;
            failed = true;
            note_missed(tap, &missed);
            continue;
        }
        moved = moved && !resource;
        if (isnan(reading.value)) {
            if (tap->has_read)
                note_missed(tap, &missed);
            continue;
        }
        tap->has_read = true;
        reading.utc_ns = utc_ns;
        sink->take(sink->context, tap->part, &reading);
        taken++;
    }
    if (taken == 0)
        return failed ? -1 : nothing_read(session, moved, err);
    if (missed.length)
        tell_missed(sink, &missed, failed ? err : NULL);
    return 0;
}

const struct poller_ops redfish_poller = {
    .name = "redfish",
    .interval_ns = 10 * NS_PER_S,
    .read_config = read_config,
    .drop_config = drop_config,
    .open = open_session,
    .poll = poll_session,
    .close = close_session,
};
