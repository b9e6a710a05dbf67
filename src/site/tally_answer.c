#include "site/tally_answer.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"

enum { NAMES_IN_A_REASON = 5 };

static const struct {
    const char *amount, *coverage;
    double per_j;
} weights[WEIGHT_COUNT] = {
    [RATE_PUE] = {"facility_kwh", "facility_coverage", 1 / J_PER_KWH},
    [RATE_PRICE] = {"cost", "cost_coverage", 1 / J_PER_KWH},
    [RATE_CARBON] = {"carbon_kg", "carbon_coverage", 1e-3 / J_PER_KWH},
};

/* A load's channels, added up. */
struct sum {
    double energy_j, power_w, coverage;
    double weighted_j[WEIGHT_COUNT], weighted_coverage[WEIGHT_COUNT];
    struct strlist missing, partial; /* what has no covered time, and what has only some */
    struct strlist ragged;           /* what lacks only a moment at an edge */
};

static void drop_sum(struct sum *sum)
{
    drop_strlist(&sum->missing);
    drop_strlist(&sum->partial);
    drop_strlist(&sum->ragged);
}

static int64_t window_ns(const struct tally *tally)
{
    return tally->period.to_utc_ns - tally->period.from_utc_ns;
}

/* A fifth of the best meters' own error. */
#define SLIGHT_EDGE_SHARE 0.002

/* Meters are polled in turn, so their first and last readings never quite agree. */
static bool is_ragged(const struct tally *tally, const struct integral *integral)
{
    return !integral->gaps && !integral->resets && !integral->leaps &&
           window_ns(tally) - integral->covered_ns <=
               integral->covered_ns / (int64_t)integral->intervals;
}

static struct sum add_up(const struct tally *tally, const struct load *load)
{
    struct sum sum = {0};
    double window = (double)window_ns(tally);
    for (size_t i = 0; i < load->feeds.count; i++) {
        const struct tally_channel *channel = tally_find(tally, load->feeds.items[i]);
        if (!channel || !channel->integral.covered_ns) {
            strlist_add(&sum.missing, load->feeds.items[i]);
            continue;
        }
        int64_t unread_ns = window_ns(tally) - channel->integral.covered_ns;
        if (unread_ns > 0 && !is_ragged(tally, &channel->integral))
            strlist_add(&sum.partial, channel->name);
        else if ((double)unread_ns > SLIGHT_EDGE_SHARE * window)
            strlist_add(&sum.ragged, channel->name);
        sum.energy_j += channel->integral.energy_j;
        sum.power_w += integral_mean_w(&channel->integral);
        sum.coverage += (double)channel->integral.covered_ns / window;
        for (size_t kind = 0; kind < WEIGHT_COUNT; kind++) {
            sum.weighted_j[kind] += channel->weighed[kind].weighted_w_ns / (double)NS_PER_S;
            sum.weighted_coverage[kind] += (double)channel->weighed[kind].covered_ns / window;
        }
    }
    for (size_t i = 0; i < load->unmetered.count; i++)
        if (i == 0 || !str_equal(load->unmetered.items[i], load->unmetered.items[i - 1]))
            strlist_add(&sum.missing, load->unmetered.items[i]);
    double parts = (double)(load->feeds.count + load->unmetered.count);
    sum.coverage /= parts;
    for (size_t kind = 0; kind < WEIGHT_COUNT; kind++)
        sum.weighted_coverage[kind] /= parts;
    return sum;
}

static void add_names(struct text *text, const char *lead, const struct strlist *names)
{
    if (!names->count)
        return;
    text_format(text, "%s%s", text->length ? "; " : "", lead);
    for (size_t i = 0; i < names->count && i < NAMES_IN_A_REASON; i++)
        text_format(text, "%s %s", i ? "," : "", names->items[i]);
    if (names->count > NAMES_IN_A_REASON)
        text_format(text, " and %zu more", names->count - NAMES_IN_A_REASON);
}

static void put_size(json_t *row, const char *unit, int64_t count, double mean_w,
                     struct power_quantiles quantiles)
{
    const struct {
        const char *name;
        double value;
    } figures[] = {{"mean", mean_w}, {"median", quantiles.median_w}, {"p75", quantiles.p75_w}};
    AUTO(drop_memory) char *count_key = xformat("%ss", unit);
    json_object_set_new(row, count_key, count ? json_integer(count) : json_null());
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        AUTO(drop_memory) char *key = xformat("%s_%s_w", unit, figures[i].name);
        json_put_number(row, key, count ? figures[i].value / (double)count : NAN);
    }
}

/* A row that lacks a whole feed gives no energy. The total does, since its coverage stands beside
 * it.
 */
static void put_load(json_t *row, const struct tally *tally, const struct load *load,
                     struct power_quantiles quantiles, const struct weighting *weighting)
{
    AUTO(drop_sum) struct sum sum = add_up(tally, load);
    AUTO(drop_text) struct text reason = {0};
    double window_s = ns_to_s(window_ns(tally));
    double mean_w = sum.missing.count ? NAN : sum.power_w;
    double measured_kwh = sum.coverage > 0 ? sum.energy_j / J_PER_KWH : NAN;
    bool given = !sum.missing.count || load->kind == LOAD_TOTAL;
    add_names(&reason, "no readings of", &sum.missing);
    add_names(&reason, "part of the window is unread in", &sum.partial);
    add_names(&reason, "less than one interval is unread at the window's edges in", &sum.ragged);
    json_put_number(row, "energy_kwh", given ? measured_kwh : NAN);
    json_put_number(row, "mean_power_w", mean_w);
    json_put_number(row, "coverage", sum.coverage);
    json_put_bool(row, "complete", !reason.length);
    json_put_text(row, "reason", reason.data);
    json_object_set_new(row, "missing", json_from_strlist(&sum.missing));
    json_put_number(row, "measured_kwh", measured_kwh);
    json_put_number(row, "measured_power_w", sum.coverage > 0 ? sum.power_w : NAN);
    json_put_number(row, "estimated_kwh", reason.length ? mean_w * window_s / J_PER_KWH : NAN);
    for (size_t kind = 0; kind < WEIGHT_COUNT; kind++) {
        json_put_number(row, weights[kind].amount,
                        given && sum.weighted_coverage[kind] > 0
                            ? sum.weighted_j[kind] * weights[kind].per_j
                            : NAN);
        json_put_number(row, weights[kind].coverage,
                        weighting->rates[kind].count ? sum.weighted_coverage[kind] : NAN);
    }
    json_put_number(row, "median_w", quantiles.median_w);
    json_put_number(row, "p75_w", quantiles.p75_w);
    json_put_number(row, "quantile_interval_s", quantiles.interval_s);
    json_put_number(row, "quantile_coverage", quantiles.covered_s / window_s);
    if (load->kind != LOAD_CHANNEL) {
        put_size(row, "server", load->servers, mean_w, quantiles);
        put_size(row, "core", load->cores, mean_w, quantiles);
    }
}

static void put_channel(json_t *row, const struct tally *tally, char *name,
                        const struct weighting *weighting)
{
    const struct tally_channel *channel = tally_find(tally, name);
    struct integral sum = channel ? channel->integral : (struct integral){.step_j = NAN};
    struct load load = {LOAD_CHANNEL, name, .feeds = {.items = &name, .count = 1}};
    json_put_text(row, "name", name);
    json_put_text(row, "kind", !channel ? NULL : sum.kind == READING_POWER_W ? "power" : "counter");
    put_load(row, tally, &load,
             channel ? channel->quantiles : (struct power_quantiles){NAN, NAN, NAN, 0}, weighting);
    json_put_integer(row, "readings", (int64_t)sum.readings);
    json_put_integer(row, "gaps", (int64_t)sum.gaps);
    json_put_integer(row, "resets", (int64_t)sum.resets);
    json_put_integer(row, "wraps", (int64_t)sum.wraps);
    json_put_integer(row, "leaps", (int64_t)sum.leaps);
    json_put_number(row, "bridged_s", ns_to_s(sum.bridged_ns));
    json_put_number(row, "step_j", sum.step_j);
}

void tally_answer(const struct tally *tally, const struct loads *loads,
                  const struct weighting *weighting, json_t *answer)
{
    json_put_time(answer, "from", tally->period.from_utc_ns);
    json_put_time(answer, "to", tally->period.to_utc_ns);
    json_put_number(answer, "duration_s", ns_to_s(window_ns(tally)));
    put_load(answer, tally, &loads->items[0], tally->quantiles[0], weighting);
    json_t *rows[] = {[LOAD_RACK] = json_put_array(answer, "racks"),
                      [LOAD_SUBSYSTEM] = json_put_array(answer, "subsystems"),
                      [LOAD_NODE] = json_put_array(answer, "nodes"),
                      [LOAD_CHANNEL] = json_put_array(answer, "channels")};
    for (size_t i = 1; i < loads->count; i++) {
        json_t *row = json_append_object(rows[loads->items[i].kind]);
        json_put_text(row, "name", loads->items[i].name);
        put_load(row, tally, &loads->items[i], tally->quantiles[i], weighting);
    }
    const struct strlist *feeds = &loads->items[0].feeds;
    for (size_t i = 0; i < feeds->count; i++)
        put_channel(json_append_object(rows[LOAD_CHANNEL]), tally, feeds->items[i], weighting);
}
