#include "probe/network.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/env.h"
#include "probe/net_far_end.h"
#include "probe/net_traffic.h"

/* How long the launcher gets to end by itself. */
#define AFTER_SUCCESS_NS (10 * NS_PER_S)
#define AFTER_FAILURE_NS (500 * NS_PER_MS)

struct network_args {
    const char *interface, *launcher, *peer;
    int64_t streams, timeout_ns;
    bool far_end;
};

static const struct option_spec network_options[] = {
    {.name = "interface",
     .value_name = "NAME",
     .help = "The interface of both nodes (default the one that leads to the peer)",
     OPT_TEXT(struct network_args, interface)},
    {.name = "streams",
     .value_name = "N",
     .fallback = "4",
     .min = "1",
     .max = "64",
     .help = "TCP connections, each with a thread at both ends",
     OPT_INTEGER(struct network_args, streams)},
    {.name = "timeout",
     .value_name = "TIME",
     .fallback = "30s",
     .min = "100ms",
     .max = "1h",
     .help = "The longest wait for the far end to start or to answer",
     OPT_DURATION_NS(struct network_args, timeout_ns)},
    {.name = "launcher",
     .value_name = "WORDS",
     .help = "Outside a plan: what runs a program on the other node, such as 'ssh n2'",
     OPT_TEXT(struct network_args, launcher)},
    {.name = "peer",
     .value_name = "NAME",
     .help = "Outside a plan: the other node's name or address, to choose the interface by",
     OPT_TEXT(struct network_args, peer)},
    {.name = NET_FAR_END_OPTION,
     .help = "Be the far end; only the probe itself needs this",
     OPT_FLAG(struct network_args, far_end)},
    {0},
};

struct session {
    const char *peer; /* NULL if unnamed */
    struct net_interface interface;
    struct net_invitation invitation;
    struct net_schedule schedule;
    struct net_greeting greeting;
    size_t strangers;
    struct histogram round_trips;
    struct net_flow out, in;
};

static int measure(struct session *session, int *listener_fd, int lifeline_fd, struct error *err)
{
    AUTO(drop_net_link) struct net_link link = {0};
    if (net_link_accept(*listener_fd, &session->invitation, lifeline_fd, &link, &session->strangers,
                        err) < 0)
        return error_hint(err,
                          "check the launcher, that rackdyno-node has the same path on both nodes, "
                          "and that no firewall closes %s; or set the option interface",
                          session->interface.name);
    drop_fd(listener_fd);
    if (net_link_receive(&link, &session->greeting, sizeof session->greeting, err) < 0 ||
        net_ping(&link, session->schedule.ping_ns, &session->round_trips, err) < 0 ||
        net_pour(&link, session->schedule.flow_ns, &session->out, err) < 0 ||
        net_drain(&link, session->schedule.flow_ns, &session->in, err) < 0)
        return error_hint(err, "check the other node, and the link and MTU of %s on both",
                          session->interface.name);
    session->greeting.interface[IF_NAMESIZE - 1] = '\0';
    return 0;
}

static int measure_with_far_end(const struct host *host, const char *launcher,
                                struct session *session, struct error *err)
{
    AUTO(drop_fd) int listener_fd = net_listen(&session->invitation, err);
    struct far_end far = {.fd = -1};
    if (listener_fd < 0 ||
        far_end_start(host, launcher, &session->invitation, session->schedule, &far, err) < 0)
        return -1;
    int status = measure(session, &listener_fd, far.fd, err);
    AUTO(drop_memory)
    char *last_words = far_end_stop(&far, status < 0 ? AFTER_FAILURE_NS : AFTER_SUCCESS_NS);
    if (status == 0)
        return 0;
    size_t length = strlen(err->message);
    if (last_words[0])
        snprintf(err->message + length, sizeof err->message - length, " (the far end printed: %s)",
                 last_words);
    return error_wrap(err, "TCP with %s", session->peer ? session->peer : "the peer");
}

static void describe(const struct session *session, json_t *details)
{
    json_put_text(details, "transport", "tcp");
    json_put_text(details, "peer", session->peer);
    json_put_text(details, "interface", session->interface.name);
    json_put_text(details, "peer_interface", session->greeting.interface);
    json_put_text(details, "address", net_address_format(&session->interface.address).text);
    json_put_bool(details, "same_machine", session->greeting.same_machine);
    json_put_integer(details, "streams", (int64_t)session->invitation.streams);
    json_put_integer(details, "round_trips", (int64_t)session->round_trips.count);
    json_put_integer(details, "out_bytes", (int64_t)session->out.bytes);
    json_put_number(details, "out_elapsed_s", ns_to_s(session->out.elapsed_ns));
    json_put_integer(details, "in_bytes", (int64_t)session->in.bytes);
    json_put_number(details, "in_elapsed_s", ns_to_s(session->in.elapsed_ns));
    json_put_integer(details, "refused_connections", (int64_t)session->strangers);
}

static void report(const struct session *session, struct probe_result *result)
{
    struct metrics *metrics = &result->metrics;
    /* Bytes per nanosecond are GB/s. */
    double out = (double)session->out.bytes / (double)session->out.elapsed_ns;
    double in = (double)session->in.bytes / (double)session->in.elapsed_ns;
    metrics_add(metrics, "bandwidth", fmin(out, in), "GB/s", BETTER_HIGHER);
    metrics_add(metrics, "latency", histogram_quantile_us(&session->round_trips, 0.5) / 2, "us",
                BETTER_LOWER);
    metrics_add(metrics, "latency_p99", histogram_quantile_us(&session->round_trips, 0.99) / 2,
                "us", BETTER_NEITHER);
    metrics_add(metrics, "bandwidth_out", out, "GB/s", BETTER_NEITHER);
    metrics_add(metrics, "bandwidth_in", in, "GB/s", BETTER_NEITHER);
    if (session->greeting.same_machine)
        strlist_add(&result->warnings,
                    "both ends are one machine, so this is the speed of its TCP stack, not a link");
}

static int network_run(const struct probe_request *request, struct probe_result *result,
                       struct error *err)
{
    const struct network_args *args = request->args;
    if (args->far_end)
        return far_end_serve(request->host, err);
    const char *launcher = args->launcher ? args->launcher : env_get("RACKDYNO_PEER_LAUNCHER");
    if (!launcher) {
        error_set(err, ERR_UNAVAILABLE, "there is no other node to measure TCP with");
        return error_hint(err, "run it from a plan on a Slurm cluster, or say how to reach one, as "
                               "in --launcher 'ssh n2' --peer n2");
    }
    AUTO(drop_memory) struct session *session = xcalloc(1, sizeof *session);
    session->peer = args->peer || args->launcher ? args->peer : env_get("RACKDYNO_PEER");
    struct net_interface *interface = &session->interface;
    if (args->interface ? net_interface_named(args->interface, AF_UNSPEC, interface, err) < 0
                        : net_interface_default(request->host, session->peer, interface, err) < 0)
        return -1;
    session->invitation = (struct net_invitation){.address = interface->address,
                                                  .streams = (size_t)args->streams,
                                                  .timeout_ns = args->timeout_ns};
    if (args->interface)
        memcpy(session->invitation.interface, interface->name, sizeof interface->name);
    session->schedule.ping_ns = request->duration_ns / 10;
    session->schedule.flow_ns = (request->duration_ns - session->schedule.ping_ns) / 2;
    if (measure_with_far_end(request->host, launcher, session, err) < 0) {
        /* There is a partner, so nothing that is missing now is so by design. */
        err->kind = err->kind == ERR_UNAVAILABLE ? ERR_DENIED : err->kind;
        return -1;
    }

    describe(session, result->details);
    if (session->out.wrong || session->in.wrong)
        result->invalid = xformat("the data sent %s the peer did not arrive as it was sent",
                                  session->out.wrong ? "to" : "by");
    else
        report(session, result);
    return 0;
}

static int network_check(const struct probe_request *request, char **found, struct error *err)
{
    const struct network_args *args = request->args;
    struct net_interface interface;
    if (args->interface && net_interface_named(args->interface, AF_UNSPEC, &interface, err) < 0)
        return -1;
    *found = xstrdup(args->interface ? args->interface : "the interface that leads to the peer");
    return 0;
}

const struct probe_ops network_probe = {
    .name = "network",
    .summary = "Bandwidth and latency of TCP (not RDMA) between two nodes",
    .per = PER_PAIR,
    .options = network_options,
    .args_size = sizeof(struct network_args),
    .run = network_run,
    .check = network_check,
};
