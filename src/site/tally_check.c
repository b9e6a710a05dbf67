#include "site/tally_check.h"

#include <fnmatch.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "base/text.h"
#include "site/gauge_doubt.h"
#include "site/recording.h"

bool tally_matches(const struct tally_request *request, const char *pattern, const char *channel)
{
    return str_equal(pattern, channel) ||
           fnmatch(pattern, channel, request->file ? 0 : FNM_PATHNAME) == 0;
}

static int check_patterns(const struct tally_request *request, const struct loads *loads,
                          const struct strlist *offered, struct error *err)
{
    for (size_t i = 0; i < loads->patterns.count && offered->count; i++) {
        bool found = false;
        for (size_t j = 0; j < offered->count && !found; j++)
            found = tally_matches(request, loads->patterns.items[i], offered->items[j]);
        if (!found)
            return error_unknown(err, "channel", loads->patterns.items[i], offered);
    }
    return 0;
}

static int refuse_empty(const struct tally_request *request, const struct load *total,
                        const struct strlist *offered, const struct tally *tally, struct error *err)
{
    struct period extent = {INT64_MAX, INT64_MIN};
    size_t offered_feeds = 0;
    for (size_t i = 0; i < total->feeds.count; i++)
        offered_feeds += strlist_sorted_has(offered, total->feeds.items[i]);
    if (!total->feeds.count && total->unmetered.count) {
        error_set(err, ERR_INPUT, "no meter measures %s", total->unmetered.items[0]);
        return error_hint(err, "give it feeds in the site file, or choose a whole --rack");
    }
    if (offered->count && total->feeds.count && !offered_feeds) {
        error_set(err, ERR_INPUT, "there are no readings of '%s'%s, only of others such as '%s'",
                  total->feeds.items[0], request->file ? "" : " at that time", offered->items[0]);
        return error_hint(err, "choose another window, or pick channels with --channel");
    }
    for (size_t i = 0; i < tally->channel_count; i++) {
        const struct integral *sum = &tally->channels[i].integral;
        if (sum->seen && sum->extent.from_utc_ns < extent.from_utc_ns)
            extent.from_utc_ns = sum->extent.from_utc_ns;
        if (sum->seen && sum->extent.to_utc_ns > extent.to_utc_ns)
            extent.to_utc_ns = sum->extent.to_utc_ns;
    }
    if (!request->file && recording_extent(request->workspace, &extent, err) < 0)
        return -1;
    if (extent.from_utc_ns >= extent.to_utc_ns)
        return error_set(err, ERR_INPUT, "energy needs readings at two moments or more");
    error_set(err, ERR_INPUT, "no readings cover that window; they run from %s to %s",
              time_format(extent.from_utc_ns).text, time_format(extent.to_utc_ns).text);
    return error_hint(err, "check --from, --to and --timezone; --max-gap joins sparse readings");
}

/* What the user picked by name is only warned of. */
static int check_overlap(const struct tally_request *request, const struct loads *loads,
                         struct error *err)
{
    const struct strlist *feeds = &loads->items[0].feeds;
    for (size_t i = 0; !request->file && i < feeds->count; i++) {
        AUTO(drop_memory) char *meter = xstrndup(feeds->items[i], strcspn(feeds->items[i], "/"));
        if (!str_equal(meter, feeds->items[i]) && strlist_sorted_has(feeds, meter)) {
            error_set(err, ERR_INPUT, "'%s' is a part of '%s'", feeds->items[i], meter);
            return error_hint(err, "choose the meter or its parts");
        }
    }
    if (!request->file || !strlist_has(&loads->patterns, "*") ||
        request->file->columns.count == feeds->count)
        return 0;
    const char *total = doubt_named_total(feeds);
    if (!total)
        return 0;
    error_set(err, ERR_INPUT,
              "%s: '%s' seems to include the others, so their sum would be too high",
              request->file->path, total);
    return error_hint(err, "pick it, or each one to add, with --column; in a long table, with "
                           "--channel");
}

static void note_counters(struct tally *tally)
{
    size_t resets = 0, wraps = 0;
    int64_t bridged_ns = 0;
    for (size_t i = 0; i < tally->channel_count; i++) {
        const struct integral *sum = &tally->channels[i].integral;
        resets += sum->resets;
        wraps += sum->wraps;
        bridged_ns = sum->bridged_ns > bridged_ns ? sum->bridged_ns : bridged_ns;
    }
    if (resets)
        strlist_adopt(&tally->warnings,
                      xformat("Left out %zu interval%s in which a counter was reset.", resets,
                              plural(resets)));
    if (wraps)
        strlist_adopt(&tally->notes, xformat("Counted %zu counter wrap%s.", wraps, plural(wraps)));
    if (bridged_ns)
        strlist_adopt(
            &tally->notes,
            xformat("A counter went unread for %s and counted on. That energy is included, "
                    "as if it was used evenly.",
                    format_duration(bridged_ns).text));
}

int tally_check(const struct tally_request *request, const struct loads *loads,
                const struct strlist *offered, struct tally *tally, struct error *err)
{
    AUTO(drop_memory) struct channel_integral *summed = NULL;
    size_t count = 0, counters = 0;
    bool covered = false;
    if (check_patterns(request, loads, offered, err) < 0 || check_overlap(request, loads, err) < 0)
        return -1;
    for (size_t i = 0; i < tally->channel_count; i++) {
        const struct tally_channel *channel = &tally->channels[i];
        if (!channel->in_total)
            continue;
        if (request->file && doubt_is_no_counter(&channel->integral)) {
            error_set(err, ERR_INPUT, "%s: '%s' falls in %zu of %zu intervals, so it is no counter",
                      request->file->path, channel->name, channel->integral.resets,
                      channel->integral.intervals);
            return error_hint(err,
                              "if it is power, its unit is W or kW; if it is the energy of each "
                              "interval, make it a running sum; if it wraps, give --wrap");
        }
        covered |= channel->integral.covered_ns > 0;
        counters += channel->integral.kind == READING_ENERGY_J;
        *APPEND(summed, count) = (struct channel_integral){channel->name, channel->integral};
    }
    if (!covered)
        return refuse_empty(request, &loads->items[0], offered, tally, err);
    if (request->file && !request->site && counters && counters < count)
        strlist_add(&tally->warnings,
                    "Some channels are power and some are counters. If two of them "
                    "measure the same load, it is counted twice.");
    doubt_channels(summed, count, tally->device_only, &tally->warnings);
    note_counters(tally);
    return 0;
}
