#include "site/wall.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "site/recording.h"
#include "site/wall_feed.h"
#include "site/wall_files.h"
#include "site/wall_share.h"
#include "store/results_schema.h"

/* Runs are joined in batches that hold about so many readings of each kind in memory. */
#define BATCH_READINGS 2e6
/* No batch spans the idle weeks of a sweep that was resumed. */
#define BATCH_SPAN_NS (24 * NS_PER_H)
#define LONGEST_RUN_S (400 * 86400.0)
#define RECORDER_SILENCE_NS (10 * NS_PER_S)
#define LONGEST_WAIT_NS (2 * NS_PER_S)

struct entry {
    const struct run *run;
    struct wall_power *wall;
    struct period period;
    struct strlist feeds;
};

bool wall_period_of(const struct run *run, struct period *out)
{
    if (run->time_utc_ns <= 0 || !(run->elapsed_s > 0 && run->elapsed_s < LONGEST_RUN_S))
        return false;
    *out = (struct period){run->time_utc_ns, run->time_utc_ns + llround(run->elapsed_s * 1e9)};
    return true;
}

static void refuse_all(struct entry *entries, size_t count, const struct error *cause)
{
    for (size_t i = 0; i < count; i++)
        if (!entries[i].wall->reason)
            entries[i].wall->reason = error_sentence(cause);
}

static int find_feeds(const struct site *site, const struct run *run, struct strlist *feeds,
                      struct error *err)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    strlist_split(&nodes, run->nodes, ",");
    for (size_t i = 0; i < nodes.count; i++)
        if (wall_feeds_of(site, run->cluster, nodes.items[i], feeds, err) < 0)
            return -1;
    return nodes.count ? 0 : error_set(err, ERR_INPUT, "the run names no node");
}

/* `later` is the site at the run's end, or NULL if it is the same. */
static void give_feeds(const struct site *site, const struct site *later, struct entry *entry)
{
    AUTO(drop_strlist) struct strlist after = {0};
    struct error cause;
    if (find_feeds(site, entry->run, &entry->feeds, &cause) < 0 ||
        (later && find_feeds(later, entry->run, &after, &cause) < 0)) {
        refuse_all(entry, 1, &cause);
        return;
    }
    AUTO(drop_memory) char *later_feeds = strlist_join(&after, "+");
    entry->wall->feeds = strlist_join(&entry->feeds, "+");
    if (later && !str_equal(later_feeds, entry->wall->feeds))
        entry->wall->reason = xstrdup("the recorded site changed the node's feeds during the run");
}

static struct period span_of(const struct entry *entries, size_t count)
{
    struct period span = entries[0].period;
    for (size_t i = 1; i < count; i++)
        if (entries[i].period.to_utc_ns > span.to_utc_ns)
            span.to_utc_ns = entries[i].period.to_utc_ns;
    return span;
}

static int64_t shortest_interval_ns(const struct site *site)
{
    int64_t least_ns = NS_PER_H;
    for (size_t i = 0; i < site->meter_count; i++)
        least_ns = site->meters[i].interval_ns < least_ns ? site->meters[i].interval_ns : least_ns;
    return least_ns;
}

static void read_feeds(const char *root, const struct site *site, struct entry *entries,
                       size_t count)
{
    AUTO(drop_strlist) struct strlist channels = {0};
    AUTO(drop_gauges) struct gauges gauges = {0};
    struct period span = span_of(entries, count);
    int64_t span_ns = span.to_utc_ns - span.from_utc_ns;
    for (size_t i = 0; i < count; i++)
        if (!entries[i].wall->reason)
            strlist_add_all(&channels, &entries[i].feeds);
    strlist_sort_unique(&channels);
    if (!channels.count)
        return;
    double readings = (double)channels.count * (double)span_ns / (double)shortest_interval_ns(site);
    if (count > 1 && (readings > BATCH_READINGS || span_ns > BATCH_SPAN_NS)) {
        read_feeds(root, site, entries, count / 2);
        read_feeds(root, site, entries + count / 2, count - count / 2);
        return;
    }
    struct error cause;
    if (gauges_from_recording(root, &channels, span, &gauges, &cause) < 0)
        refuse_all(entries, count, &cause);
    wall_sort_gauges(&gauges);
    for (struct entry *entry = entries; entry < entries + count; entry++) {
        struct wall_sum sum;
        if (entry->wall->reason)
            continue;
        if (wall_sum_feeds(site, &gauges, &entry->feeds, entry->period, &sum, &cause) < 0) {
            refuse_all(entry, 1, &cause);
        } else {
            entry->wall->node_power_w = sum.power_w;
            entry->wall->coverage = sum.coverage;
        }
    }
}

/* Halves the runs until one site holds for all of them. */
static void join_by_site(const char *root, struct entry *entries, size_t count)
{
    AUTO(drop_site) struct site site = {0};
    AUTO(drop_site) struct site later = {0};
    struct period span = span_of(entries, count);
    struct error cause;
    bool changes = wall_hash_sites(HASH_START, root, span.from_utc_ns) !=
                   wall_hash_sites(HASH_START, root, span.to_utc_ns);
    if (changes && count > 1) {
        join_by_site(root, entries, count / 2);
        join_by_site(root, entries + count / 2, count - count / 2);
        return;
    }
    if (recording_site(root, span.from_utc_ns, &site, &cause) < 0 ||
        (changes && recording_site(root, span.to_utc_ns, &later, &cause) < 0)) {
        refuse_all(entries, count, &cause);
        return;
    }
    for (size_t i = 0; i < count; i++)
        give_feeds(&site, changes ? &later : NULL, &entries[i]);
    read_feeds(root, &site, entries, count);
}

static int by_start(const void *a, const void *b)
{
    int64_t left = ((const struct entry *)a)->period.from_utc_ns;
    int64_t right = ((const struct entry *)b)->period.from_utc_ns;
    return (left > right) - (left < right);
}

struct wall_powers wall_join(const struct workspace *workspace, const struct runs *runs)
{
    struct wall_powers walls = {xcalloc(runs->count, sizeof *walls.items), runs->count, false};
    AUTO(drop_memory) struct entry *entries = NULL;
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++) {
        struct wall_power *wall = &walls.items[i];
        struct period period;
        *wall = (struct wall_power){.energy_j = NAN,
                                    .mean_power_w = NAN,
                                    .node_power_w = NAN,
                                    .coverage = NAN,
                                    .rest_power_w = NAN,
                                    .overhead_w = NAN};
        if (!wall_period_of(&runs->items[i], &period))
            wall->reason = xstrdup(WALL_NOT_RUN);
        else if (wall_hash_readings(HASH_START, workspace->root, period) == HASH_START)
            wall->reason = xstrdup(WALL_NOT_RECORDED);
        else
            *APPEND(entries, count) = (struct entry){&runs->items[i], wall, period, {0}};
    }
    if (!count)
        return walls;
    walls.recorded = true;
    array_sort(entries, count, sizeof *entries, by_start);
    join_by_site(workspace->root, entries, count);
    for (size_t i = 0; i < count; i++)
        drop_strlist(&entries[i].feeds);
    wall_share_out(workspace, runs, &walls);
    return walls;
}

void drop_wall_powers(struct wall_powers *walls)
{
    for (size_t i = 0; i < walls->count; i++) {
        free(walls->items[i].reason);
        free(walls->items[i].feeds);
        free(walls->items[i].rest_reason);
    }
    free(walls->items);
    *walls = (struct wall_powers){0};
}

void wall_await_readings(const struct workspace *workspace, const struct runs *runs)
{
    int64_t end_utc_ns = 0;
    struct period period;
    for (size_t i = 0; i < runs->count; i++)
        if (wall_period_of(&runs->items[i], &period) && period.to_utc_ns > end_utc_ns)
            end_utc_ns = period.to_utc_ns;
    int64_t since_ns = clock_utc_ns() - end_utc_ns;
    int64_t deadline_ns = clock_mono_ns() + LONGEST_WAIT_NS - (since_ns > 0 ? since_ns : 0);
    while (clock_mono_ns() < deadline_ns && !interrupt_signal()) {
        int64_t written_ns = wall_written_utc_ns(workspace->root, end_utc_ns);
        if (!written_ns) /* an hour may just have begun */
            written_ns = wall_written_utc_ns(workspace->root, end_utc_ns - RECORDER_SILENCE_NS);
        int64_t behind_ns = end_utc_ns - written_ns;
        if (behind_ns < 0 || behind_ns > RECORDER_SILENCE_NS)
            return;
        clock_sleep_ns(100 * NS_PER_MS);
    }
}

double wall_rest_pct(const struct wall_power *wall)
{
    return 100 * wall->rest_power_w / wall->node_power_w;
}

json_t *wall_to_json(const struct wall_power *wall)
{
    json_t *json = json_object();
    json_put_number(json, "energy_j", wall->energy_j);
    json_put_number(json, "mean_power_w", wall->mean_power_w);
    json_put_number(json, "coverage", wall->coverage);
    json_put_text(json, "reason", wall->reason);
    json_put_number(json, "node_power_w", wall->node_power_w);
    json_object_set_new(json, "side_by_side",
                        wall->side_by_side ? json_integer((json_int_t)wall->side_by_side)
                                           : json_null());
    json_put_number(json, "rest_power_w", wall->rest_power_w);
    json_put_number(json, "rest_pct", wall_rest_pct(wall));
    json_put_text(json, "rest_reason", wall->rest_reason);
    json_put_number(json, "overhead_w", wall->overhead_w);
    json_put_text(json, "feeds", wall->feeds);
    return json;
}
