#include "site/wall_feed.h"

#include <math.h>
#include <string.h>

#include "analysis/stats.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"

/* Up to one interval at each end of a run goes unseen. */
#define LEAST_INTERVALS 10
#define MOST_GAP_SHARE 0.05
/* What the steps of all the feeds together may leave open, of the sum. */
#define MOST_STEP_SHARE 0.02

static bool draws_on_rack(const struct site_node *node, const struct site_rack *rack)
{
    for (size_t i = 0; i < node->feeds.count; i++) {
        const char *feed = node->feeds.items[i];
        AUTO(drop_memory) char *meter = xstrndup(feed, strcspn(feed, "/"));
        if (strlist_has(&rack->feeds, feed) || strlist_has(&rack->feeds, meter))
            return true;
    }
    return false;
}

/* A site file gives no channel to two nodes. But what feeds a rack also feeds those of its servers
 * that the file gives no other channel of it. */
static const struct site_rack *rack_that_shares(const struct site *site, const char *feed)
{
    for (size_t i = 0; i < site->rack_count; i++) {
        const struct site_rack *rack = &site->racks[i];
        if (!strlist_has(&rack->feeds, feed))
            continue;
        int64_t placed = 0;
        for (size_t j = 0; j < site->node_count; j++)
            placed +=
                str_equal(site->nodes[j].rack, rack->name) && draws_on_rack(&site->nodes[j], rack);
        if (placed < rack->servers)
            return rack;
    }
    return NULL;
}

int wall_feeds_of(const struct site *site, const char *cluster, const char *node,
                  struct strlist *feeds, struct error *err)
{
    if (site->cluster && !str_equal(site->cluster, cluster)) {
        error_set(err, ERR_UNAVAILABLE, "the recorded site is of the cluster %s, not %s",
                  site->cluster, cluster);
        return error_hint(err, "correct \"cluster\" in the site file");
    }
    const struct site_node *found = site_find_node(site, node);
    if (!found || !found->feeds.count) {
        error_set(err, ERR_UNAVAILABLE, "the recorded site gives a node no feeds");
        return error_hint(err, "list its outlets or its BMC in the site file");
    }
    for (size_t i = 0; i < found->feeds.count; i++) {
        const struct site_rack *rack = rack_that_shares(site, found->feeds.items[i]);
        if (!rack)
            continue;
        error_set(err, ERR_UNAVAILABLE, "the feed %s is shared with other servers of rack %s",
                  found->feeds.items[i], rack->name);
        return error_hint(err, "name the node's own outlets in the site file");
    }
    strlist_add_all(feeds, &found->feeds);
    return 0;
}

static int compare_gauges(const void *a, const void *b)
{
    const struct gauge *left = a, *right = b;
    int order = strcmp(left->channel, right->channel);
    return order ? order : (int)left->kind - (int)right->kind;
}

void wall_sort_gauges(struct gauges *gauges)
{
    array_sort(gauges->items, gauges->count, sizeof *gauges->items, compare_gauges);
}

/* From the worst to the best. */
enum standing { FEED_SILENT, FEED_SLOW, FEED_GAPPED, FEED_GOOD };

struct feed_figure {
    enum standing standing;
    double power_w, coverage;
    double doubt_w; /* that the meter's steps leave */
    int64_t interval_ns;
};

static int64_t usual_interval_ns(const struct gauge *gauge)
{
    AUTO(drop_memory) double *intervals_ns = xcalloc(gauge->count, sizeof *intervals_ns);
    for (size_t i = 1; i < gauge->count; i++)
        intervals_ns[i - 1] = (double)(gauge->readings[i].utc_ns - gauge->readings[i - 1].utc_ns);
    return llround(stats_select_median(intervals_ns, gauge->count - 1));
}

/* A counter that sometimes stands still under a load is refreshed less often than it is read, so
 * each end may be off by a whole jump, whatever its digits say. */
static double counter_doubt_j(const struct gauge *counter, double step_j)
{
    double least_rise_j = INFINITY;
    bool stalls = false;
    for (size_t i = 1; i < counter->count; i++) {
        double rise_j = counter->readings[i].value - counter->readings[i - 1].value;
        stalls |= rise_j == 0;
        least_rise_j = rise_j > 0 ? fmin(least_rise_j, rise_j) : least_rise_j;
    }
    if (isinf(least_rise_j))
        return INFINITY;
    return fmax(step_j, stalls ? least_rise_j : 0);
}

static struct feed_figure judge_gauge(const struct gauge *gauge, struct period run)
{
    size_t first = gauge ? gauge_first_from(gauge, run.from_utc_ns) : 0;
    size_t end = gauge ? gauge_first_from(gauge, run.to_utc_ns + 1) : 0;
    if (end < first + 2)
        return (struct feed_figure){.standing = FEED_SILENT};
    struct gauge inside = {gauge->channel, gauge->kind, gauge->readings + first, end - first};
    struct period read = {inside.readings[0].utc_ns, inside.readings[inside.count - 1].utc_ns};
    struct gauge_account account = gauge_account(&inside, read);
    double run_s = ns_to_s(run.to_utc_ns - run.from_utc_ns);
    double covered_s = account.coverage * ns_to_s(read.to_utc_ns - read.from_utc_ns);
    struct feed_figure figure = {FEED_GOOD, account.mean_power_w, covered_s / run_s,
                                 inside.readings[0].resolution / 2, usual_interval_ns(&inside)};
    double interval_s = ns_to_s(figure.interval_ns);
    if (gauge->kind == READING_ENERGY_J)
        figure.doubt_w = counter_doubt_j(&inside, account.step_j) / covered_s;
    /* A poller's jitter must not decide about a run of just ten intervals. */
    if (run_s < 0.99 * LEAST_INTERVALS * interval_s)
        figure.standing = FEED_SLOW;
    else if (covered_s < (1 - MOST_GAP_SHARE) * (run_s - 2 * interval_s))
        figure.standing = FEED_GAPPED;
    return figure;
}

/* The counter misses nothing between readings, so it is preferred unless it is coarse. */
static struct feed_figure judge_feed(const struct gauges *gauges, char *channel, struct period run)
{
    struct feed_figure by_kind[2];
    for (enum reading_kind kind = READING_POWER_W; kind <= READING_ENERGY_J; kind++) {
        struct gauge key = {.channel = channel, .kind = kind};
        by_kind[kind] = judge_gauge(
            gauges->count ? bsearch(&key, gauges->items, gauges->count, sizeof key, compare_gauges)
                          : NULL,
            run);
    }
    struct feed_figure power = by_kind[READING_POWER_W], counter = by_kind[READING_ENERGY_J];
    if (power.standing != counter.standing)
        return power.standing > counter.standing ? power : counter;
    bool fine = counter.doubt_w <= fmax(MOST_STEP_SHARE / 2 * counter.power_w, power.doubt_w);
    return fine ? counter : power;
}

static int64_t planned_interval_ns(const struct site *site, const char *channel)
{
    AUTO(drop_memory) char *name = xstrndup(channel, strcspn(channel, "/"));
    for (size_t i = 0; i < site->meter_count; i++)
        if (str_equal(site->meters[i].name, name))
            return site->meters[i].interval_ns;
    return 0;
}

static int refuse(const struct site *site, const char *channel, struct feed_figure figure,
                  struct period run, struct error *err)
{
    int64_t interval_ns =
        figure.standing == FEED_SILENT ? planned_interval_ns(site, channel) : figure.interval_ns;
    if (figure.standing != FEED_GAPPED &&
        run.to_utc_ns - run.from_utc_ns < LEAST_INTERVALS * interval_ns) {
        /* Rounded, so that runs share one sentence. */
        int64_t grain_ns = interval_ns >= NS_PER_S * 9 / 10 ? NS_PER_S : 10 * NS_PER_MS;
        interval_ns = (interval_ns + grain_ns / 2) / grain_ns * grain_ns;
        error_set(err, ERR_UNAVAILABLE, "the run is too short for a meter that is read every %s",
                  format_duration(interval_ns).text);
        return error_hint(err, "let it last over %s, or read the meter more often",
                          format_duration(LEAST_INTERVALS * interval_ns).text);
    }
    if (figure.standing == FEED_SILENT)
        error_set(err, ERR_UNAVAILABLE, "the feed %s has no readings during the run", channel);
    else
        error_set(err, ERR_UNAVAILABLE, "the feed %s has readings for only %.0f %% of the run",
                  channel, floor(100 * figure.coverage));
    return error_hint(err, "see what 'rackdyno record' said of it, or fetch its history");
}

int wall_sum_feeds(const struct site *site, const struct gauges *gauges,
                   const struct strlist *feeds, struct period run, struct wall_sum *out,
                   struct error *err)
{
    double doubt_w = 0;
    *out = (struct wall_sum){0, 1};
    for (size_t i = 0; i < feeds->count; i++) {
        struct feed_figure figure = judge_feed(gauges, feeds->items[i], run);
        if (figure.standing != FEED_GOOD)
            return refuse(site, feeds->items[i], figure, run, err);
        if (isinf(figure.doubt_w)) {
            error_set(err, ERR_UNAVAILABLE, "the counter of the feed %s did not move in the run",
                      feeds->items[i]);
            return error_hint(err, "let the run last longer, or record the meter's power too");
        }
        out->power_w += figure.power_w;
        out->coverage = fmin(out->coverage, figure.coverage);
        doubt_w += figure.doubt_w;
    }
    if (!(out->power_w > 0)) {
        error_set(err, ERR_UNAVAILABLE, "the feeds show no power while the node was running");
        return error_hint(err, "check which outlets the site file gives it");
    }
    if (doubt_w <= MOST_STEP_SHARE * out->power_w)
        return 0;
    error_set(err, ERR_UNAVAILABLE, "the meters' steps are over %g %% of what they show of the run",
              100 * MOST_STEP_SHARE);
    return error_hint(err, "give a counter a longer run, or use a finer meter");
}
