#include <math.h>

#include "base/file.h"
#include "demo/machine.h"
#include "demo/parts.h"
#include "site/hour_writer.h"

#define CARBON_FILE "carbon.csv"
#define STEP_NS (20 * NS_PER_S)
enum { DAYS = 7, MINUTE_STEPS = 3, HOUR_STEPS = 60 * MINUTE_STEPS, DAY_STEPS = 24 * HOUR_STEPS };
enum { STEPS = DAYS * DAY_STEPS, JOB_STEPS = 150 * MINUTE_STEPS };
/* The first rack's PDU does not answer for three hours. */
enum { GAP_FROM = 3 * DAY_STEPS + 9 * HOUR_STEPS, GAP_TO = GAP_FROM + 3 * HOUR_STEPS };

static int64_t start_of(const struct demo *demo)
{
    return demo->day_utc_ns - (DAYS - 1) * NS_PER_DAY;
}

/* Whether users' jobs are kept out. */
static bool is_closed(const struct demo *demo, int step)
{
    int64_t into_day_ns = start_of(demo) + step * STEP_NS - demo->day_utc_ns;
    return into_day_ns >= DAY_CHECK_NS - NS_PER_H / 2 && into_day_ns < DAY_REOPENING_NS;
}

/* 1 in the early afternoon, and -1 at night. */
static double daylight(int64_t utc_ns)
{
    return cos(2 * M_PI * (double)((utc_ns - 13 * NS_PER_H) % NS_PER_DAY) / (double)NS_PER_DAY);
}

/* A grid with some sun, and wind that changes from day to day. */
static int write_carbon(const struct demo *demo, const char *folder, struct error *err)
{
    AUTO(drop_text) struct text table = {0};
    text_add(&table, "time,carbon_g_per_kwh\n");
    for (int hour = 0; hour <= DAYS * 24; hour++) {
        int64_t utc_ns = start_of(demo) + hour * NS_PER_H;
        double late = hour % 24 / 24.0;
        double wind = (1 - late) * demo_chance(demo, "wind %d", hour / 24) +
                      late * demo_chance(demo, "wind %d", hour / 24 + 1);
        text_format(&table, "%s,%.0f\n", time_format(utc_ns).text,
                    340 - 150 * wind - 130 * fmax(0, daylight(utc_ns)));
    }
    return demo_write(folder, CARBON_FILE, text_str(&table), err);
}

static size_t count_rack_mates(const struct demo *demo, size_t first)
{
    size_t end = first;
    while (end < demo->node_count && str_equal(demo->nodes[end].rack, demo->nodes[first].rack))
        end++;
    return end - first;
}

static int keep_site(const struct demo *demo, const char *folder, struct error *err)
{
    AUTO(drop_json) json_t *json =
        json_pack("{ss ss sf ss s{s{ss s{ss}}}}", "name", "simulated-hall", "cluster", DEMO_CLUSTER,
                  "pue", 1.2, "carbon", CARBON_FILE, "defaults", "snmp", "host", "{name}.invalid",
                  "credentials", "env", "PDU");
    json_t *racks = json_put_array(json, "racks");
    for (size_t first = 0, count; first < demo->node_count; first += count) {
        count = count_rack_mates(demo, first);
        AUTO(drop_memory) char *pdu = demo_pdu_name(&demo->nodes[first]);
        AUTO(drop_strlist) struct strlist names = {0};
        for (size_t i = 0; i < count; i++)
            strlist_add(&names, demo->nodes[first + i].name);
        AUTO(drop_memory) char *nodes = strlist_join(&names, ",");
        json_array_append_new(
            racks, json_pack("{ss s{ss ss} s{ss si s[o]}}", "name", demo->nodes[first].rack, "pdus",
                             "name", pdu, "interval", "1m", "nodes", "name", nodes, "cores",
                             DEMO_CORES, "feeds", json_sprintf("%s/[1-%zu]", pdu, count)));
    }
    AUTO(drop_site) struct site site = {0};
    if (site_from_json(json, folder, &site, err) < 0)
        return -1;
    return recording_keep_site(demo->workspace->root, start_of(demo), &site, err);
}

/* Fills in the node's mean wall power in each step: users' jobs, and our own spells. */
static void simulate_node(const struct demo *demo, const struct demo_node *node, double *power_w)
{
    uint64_t random = demo_sequence(demo, node->name);
    double full_w = node->gpu_count ? 1350 : 360;
    double job_w = 0;
    for (int step = 0, job_end = 0; step < STEPS; step++) {
        int64_t utc_ns = start_of(demo) + step * STEP_NS;
        if (step == job_end) {
            bool busy = demo_chance_next(&random) < 0.3 + 0.35 * daylight(utc_ns);
            job_w = busy ? full_w * (0.75 + 0.25 * demo_chance_next(&random)) : 0;
            job_end += (int)(JOB_STEPS * (1.1 + demo_chance_next(&random)));
        }
        power_w[step] = is_closed(demo, step) ? 0 : job_w * (1 + 0.05 * demo_chance_next(&random));
    }
    for (const struct demo_spell *spell = demo->spells; spell < demo->spells + demo->spell_count;
         spell++)
        if (spell->node == node && spell->from_utc_ns >= start_of(demo))
            for (int64_t at_ns = spell->from_utc_ns; at_ns < spell->to_utc_ns; at_ns += STEP_NS)
                power_w[(at_ns - start_of(demo)) / STEP_NS] += spell->extra_w;
    for (int step = 0; step < STEPS; step++)
        power_w[step] =
            machine_wall_w(node, power_w[step]) * (1 + 0.004 * demo_chance_next(&random));
}

/* A counter, as the meter shows it at the start of each step. */
struct counter {
    char *channel;
    double energy_j;
    double *power_w; /* in each step */
    bool outlet;
};

struct counters {
    struct counter *items;
    size_t count;
};

static void drop_counters(struct counters *counters)
{
    for (size_t i = 0; i < counters->count; i++) {
        free(counters->items[i].channel);
        free(counters->items[i].power_w);
    }
    free(counters->items);
}

static double *add_counter(struct counters *counters, char *channel, bool outlet)
{
    struct counter *counter = APPEND(counters->items, counters->count);
    counter->channel = channel;
    counter->outlet = outlet;
    counter->power_w = xcalloc(STEPS, sizeof *counter->power_w);
    return counter->power_w;
}

static void add_rack(const struct demo *demo, size_t first, struct counters *counters)
{
    AUTO(drop_memory) char *pdu = demo_pdu_name(&demo->nodes[first]);
    double *rack_w = add_counter(counters, xstrdup(pdu), false);
    for (size_t i = 0; i < count_rack_mates(demo, first); i++) {
        double *node_w = add_counter(counters, xformat("%s/%zu", pdu, i + 1), true);
        simulate_node(demo, &demo->nodes[first + i], node_w);
        for (int step = 0; step < STEPS; step++)
            rack_w[step] += node_w[step];
    }
}

/* To keep the demo small, outlets are read only around the runs. */
static bool is_read(const struct demo *demo, const struct counter *counter, int step)
{
    return counter->outlet ? is_closed(demo, step) : step % MINUTE_STEPS == 0;
}

static int write_readings(const struct demo *demo, struct counters *counters, struct error *err)
{
    AUTO(drop_hour_writer) struct hour_writer writer = {.workspace_folder = demo->workspace->root};
    for (int step = 0; step < STEPS; step++) {
        for (size_t i = 0; i < counters->count; i++) {
            struct counter *counter = &counters->items[i];
            struct site_reading reading = {.utc_ns = start_of(demo) + step * STEP_NS,
                                           .kind = READING_ENERGY_J,
                                           .value = round(counter->energy_j),
                                           .resolution = 1};
            bool silent = i == 0 && step > GAP_FROM && step < GAP_TO;
            /* It lost power, and counts from zero again. */
            reading.reset = i == 0 && step == GAP_TO;
            if (is_read(demo, counter, step) && !silent)
                hour_writer_add(&writer, i, counter->channel, &reading);
            counter->energy_j =
                silent ? 0 : counter->energy_j + counter->power_w[step] * ns_to_s(STEP_NS);
        }
        if ((step + 1) % HOUR_STEPS == 0 && hour_writer_flush(&writer, false, err) < 0)
            return -1;
    }
    return 0;
}

int demo_recording(const struct demo *demo, struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(demo->workspace->root, INPUTS_FOLDER);
    AUTO(drop_fd) int lock = recording_lock(demo->workspace->root, err);
    AUTO(drop_counters) struct counters counters = {0};
    if (lock < 0 || write_carbon(demo, folder, err) < 0 || keep_site(demo, folder, err) < 0)
        return -1;
    for (size_t first = 0; first < demo->node_count; first += count_rack_mates(demo, first))
        add_rack(demo, first, &counters);
    return write_readings(demo, &counters, err);
}
