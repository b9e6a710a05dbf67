#include "job/companion.h"

#include <math.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/process.h"
#include "job/relay.h"
#include "job/station.h"

/* srun has to start a step, and the far node to load its GPU driver. */
#define GREETING_LIMIT_NS (30 * NS_PER_S)
#define SUMMARY_LIMIT_NS (10 * NS_PER_S)
#define LIMIT_PER_NODE_NS (30 * NS_PER_MS)

static void launch(struct companions *companions, const struct allocation_ops *allocation,
                   const struct strlist *nodes, const struct strlist *worker)
{
    int ends[2];
    if (!allocation->remote_prefix || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    AUTO(drop_strlist) struct strlist argv = {0};
    allocation->remote_prefix(nodes, &argv);
    strlist_add_all(&argv, worker);
    strlist_add(&argv, "--companion");
    struct spawn spawn = {
        .argv = argv.items, .stdin_fd = ends[1], .stdout_fd = ends[1], .die_with_us = true};
    struct error err;
    companions->fd = ends[0];
    if (process_start(&spawn, &companions->pid, &err) < 0) {
        fprintf(stderr, "warning: %s\n", err.message);
        companions->pid = 0;
        drop_fd(&companions->fd);
    }
    close(ends[1]);
}

static int64_t deadline_after(const struct companions *companions, int64_t limit_ns)
{
    return clock_mono_ns() + limit_ns + (int64_t)companions->count * LIMIT_PER_NODE_NS;
}

void companions_open(const struct attempt *attempt, const struct allocation_ops *allocation,
                     const struct strlist *worker, struct companions *out)
{
    AUTO(drop_memory) char *here = host_node_name();
    AUTO(drop_strlist) struct strlist others = {0};
    const struct strlist *nodes = &attempt->job->nodes;
    for (size_t i = 0; i < nodes->count; i++) {
        if (str_equal(nodes->items[i], here))
            continue;
        *APPEND(out->items, out->count) = (struct companion){.node = nodes->items[i]};
        strlist_add(&others, nodes->items[i]);
    }
    if (others.count)
        launch(out, allocation, &others, worker);
    if (!out->pid)
        return;
    AUTO(drop_json) json_t *greetings =
        relay_gather(out->fd, out->count, deadline_after(out, GREETING_LIMIT_NS));
    for (size_t i = 0; i < out->count; i++) {
        json_t *hardware = json_object_get(greetings, out->items[i].node);
        out->items[i].hardware = json_object_size(hardware) ? json_incref(hardware) : NULL;
    }
}

void companions_start(struct companions *companions)
{
    if (companions->pid)
        send(companions->fd, "start\n", 6, MSG_NOSIGNAL);
}

void companions_stop(struct companions *companions)
{
    if (companions->pid)
        send(companions->fd, "stop\n", 5, MSG_NOSIGNAL);
}

void companions_collect(struct companions *companions)
{
    if (!companions->pid)
        return;
    int64_t deadline_ns = deadline_after(companions, SUMMARY_LIMIT_NS);
    size_t present = 0;
    for (size_t i = 0; i < companions->count; i++)
        present += companions->items[i].hardware != NULL;
    /* One that greeted too late also sampled too late. It is waited for, but does not count. */
    AUTO(drop_json) json_t *summaries =
        relay_gather(companions->fd, present ? companions->count : 0, deadline_ns);
    for (size_t i = 0; i < companions->count; i++) {
        struct companion *companion = &companions->items[i];
        json_t *summary = json_object_get(summaries, companion->node);
        companion->telemetry = companion->hardware ? json_incref(summary) : NULL;
    }
    int status;
    drop_fd(&companions->fd);
    if (present && !process_wait(companions->pid, deadline_ns, &status))
        fprintf(stderr, "warning: the step that reads the other nodes' meters does not end\n");
    companions->pid = 0;
}

void drop_companions(struct companions *companions)
{
    if (companions->pid)
        drop_fd(&companions->fd);
    for (size_t i = 0; i < companions->count; i++) {
        json_decref(companions->items[i].hardware);
        json_decref(companions->items[i].telemetry);
    }
    free(companions->items);
    *companions = (struct companions){0};
}

/* Groups are alike only if they have as many nodes of each class. */
static char *name_class(json_t *nodes, enum per per)
{
    AUTO(drop_json) json_t *counts = json_object();
    AUTO(drop_strlist) struct strlist classes = {0};
    const char *key;
    json_t *each;
    json_object_foreach (nodes, key, each) {
        const char *class = json_get_text(each, "class");
        class = class ? class : "unknown";
        json_put_integer(counts, class, json_get_integer(counts, class) + 1);
    }
    bool counted = per != PER_PAIR && json_object_size(counts) > 1;
    json_object_foreach (counts, key, each)
        strlist_adopt(&classes, counted ? xformat("%s (%zu)", key, (size_t)json_integer_value(each))
                                        : xstrdup(key));
    strlist_sort_unique(&classes);
    AUTO(drop_memory) char *all = strlist_join(&classes, " + ");
    return per == PER_PAIR ? TAKE(all) : xformat("%zu nodes with %s", json_object_size(nodes), all);
}

static void merge_hardware(const struct companions *companions, const char *here, enum per per,
                           json_t *hardware)
{
    json_t *nodes = json_object();
    json_object_set_new(nodes, here, json_deep_copy(hardware));
    for (size_t i = 0; i < companions->count; i++) {
        json_t *theirs = companions->items[i].hardware;
        json_object_set(nodes, companions->items[i].node, theirs ? theirs : json_null());
    }
    AUTO(drop_memory) char *class = name_class(nodes, per);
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

/* Likewise. */
static double least_over(json_t *nodes, const char *key)
{
    double least = sum_over(nodes, key);
    const char *node;
    json_t *each;
    json_object_foreach (nodes, node, each)
        if (json_get_number(each, key) < least)
            least = json_get_number(each, key);
    return least;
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
    static const char *const averaged[] = {"clock_mhz", "temp_c", "util_pct"};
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
    json_put_number(whole, "coverage", least_over(nodes, "coverage"));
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

void companions_merge(const struct companions *companions, const char *here, enum per per,
                      json_t *result)
{
    json_t *hardware = json_object_get(result, "hardware");
    json_t *telemetry = json_object_get(result, "telemetry");
    if (companions->count && json_is_object(hardware))
        merge_hardware(companions, here, per, hardware);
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

/* False if the other end has gone. */
static bool await_word(void)
{
    char word[16];
    return fgets(word, sizeof word, stdin) != NULL;
}

int companion_serve(const struct attempt *attempt, struct error *err)
{
    AUTO(drop_memory) char *here = host_node_name();
    AUTO(drop_memory) char *suffix = xformat("-%s", here);
    AUTO(drop_station) struct station station = {0};
    if (station_open(attempt, suffix, &station, err) < 0) {
        AUTO(drop_json) json_t *nothing = json_object();
        relay_send(here, nothing);
        return error_wrap(err, "%s", here);
    }
    station_take_stock(&station, NULL);
    if (!relay_send(here, station.hardware) || !await_word())
        return 0;
    sampler_start(station.sampler);
    bool wanted = await_word();
    AUTO(drop_json) json_t *summary = station_stop(&station);
    AUTO(drop_json) json_t *warnings = json_from_strlist(&station.warnings);
    json_array_extend(json_object_get(summary, "warnings"), warnings);
    json_put_text(summary, "fault", station.fault);
    if (wanted)
        relay_send(here, summary);
    return 0;
}
