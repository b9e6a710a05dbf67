#include "site/tally.h"

#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/suggest.h"
#include "base/text.h"
#include "site/gauge_scan.h"
#include "site/tally_check.h"
#include "table/unit.h"

/* A bin takes 16 bytes. */
enum { ALL_BINS = 1 << 22, MOST_BINS = 1 << 16, FEWEST_BINS = 1 << 8, CHANNEL_BINS = 1 << 12 };
/* Quantiles are of means over a time in which a counter's step is at most this share. */
#define STEP_SHARE 0.02

struct series {
    char *name;
    double scale;
    struct integrator integrator;
    struct weighed weighed[WEIGHT_COUNT];
    const struct weighting *weighting;
    struct power_profile own, **profiles; /* `own` among them, if it has a capacity */
    size_t profile_count;
    bool in_total;
    bool profiled; /* of its channel's two kinds, this one is in the profiles */
};

struct work {
    const struct tally_request *request;
    struct loads *loads;
    struct power_profile *profiles; /* for each load */
    struct series **series;
    size_t count;
    struct strlist offered;
    double *scales;
    struct strlist scaled; /* the channel of each of `scales` */
};

static void forget_series(struct work *work)
{
    for (size_t i = 0; i < work->count; i++) {
        drop_power_profile(&work->series[i]->own);
        free(work->series[i]->profiles);
        free(work->series[i]->name);
        free(work->series[i]);
    }
    free(TAKE(work->series));
    work->count = 0;
    for (size_t i = 0; i < work->loads->count; i++)
        drop_power_profile(&work->profiles[i]);
}

static void drop_work(struct work *work)
{
    forget_series(work);
    free(work->profiles);
    free(work->scales);
    drop_strlist(&work->offered);
    drop_strlist(&work->scaled);
}

void drop_tally(struct tally *tally)
{
    for (size_t i = 0; i < tally->channel_count; i++)
        free(tally->channels[i].name);
    free(tally->channels);
    free(tally->quantiles);
    free(tally->traces_w);
    drop_strlist(&tally->notes);
    drop_strlist(&tally->warnings);
    *tally = (struct tally){0};
}

static void profile_span(void *context, const struct power_span *span)
{
    const struct series *series = context;
    for (size_t i = 0; i < series->profile_count; i++)
        power_profile_add(series->profiles[i], span);
}

static void take_span(void *context, const struct power_span *span)
{
    struct series *series = context;
    for (size_t kind = 0; kind < WEIGHT_COUNT; kind++)
        if (series->weighting->rates[kind].count)
            weighed_add(&series->weighed[kind], &series->weighting->rates[kind], span);
    if (series->profiled)
        profile_span(series, span);
}

static void take(void *context, const struct site_reading *reading)
{
    struct series *series = context;
    struct site_reading scaled = *reading;
    scaled.value *= series->scale;
    scaled.resolution *= series->scale;
    scaled.wrap_j *= series->scale;
    integrator_add(&series->integrator, &scaled);
}

static bool feeds(const struct work *work, size_t load, const char *channel)
{
    for (size_t i = 0; load == 0 && i < work->loads->patterns.count; i++)
        if (tally_matches(work->request, work->loads->patterns.items[i], channel))
            return true;
    return strlist_sorted_has(&work->loads->items[load].feeds, channel);
}

/* The column "pdu-a (kW)" is a site's channel "pdu-a". The caller frees it. */
static char *channel_name(const struct work *work, const char *given)
{
    char unit[UNIT_SIZE], remark[UNIT_SIZE];
    AUTO(drop_memory) char *bare = unit_split_header(given, unit, remark);
    const char *name = str_trim(bare);
    for (size_t i = 0; work->request->file && *unit && i < work->loads->count; i++)
        if (strlist_sorted_has(&work->loads->items[i].feeds, name))
            return xstrdup(name);
    return xstrdup(given);
}

static void *begin(void *context, const char *channel, enum reading_kind kind)
{
    struct work *work = context;
    AUTO(drop_memory) char *name = channel_name(work, channel);
    struct series draft = {.scale = 1, .weighting = work->request->weighting, .profiled = true};
    strlist_add(&work->offered, name);
    for (size_t i = 0; i < work->loads->count; i++)
        if (feeds(work, i, name))
            *APPEND(draft.profiles, draft.profile_count) = &work->profiles[i];
    if (!draft.profile_count)
        return NULL;
    for (size_t i = 0; i < work->scaled.count; i++)
        if (tally_matches(work->request, work->scaled.items[i], name))
            draft.scale *= work->scales[i];
    /* A guess that the first of two kinds will serve, which saves a second scan if it holds. */
    draft.profiled = !work->count || !str_equal(work->series[work->count - 1]->name, name);
    draft.in_total = feeds(work, 0, name);
    draft.name = TAKE(name);
    struct series *series = *APPEND(work->series, work->count) = xcalloc(1, sizeof *series);
    *series = draft;
    series->integrator = (struct integrator){work->request->period, work->request->max_gap_ns,
                                             take_span, series, .sum.kind = kind};
    if (work->request->each_channel) {
        series->own.capacity = CHANNEL_BINS;
        *APPEND(series->profiles, series->profile_count) = &series->own;
    }
    return series;
}

static int by_name_and_kind(const void *a, const void *b)
{
    const struct series *left = *(struct series *const *)a, *right = *(struct series *const *)b;
    int order = str_compare_natural(left->name, right->name);
    return order ? order : (int)left->integrator.sum.kind - (int)right->integrator.sum.kind;
}

static void *begin_again(void *context, const char *channel, enum reading_kind kind)
{
    const struct work *work = context;
    AUTO(drop_memory) char *name = channel_name(work, channel);
    const struct series *key = &(struct series){.name = name, .integrator.sum.kind = kind};
    struct series **found =
        bsearch(&key, work->series, work->count, sizeof(struct series *), by_name_and_kind);
    if (!found || !(*found)->profiled)
        return NULL;
    (*found)->integrator = (struct integrator){work->request->period, work->request->max_gap_ns,
                                               profile_span, *found, .sum.kind = kind};
    return *found;
}

static int scan(struct work *work, const struct recording_visitor *visitor, bool sort,
                struct tally *out, struct error *err)
{
    const struct tally_request *request = work->request;
    AUTO(drop_strlist) struct strlist notes = {0};
    int status =
        request->file
            ? gauge_file_scan(request->file, sort, visitor, &out->device_only, &out->notes, err)
            : recording_scan(request->workspace,
                             gauge_widen(request->period, request->site, request->max_gap_ns),
                             visitor, &notes, err);
    for (size_t i = 0; i < notes.count; i++)
        strlist_add_new(&out->warnings, notes.items[i]);
    for (size_t i = 0; status == 0 && i < work->count; i++)
        integrator_finish(&work->series[i]->integrator);
    return status;
}

/* Makes a channel of each series or pair of series. Returns whether the profiles hold a wrong kind,
 * or -1. */
static int choose_kinds(struct work *work, struct tally *out, struct error *err)
{
    bool stale = false;
    array_sort(work->series, work->count, sizeof(struct series *), by_name_and_kind);
    for (size_t i = 1; i < work->count; i++)
        if (by_name_and_kind(&work->series[i - 1], &work->series[i]) == 0)
            return error_set(err, ERR_INPUT, "two columns hold the readings of '%s'",
                             work->series[i]->name);
    for (size_t i = 0; i < work->count; i++) {
        struct series *best = work->series[i];
        if (i + 1 < work->count && str_equal(best->name, work->series[i + 1]->name)) {
            struct series *power = best, *counter = work->series[++i];
            const struct integral *by_power = &power->integrator.sum;
            const struct integral *by_counter = &counter->integrator.sum;
            best = integral_counter_wins(by_counter, by_power) ? counter : power;
            /* Power has no steps, so it makes the finer profile. */
            bool power_serves =
                by_power->covered_ns >= (by_counter->covered_ns - by_counter->bridged_ns) / 10 * 9;
            stale |= power->profiled != power_serves || counter->profiled == power_serves;
            power->profiled = power_serves;
            counter->profiled = !power_serves;
        }
        struct tally_channel *channel = APPEND(out->channels, out->channel_count);
        *channel = (struct tally_channel){xstrdup(best->name), best->integrator.sum,
                                          .quantiles = {NAN, NAN, NAN, 0}, best->in_total};
        memcpy(channel->weighed, best->weighed, sizeof channel->weighed);
        if (best->in_total && work->loads->patterns.count)
            strlist_add(&work->loads->items[0].feeds, best->name);
    }
    return stale;
}

static void close_period(struct tally *out, struct period asked)
{
    struct period extent = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < out->channel_count; i++) {
        const struct integral *sum = &out->channels[i].integral;
        if (sum->seen && sum->extent.from_utc_ns < extent.from_utc_ns)
            extent.from_utc_ns = sum->extent.from_utc_ns;
        if (sum->seen && sum->extent.to_utc_ns > extent.to_utc_ns)
            extent.to_utc_ns = sum->extent.to_utc_ns;
    }
    out->period.from_utc_ns =
        asked.from_utc_ns == INT64_MIN ? extent.from_utc_ns : asked.from_utc_ns;
    out->period.to_utc_ns = asked.to_utc_ns == INT64_MAX ? extent.to_utc_ns : asked.to_utc_ns;
}

/* The steps of several counters add up as independent errors do. */
struct roughness {
    double squared_steps, power_w;
};

static void add_roughness(struct roughness *sum, const struct integral *integral)
{
    sum->squared_steps += isnan(integral->step_j) ? 0 : integral->step_j * integral->step_j;
    sum->power_w += integral->covered_ns ? integral_mean_w(integral) : 0;
}

static double least_interval_s(struct roughness sum)
{
    return sum.power_w > 0 ? sqrt(sum.squared_steps) / (STEP_SHARE * sum.power_w) : 0;
}

static void take_quantiles(struct work *work, struct tally *out)
{
    size_t load_count = work->loads->count, channel = 0;
    AUTO(drop_memory) struct roughness *rough = xcalloc(load_count, sizeof *rough);
    for (size_t i = 0; i < work->count; i++) {
        struct series *series = work->series[i];
        struct roughness own = {0};
        if (!series->profiled)
            continue;
        for (size_t j = 0; j < series->profile_count; j++)
            add_roughness(series->profiles[j] == &series->own
                              ? &own
                              : &rough[series->profiles[j] - work->profiles],
                          &series->integrator.sum);
        out->channels[channel++].quantiles =
            power_profile_quantiles(&series->own, 1, least_interval_s(own));
    }
    out->quantiles = xcalloc(load_count, sizeof *out->quantiles);
    for (size_t i = 0; i < load_count; i++) {
        const struct load *load = &work->loads->items[i];
        out->quantiles[i] =
            power_profile_quantiles(&work->profiles[i], load->feeds.count + load->unmetered.count,
                                    least_interval_s(rough[i]));
    }
    /* A lone channel is the total, whose bins are finer. */
    if (out->channel_count == 1 && !isnan(out->quantiles[0].median_w))
        out->channels[0].quantiles = out->quantiles[0];
}

/* After the quantiles, which widen the bins until a counter's steps no longer show. */
static void take_traces(const struct work *work, struct tally *out)
{
    out->grid = power_grid_over(out->period, work->request->trace_steps);
    out->traces_w = xcalloc(work->loads->count * out->grid.count, sizeof *out->traces_w);
    for (size_t i = 0; i < work->loads->count; i++) {
        const struct load *load = &work->loads->items[i];
        power_profile_trace(&work->profiles[i], load->feeds.count + load->unmetered.count,
                            out->grid, out->traces_w + i * out->grid.count);
    }
}

static int read_scales(struct work *work, struct error *err)
{
    const struct strlist *given = &work->request->scales;
    work->scales = xcalloc(given->count + 1, sizeof *work->scales);
    for (size_t i = 0; i < given->count; i++) {
        const char *sign = strrchr(given->items[i], '=');
        if (!sign || parse_number(sign + 1, &work->scales[i], err) < 0 || work->scales[i] <= 0)
            return error_set(err, ERR_INPUT, "--scale takes CHANNEL=FACTOR, above 0, not '%s'",
                             given->items[i]);
        strlist_adopt(&work->scaled, xstrndup(given->items[i], (size_t)(sign - given->items[i])));
    }
    return 0;
}

static int note_scales(const struct work *work, struct tally *out, struct error *err)
{
    for (size_t i = 0; i < work->scaled.count; i++) {
        bool found = false;
        for (size_t j = 0; j < work->offered.count; j++)
            found |= tally_matches(work->request, work->scaled.items[i], work->offered.items[j]);
        if (!found)
            return error_unknown(err, "channel", work->scaled.items[i], &work->offered);
        strlist_adopt(&out->notes, xformat("The readings of '%s' were multiplied by %g.",
                                           work->scaled.items[i], work->scales[i]));
    }
    return 0;
}

static void make_profiles(struct work *work)
{
    size_t capacity = MOST_BINS;
    while (capacity > FEWEST_BINS && capacity * work->loads->count > ALL_BINS)
        capacity /= 2;
    work->profiles = xcalloc(work->loads->count, sizeof *work->profiles);
    for (size_t i = 0; i < work->loads->count; i++)
        work->profiles[i].capacity = capacity;
}

int tally_take(const struct tally_request *request, struct loads *loads, struct tally *out,
               struct error *err)
{
    AUTO(drop_work) struct work work = {.request = request, .loads = loads};
    struct recording_visitor visitor = {begin, take, &work};
    make_profiles(&work);
    if (read_scales(&work, err) < 0)
        return -1;
    int status = scan(&work, &visitor, false, out, err);
    bool sort = status == GAUGE_UNSORTED;
    if (sort) {
        forget_series(&work);
        status = scan(&work, &visitor, true, out, err);
    }
    int stale = status < 0 ? -1 : choose_kinds(&work, out, err);
    strlist_sort_unique(&work.offered);
    if (stale < 0 || tally_check(request, loads, &work.offered, out, err) < 0 ||
        note_scales(&work, out, err) < 0)
        return -1;
    close_period(out, request->period);
    /* Only now is it known which kind of each channel to add to the others. */
    if (stale) {
        for (size_t i = 0; i < loads->count; i++)
            drop_power_profile(&work.profiles[i]);
        for (size_t i = 0; i < work.count; i++)
            drop_power_profile(&work.series[i]->own);
        visitor.begin = begin_again;
        if (scan(&work, &visitor, sort, out, err) < 0)
            return -1;
    }
    take_quantiles(&work, out);
    if (request->trace_steps)
        take_traces(&work, out);
    return 0;
}

static int is_named(const void *name, const void *channel)
{
    return str_compare_natural(name, ((const struct tally_channel *)channel)->name);
}

const struct tally_channel *tally_find(const struct tally *tally, const char *name)
{
    return tally->channel_count ? bsearch(name, tally->channels, tally->channel_count,
                                          sizeof *tally->channels, is_named)
                                : NULL;
}
