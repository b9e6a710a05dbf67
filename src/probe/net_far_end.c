#include "probe/net_far_end.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/process.h"
#include "probe/net_traffic.h"

#define INVITATION_WAIT_NS (30 * NS_PER_S)
#define STOP_GRACE_NS NS_PER_S
enum { INVITATION_LIMIT_BYTES = 1024, LAST_WORDS_BYTES = 280 };

/* Differs between machines. NULL if unknown. */
static char *boot_id(const struct host *host)
{
    return host_line(host, "proc/sys/kernel/random/boot_id");
}

static char *invitation_line(const struct host *host, const struct net_invitation *invitation,
                             struct net_schedule schedule)
{
    AUTO(drop_json) json_t *message = json_document();
    AUTO(drop_memory) char *boot = boot_id(host);
    json_put_text(message, "release", RACKDYNO_VERSION);
    json_put_text(message, "boot_id", boot);
    json_put_text(message, "address", net_address_format(&invitation->address).text);
    json_put_integer(message, "port", net_address_port(&invitation->address));
    json_put_text(message, "token", invitation->token);
    json_put_text(message, "interface", invitation->interface);
    json_put_integer(message, "streams", (int64_t)invitation->streams);
    json_put_integer(message, "timeout_ns", invitation->timeout_ns);
    json_put_integer(message, "ping_ns", schedule.ping_ns);
    json_put_integer(message, "flow_ns", schedule.flow_ns);
    AUTO(drop_memory) char *text = json_canonical(message);
    return xformat("%s\n", text);
}

int far_end_start(const struct host *host, const char *launcher,
                  const struct net_invitation *invitation, struct net_schedule schedule,
                  struct far_end *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist argv = {0};
    strlist_split(&argv, launcher, " ");
    strlist_adopt(&argv, path_beside_program("rackdyno-node"));
    strlist_split(&argv, "probe network --" NET_FAR_END_OPTION, " ");
    AUTO(drop_pipe) struct pipe input = {{-1, -1}};
    AUTO(drop_pipe) struct pipe output = {{-1, -1}};
    if (pipe2(input.ends, O_CLOEXEC) < 0 || pipe2(output.ends, O_CLOEXEC) < 0 ||
        fcntl(output.ends[0], F_SETFL, O_NONBLOCK) < 0)
        return error_from_errno(err, errno, "cannot start the far end");
    /* It fits the pipe, so it can wait there for however long the launcher takes. */
    AUTO(drop_memory) char *line = invitation_line(host, invitation, schedule);
    struct spawn spawn = {.argv = argv.items,
                          .stdin_fd = input.ends[0],
                          .stdout_fd = output.ends[1],
                          .stderr_fd = output.ends[1],
                          .die_with_us = true};
    if (fd_write_all(input.ends[1], line, strlen(line), err) < 0 ||
        process_start(&spawn, &out->pid, err) < 0)
        return error_hint(err, "the launcher must be a command such as 'ssh n2'");
    out->fd = output.ends[0];
    output.ends[0] = -1;
    return 0;
}

char *far_end_stop(struct far_end *far, int64_t patience_ns)
{
    int status;
    if (!process_wait(far->pid, clock_mono_ns() + patience_ns, &status))
        process_stop(far->pid, STOP_GRACE_NS);
    char printed[1 << 16];
    ssize_t got = read(far->fd, printed, sizeof printed);
    drop_fd(&far->fd);
    size_t length = got > 0 ? (size_t)got : 0;
    size_t skipped = length > LAST_WORDS_BYTES ? length - LAST_WORDS_BYTES : 0;
    AUTO(drop_text) struct text text = {0};
    AUTO(drop_strlist) struct strlist lines = {0};
    text_add_printable(&text, printed + skipped, length - skipped);
    strlist_split(&lines, text_str(&text), "\n");
    return strlist_join(&lines, "; ");
}

/* NULL unless a line of JSON comes in time. */
static json_t *read_message(int fd)
{
    char line[INVITATION_LIMIT_BYTES];
    int64_t deadline_ns = clock_mono_ns() + INVITATION_WAIT_NS;
    for (size_t length = 0; length < sizeof line; length++) {
        struct pollfd watch = {.fd = fd, .events = POLLIN};
        int64_t left_ms = (deadline_ns - clock_mono_ns()) / NS_PER_MS;
        if (left_ms <= 0 || poll(&watch, 1, (int)left_ms) <= 0 || read(fd, &line[length], 1) != 1)
            break;
        if (line[length] == '\n')
            return json_loadb(line, length, 0, NULL);
    }
    return NULL;
}

static bool is_duration(int64_t ns)
{
    return ns >= NS_PER_US && ns <= INT64_MAX / 4;
}

static int read_invitation(const json_t *message, struct net_invitation *out,
                           struct net_schedule *schedule, struct error *err)
{
    const char *release = json_get_text(message, "release");
    if (release && !str_equal(release, RACKDYNO_VERSION)) {
        error_set(err, ERR_DENIED, "the far end is release %s, and the near end %s",
                  RACKDYNO_VERSION, release);
        return error_hint(err, "install the same release on both nodes");
    }
    const char *address = json_get_text(message, "address");
    const char *token = json_get_text(message, "token");
    const char *interface = json_get_text(message, "interface");
    out->streams = (size_t)json_get_integer(message, "streams");
    out->timeout_ns = json_get_integer(message, "timeout_ns");
    schedule->ping_ns = json_get_integer(message, "ping_ns");
    schedule->flow_ns = json_get_integer(message, "flow_ns");
    if (!release || !address || !token || !interface || strlen(token) != NET_TOKEN_LENGTH ||
        !net_address_parse(address, (uint16_t)json_get_integer(message, "port"), &out->address) ||
        out->streams < 1 || out->streams > NET_MAX_STREAMS || !is_duration(out->timeout_ns) ||
        !is_duration(schedule->ping_ns) || !is_duration(schedule->flow_ns)) {
        error_set(err, ERR_INPUT, "no invitation came on standard input");
        return error_hint(err, "only the probe starts a far end, and its launcher must forward "
                               "standard input");
    }
    snprintf(out->token, sizeof out->token, "%s", token);
    snprintf(out->interface, sizeof out->interface, "%s", interface);
    return 0;
}

static int choose_interface(const struct net_invitation *invitation, struct net_interface *out,
                            struct error *err)
{
    const struct net_address *to = &invitation->address;
    if (invitation->interface[0])
        return net_interface_named(invitation->interface, to->any.sa_family, out, err);
    if (net_interface_towards(to, out))
        return 0;
    return error_set(err, ERR_DENIED, "there is no route to %s", net_address_format(to).text);
}

int far_end_serve(const struct host *host, struct error *err)
{
    AUTO(drop_json) json_t *message = read_message(STDIN_FILENO);
    struct net_invitation invitation = {0};
    struct net_schedule schedule;
    if (read_invitation(message, &invitation, &schedule, err) < 0)
        return -1;
    AUTO(drop_memory) char *boot = boot_id(host);
    const char *near_boot = json_get_text(message, "boot_id");
    bool loopback = net_address_is_loopback(&invitation.address);
    /* The same port on this machine's loopback would be a stranger's. */
    if (loopback && boot && near_boot && !str_equal(boot, near_boot))
        return error_set(err, ERR_DENIED,
                         "the near end listens on loopback, but is another machine");

    struct net_interface from;
    AUTO(drop_net_link) struct net_link link = {0};
    if (choose_interface(&invitation, &from, err) < 0 ||
        net_link_join(&invitation, &from, &link, err) < 0)
        return -1;
    struct net_greeting greeting = {.same_machine =
                                        (char)(loopback || (boot && str_equal(boot, near_boot)))};
    memcpy(greeting.interface, from.name, sizeof from.name);
    struct net_flow flow;
    if (net_link_send(&link, &greeting, sizeof greeting, err) < 0 ||
        net_echo(&link, schedule.ping_ns, err) < 0 ||
        net_drain(&link, schedule.flow_ns, &flow, err) < 0)
        return -1;
    return net_pour(&link, schedule.flow_ns, &flow, err);
}
