#include "job/companion.h"

#include <math.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "job/station.h"

/* srun has to start a step, and the far node to load its GPU driver. */
#define GREETING_LIMIT_NS (30 * NS_PER_S)
#define SUMMARY_LIMIT_NS (10 * NS_PER_S)

/* The next line that is a JSON object; a site's task prolog may print others. */
static json_t *receive(int fd, int64_t deadline_mono_ns)
{
    AUTO(drop_text) struct text line = {0};
    while (fd >= 0 && clock_mono_ns() < deadline_mono_ns && !interrupt_signal() &&
           line.length < MIB) {
        struct pollfd watch = {.fd = fd, .events = POLLIN};
        char byte;
        if (poll(&watch, 1, 100) <= 0)
            continue;
        if (read(fd, &byte, 1) != 1)
            break;
        text_add_bytes(&line, &byte, 1);
        if (byte != '\n')
            continue;
        json_t *message = text_str(&line)[0] == '{' ? json_loads(text_str(&line), 0, NULL) : NULL;
        if (message)
            return message;
        line.length = 0;
    }
    return NULL;
}

static void launch(struct companion *companion, const struct allocation_ops *allocation,
                   const struct strlist *worker)
{
    int ends[2];
    if (!allocation->remote_prefix || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    AUTO(drop_strlist) struct strlist argv = {0};
    allocation->remote_prefix(companion->node, &argv);
    strlist_add_all(&argv, worker);
    strlist_add(&argv, "--companion");
    struct spawn spawn = {
        .argv = argv.items, .stdin_fd = ends[1], .stdout_fd = ends[1], .die_with_us = true};
    struct error err;
    companion->fd = ends[0];
    if (process_start(&spawn, &companion->pid, &err) < 0)
        fprintf(stderr, "warning: %s\n", err.message);
    close(ends[1]);
}

void companions_open(const struct attempt *attempt, const struct allocation_ops *allocation,
                     const struct strlist *worker, struct companions *out)
{
    AUTO(drop_memory) char *here = host_node_name();
    const struct strlist *nodes = &attempt->job->nodes;
    for (size_t i = 0; i < nodes->count; i++) {
        if (str_equal(nodes->items[i], here))
            continue;
        struct companion *companion = APPEND(out->items, out->count);
        *companion = (struct companion){.node = nodes->items[i], .fd = -1};
        launch(companion, allocation, worker);
    }
    int64_t deadline_ns = clock_mono_ns() + GREETING_LIMIT_NS;
    for (size_t i = 0; i < out->count; i++) {
        out->items[i].hardware = receive(out->items[i].fd, deadline_ns);
        if (!out->items[i].hardware)
            drop_fd(&out->items[i].fd);
    }
}

void companions_start(struct companions *companions)
{
    for (size_t i = 0; i < companions->count; i++)
        if (companions->items[i].fd >= 0)
            send(companions->items[i].fd, "start\n", 6, MSG_NOSIGNAL);
}

void companions_stop(struct companions *companions)
{
    for (size_t i = 0; i < companions->count; i++)
        if (companions->items[i].fd >= 0)
            send(companions->items[i].fd, "stop\n", 5, MSG_NOSIGNAL);
}

void companions_collect(struct companions *companions)
{
    int64_t deadline_ns = clock_mono_ns() + SUMMARY_LIMIT_NS;
    for (size_t i = 0; i < companions->count; i++) {
        struct companion *companion = &companions->items[i];
        int status;
        companion->telemetry = receive(companion->fd, deadline_ns);
        drop_fd(&companion->fd);
        if (companion->telemetry && process_wait(companion->pid, deadline_ns, &status))
            companion->pid = 0;
    }
}

void drop_companions(struct companions *companions)
{
    for (size_t i = 0; i < companions->count; i++) {
        drop_fd(&companions->items[i].fd);
        json_decref(companions->items[i].hardware);
        json_decref(companions->items[i].telemetry);
    }
    free(companions->items);
    *companions = (struct companions){0};
}

static void merge_hardware(const struct companions *companions, const char *here, json_t *hardware)
{
    json_t *nodes = json_object();
    AUTO(drop_strlist) struct strlist classes = {0};
    json_object_set_new(nodes, here, json_deep_copy(hardware));
    for (size_t i = 0; i < companions->count; i++) {
        json_t *theirs = companions->items[i].hardware;
        json_object_set(nodes, companions->items[i].node, theirs ? theirs : json_null());
    }
    const char *node;
    json_t *each;
    json_object_foreach (nodes, node, each) {
        const char *class = json_get_text(each, "class");
        strlist_add(&classes, class ? class : "unknown");
    }
    strlist_sort_unique(&classes);
    AUTO(drop_memory) char *class = strlist_join(&classes, " + ");
    json_put_text(hardware, "class", class);
    json_object_set_new(hardware, "nodes", nodes);
}

/* NaN if any node lacks the figure: a part must not pass for the whole. */
static double sum_over(json_t *nodes, const char *key)
{
    double sum = 0;
    const char *node;
    json_t *each;
    json_object_foreach (nodes, node, each)
        sum += json_get_number(each, key);
    return sum;
}

static void add_words(json_t *whole, const json_t *part, const char *key)
{
    AUTO(drop_strlist) struct strlist words = {0};
    json_get_strlist(whole, key, &words);
    json_get_strlist(part, key, &words);
    strlist_sort_unique(&words);
    json_object_set_new(whole, key, json_from_strlist(&words));
}

static void add_node_remarks(json_t *whole, const char *node, json_t *part)
{
    const char *reason = json_is_object(part) ? json_get_text(part, "reason")
                                              : "its meters did not answer: see the job's log";
    if (reason && !json_get_text(whole, "reason"))
        json_object_set_new(whole, "reason", json_sprintf("%s: %s", node, reason));
    if (json_is_true(json_object_get(part, "estimated")))
        json_put_bool(whole, "estimated", true);
    if (!str_equal(json_get_text(part, "boundary"), json_get_text(whole, "boundary")))
        json_put_text(whole, "boundary", "device");
    add_words(whole, part, "scopes");
    add_words(whole, part, "throttle_reasons");
    AUTO(drop_strlist) struct strlist warnings = {0};
    json_get_strlist(part, "warnings", &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        json_array_append_new(json_object_get(whole, "warnings"),
                              json_sprintf("%s: %s", node, warnings.items[i]));
}

static json_t *merge_telemetry(const struct companions *companions, const char *here, json_t *ours)
{
    static const char *const summed[] = {"energy_j", "mean_power_w", "steady_power_w",
                                         "memory_power_w"};
    static const char *const averaged[] = {"coverage", "clock_mhz", "temp_c", "util_pct"};
    json_t *nodes = json_object();
    json_object_set(nodes, here, ours);
    for (size_t i = 0; i < companions->count; i++) {
        json_t *theirs = companions->items[i].telemetry;
        json_object_set(nodes, companions->items[i].node, theirs ? theirs : json_null());
    }
    json_t *whole = json_object();
    json_object_set(whole, "started", json_object_get(ours, "started"));
    json_object_set(whole, "elapsed_s", json_object_get(ours, "elapsed_s"));
    for (size_t i = 0; i < COUNT_OF(summed); i++)
        json_put_number(whole, summed[i], sum_over(nodes, summed[i]));
    json_put_number(whole, "edp_js",
                    sum_over(nodes, "energy_j") * json_get_number(ours, "elapsed_s"));
    for (size_t i = 0; i < COUNT_OF(averaged); i++)
        json_put_number(whole, averaged[i],
                        sum_over(nodes, averaged[i]) / (double)json_object_size(nodes));
    json_put_text(whole, "boundary", json_get_text(ours, "boundary"));
    json_put_bool(whole, "estimated", false);
    json_put_text(whole, "reason", NULL);
    json_put_array(whole, "warnings");
    const char *node;
    json_t *each;
    json_object_foreach (nodes, node, each)
        add_node_remarks(whole, node, each);
    json_object_set_new(whole, "nodes", nodes);
    return whole;
}

void companions_merge(const struct companions *companions, json_t *result)
{
    AUTO(drop_memory) char *here = host_node_name();
    json_t *hardware = json_object_get(result, "hardware");
    json_t *telemetry = json_object_get(result, "telemetry");
    if (companions->count && json_is_object(hardware))
        merge_hardware(companions, here, hardware);
    if (companions->count && json_is_object(telemetry))
        json_object_set_new(result, "telemetry", merge_telemetry(companions, here, telemetry));
    for (size_t i = 0; i < companions->count; i++) {
        const struct companion *companion = &companions->items[i];
        const char *fault = json_get_text(companion->telemetry, "fault");
        const char *earlier = json_get_text(result, "fault");
        if (fault)
            json_object_set_new(result, "fault",
                                json_sprintf("%s%s%s: %s", earlier ? earlier : "",
                                             earlier ? "; " : "", companion->node, fault));
    }
}

/* Sends `message` as a line and waits for a line in reply. False if the other end has gone. */
static bool exchange(const json_t *message)
{
    char reply[16];
    if (message) {
        AUTO(drop_memory) char *line = json_canonical(message);
        printf("%s\n", line);
    }
    return fflush(stdout) == 0 && fgets(reply, sizeof reply, stdin);
}

int companion_serve(const struct attempt *attempt, struct error *err)
{
    AUTO(drop_memory) char *here = host_node_name();
    AUTO(drop_memory) char *suffix = xformat("-%s", here);
    AUTO(drop_station) struct station station = {0};
    if (station_open(attempt, suffix, &station, err) < 0)
        return -1;
    station_take_stock(&station, NULL);
    if (!exchange(station.hardware))
        return 0;
    sampler_start(station.sampler);
    bool wanted = exchange(NULL);
    AUTO(drop_json) json_t *summary = station_stop(&station);
    AUTO(drop_json) json_t *warnings = json_from_strlist(&station.warnings);
    json_array_extend(json_object_get(summary, "warnings"), warnings);
    json_put_text(summary, "fault", station.fault);
    AUTO(drop_memory) char *line = json_canonical(summary);
    if (wanted)
        printf("%s\n", line);
    return 0;
}
