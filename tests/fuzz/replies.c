/* What servers send: metrics pages, event streams, HTTP, Redfish resources and Prometheus's
 * samples. */
#include "fuzz.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "governor/engine_metrics.h"
#include "governor/local_get.h"
#include "parser/exposition_reader.h"
#include "serving/stream.h"
#include "site/poller.h"
#include "site/redfish_find.h"

int send_to_input(struct http_client *client, const struct http_request *request,
                  struct http_reply *reply, struct error *err) IN_PLACE_OF(http_send);
int open_nothing(const struct http_server *server, struct http_client **out, struct error *err)
    IN_PLACE_OF(http_open);

static void fuzz_prometheus(struct input input)
{
    struct error err = {0};
    struct exposition_values values;
    for (struct exposition_reader reader = {.next = input.text}; exposition_next(&reader);)
        if (works(exposition_read(&reader, &values, &err), &err))
            REQUIRE(values.label_count <= EXPOSITION_LABELS_MOST);
    struct engine_signals signals;
    const char *kind = NULL;
    if (works(engine_metrics_parse(input.text, &signals, &kind, &err), &err))
        REQUIRE(kind);
}

static void stream_in_pieces(struct stream *stream, struct input input, size_t piece)
{
    for (size_t at = 0; at < input.length; at += piece)
        if (!stream_take(stream, input.text + at,
                         piece < input.length - at ? piece : input.length - at, 1))
            return;
    stream_end(stream, 1);
}

/* Where the network cuts a stream makes no difference. */
static void fuzz_events(struct input input)
{
    AUTO(drop_stream) struct stream whole = {0};
    AUTO(drop_stream) struct stream cut = {0};
    stream_in_pieces(&whole, input, input.length);
    stream_in_pieces(&cut, input, 1 + input.length % 13);
    REQUIRE(whole.chunks == cut.chunks && whole.finished == cut.finished &&
            whole.output_tokens == cut.output_tokens && str_equal(whole.error, cut.error));
}

static void fuzz_http(struct input input)
{
    struct error err = {0};
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    AUTO(drop_fd) int client = ends[0];
    AUTO(drop_fd) int server = ends[1];
    REQUIRE(fd_write_all(server, input.text, input.length, &err) == 0);
    shutdown(server, SHUT_WR);
    struct http_url url = {"http://127.0.0.1", "/metrics", false};
    struct http_request request = {.timeout_ns = NS_PER_MIN, .limit_bytes = 2000};
    AUTO(drop_http_reply) struct http_reply reply = {0};
    if (works(local_get(&client, &url, &request, &reply, &err), &err))
        REQUIRE(reply.body.length < input.length && reply.body.length <= request.limit_bytes);
}

/* Each line is a resource: its path, a space and its JSON. */
static const char *resources;
/* In place of those: each line answers the next request. */
static const char *answers;

int open_nothing(const struct http_server *server, struct http_client **out, struct error *err)
{
    (void)server, (void)err;
    *out = NULL;
    return 0;
}

static void give_next_answer(struct http_reply *reply)
{
    size_t length = strcspn(answers, "\n");
    drop_http_reply(reply);
    reply->status = length ? 200 : 503;
    text_add_bytes(&reply->body, answers, length);
    answers += length + (answers[length] != '\0');
}

int send_to_input(struct http_client *client, const struct http_request *request,
                  struct http_reply *reply, struct error *err)
{
    (void)client, (void)err;
    if (answers) {
        give_next_answer(reply);
        return 0;
    }
    AUTO(drop_memory) char *start = xformat("\n%s ", request->link);
    const char *body = strstr(resources, start);
    drop_http_reply(reply);
    reply->status = body ? 200 : 404;
    if (body)
        text_add_bytes(&reply->body, body + strlen(start), strcspn(body + strlen(start), "\n"));
    return 0;
}

static void read_taps(struct redfish_client *client, struct redfish_wish wish)
{
    struct error err = {0};
    AUTO(drop_redfish_taps) struct redfish_taps taps = {0};
    if (!works(redfish_find(client, &wish, &(struct strlist){0}, &taps, &err), &err))
        return;
    for (struct redfish_tap *tap = taps.items; tap && tap < taps.items + taps.count; tap++) {
        AUTO(drop_json) json_t *resource = NULL;
        struct site_reading reading;
        if (works(redfish_get(client, tap->link, &resource, &err), &err) &&
            works(redfish_tap_read(client, tap, resource, &reading, &err), &err))
            REQUIRE(!isinf(reading.value) && !(reading.value < 0));
    }
}

static void fuzz_redfish(struct input input)
{
    struct error err = {0};
    AUTO(drop_memory) char *lines = xformat("\n%s", input.text);
    AUTO(drop_redfish_ticket) struct redfish_ticket ticket = {0};
    struct http_server server = {.url = {"https://bmc.invalid", "/", true}};
    struct redfish_client client = {.server = &server,
                                    .credentials = &(struct credentials){0},
                                    .ticket = &ticket,
                                    .timeout_ns = NS_PER_MIN};
    resources = lines;
    if (works(redfish_get(&client, "/redfish/v1", &client.root, &err), &err) && client.root) {
        read_taps(&client, (struct redfish_wish){0});
        read_taps(&client, (struct redfish_wish){.source = REDFISH_FROM_SUPPLIES});
        read_taps(&client, (struct redfish_wish){.all_outlets = true});
    }
    json_decref(client.root);
    resources = NULL;
}

/* Three hours, which are asked for in two pieces. */
static const struct period history = {1700000000 * NS_PER_S, 1700010800 * NS_PER_S};

/* `context` has each part's last moment. */
static void take_sample(void *context, const char *part, const struct site_reading *reading)
{
    const char *key = part ? part : "";
    REQUIRE(isfinite(reading->value) && reading->value >= 0);
    REQUIRE(reading->utc_ns > json_get_integer(context, key));
    REQUIRE(reading->utc_ns > history.from_utc_ns - NS_PER_MIN &&
            reading->utc_ns <= history.to_utc_ns);
    json_put_integer(context, key, reading->utc_ns);
}

static void fetch_samples(struct input input, const char *query, const char *unit,
                          const char *label)
{
    struct error err = {0};
    AUTO(drop_site) struct site site = {0};
    AUTO(drop_json) json_t *last = json_object();
    AUTO(drop_json) json_t *file =
        json_pack("{s{ss ss ss ss ss ss*}}", "meters", "name", "m", "type", "prometheus", "url",
                  "https://monitor.invalid", "query", query, "unit", unit, "part_label", label);
    struct credentials credentials = {0};
    void *session = NULL;
    REQUIRE(site_from_json(file, ".", &site, &err) == 0);
    REQUIRE(prometheus_poller.open(site.meters, &credentials, &session, &err) == 0);
    answers = input.text;
    works(prometheus_poller.history(session, history, &(struct poll_sink){take_sample, NULL, last},
                                    &err),
          &err);
    answers = NULL;
    prometheus_poller.close(session);
}

static void fuzz_samples(struct input input)
{
    fetch_samples(input, "pdu_kwh", "kWh", "node");
    fetch_samples(input, "sum(pdu_watts)", "W", NULL);
}

const struct target reply_targets[] = {
    {"prometheus", fuzz_prometheus}, {"events", fuzz_events},   {"http", fuzz_http},
    {"redfish", fuzz_redfish},       {"samples", fuzz_samples}, {0},
};
