#include "site/green_source.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "site/loads.h"
#include "site/recording.h"

struct period green_widen(struct period period, int64_t margin_ns)
{
    return (struct period){period.from_utc_ns - margin_ns, period.to_utc_ns + margin_ns};
}

bool green_same_file(const char *a, const char *b)
{
    AUTO(drop_memory) char *real_a = a ? realpath(a, NULL) : NULL;
    AUTO(drop_memory) char *real_b = b ? realpath(b, NULL) : NULL;
    return real_a && str_equal(real_a, real_b);
}

void drop_green_feeds(struct green_feeds *feeds)
{
    drop_strlist(&feeds->channels);
    free(TAKE(feeds->groups));
}

static int add_nodes(const struct green_meter *meter, const struct site *site,
                     struct green_feeds *out, struct error *err)
{
    for (size_t i = 0; i < meter->nodes.count; i++) {
        const struct site_node *node = site_find_node(site, meter->nodes.items[i]);
        if (!node || !node->feeds.count) {
            error_set(err, ERR_INPUT, "the recorded site has no feeds for the node '%s'",
                      meter->nodes.items[i]);
            return error_hint(err, "list its channels in \"recorded\", in place of \"nodes\"");
        }
        size_t group = out->channels.count;
        for (size_t k = 0; k < node->feeds.count; k++) {
            strlist_add(&out->channels, node->feeds.items[k]);
            out->groups = xreallocarray(out->groups, out->channels.count, sizeof *out->groups);
            out->groups[out->channels.count - 1] = group;
        }
    }
    return 0;
}

/* Unlike an account, it takes the loose meters too, since leaving one out may flatter the machine.
 */
static void add_site(const struct site *site, struct strlist *channels, struct strlist *warnings)
{
    AUTO(drop_loads) struct loads loads = loads_of_site(site);
    struct load *total = &loads.items[0];
    strlist_add_all(channels, &total->feeds);
    strlist_add_all(channels, &loads.loose);
    strlist_sort_unique(channels);
    strlist_sort_unique(&total->unmetered);
    strlist_add_all(warnings, &loads.warnings);
    AUTO(drop_memory) char *loose = strlist_join(&loads.loose, ", ");
    if (loads.loose.count)
        strlist_adopt(warnings, xformat("added %s, of no rack, node or subsystem: if that repeats "
                                        "other meters, list the channels in \"recorded\"",
                                        loose));
    if (total->unmetered.count)
        strlist_adopt(warnings,
                      xformat("the recording lacks %s%s: that power is missing, unless "
                              "\"measured\", \"scale\" or an estimate allows for it",
                              total->unmetered.items[0],
                              total->unmetered.count > 1 ? ", and more of the site" : ""));
}

static int check_racks(const struct green_meter *meter, const struct site *site,
                       const struct strlist *channels, struct strlist *warnings, struct error *err)
{
    for (size_t i = 0; i < site->rack_count; i++) {
        const struct site_rack *rack = &site->racks[i];
        bool used = false, scaled = json_is_number(meter->scale);
        for (size_t k = 0; k < rack->feeds.count; k++) {
            used = used || strlist_has(channels, rack->feeds.items[k]);
            scaled = scaled || json_object_get(meter->scale, rack->feeds.items[k]);
        }
        if (!rack->unmetered_pdus || !used || scaled)
            continue;
        if (!meter->columns.count) {
            error_set(err, ERR_INPUT, "rack %s has a PDU that nothing reads", rack->name);
            return error_hint(err, "let its twin stand in for it with \"scale\", or list the "
                                   "channels in \"recorded\" and add an estimate");
        }
        strlist_adopt(warnings, xformat("rack %s has a PDU that nothing reads, whose power is "
                                        "missing unless an estimate holds it",
                                        rack->name));
    }
    return 0;
}

int green_source_feeds(const struct green_meter *meter, const char *workspace, int64_t utc_ns,
                       struct green_feeds *out, struct strlist *warnings, struct error *err)
{
    AUTO(drop_site) struct site site = {0};
    strlist_add_all(&out->channels, &meter->columns);
    if (meter->file)
        return 0;
    if (recording_site(workspace, utc_ns, &site, err) < 0) {
        err->kind = err->kind == ERR_UNAVAILABLE ? ERR_INPUT : err->kind;
        return -1;
    }
    if (meter->nodes.count)
        return add_nodes(meter, &site, out, err);
    if (!out->channels.count)
        add_site(&site, &out->channels, warnings);
    return check_racks(meter, &site, &out->channels, warnings, err);
}

int green_source_read(const struct green_meter *meter, const char *file, const char *workspace,
                      const struct strlist *channels, struct period period, struct gauges *out,
                      struct error *err)
{
    struct period own = {period.from_utc_ns - meter->clock_offset_ns,
                         period.to_utc_ns - meter->clock_offset_ns};
    struct gauge_file table = {.path = file,
                               .sheet = meter->sheet,
                               .unit = meter->unit,
                               .time_column = meter->time_column,
                               .columns = *channels,
                               .channel_columns = meter->channel_columns,
                               .where = meter->where,
                               .interleaved = meter->interleaved,
                               .wrap = meter->wrap};
    if (file ? gauges_from_file(&table, own, out, err) < 0
             : gauges_from_recording(workspace, channels, own, out, err) < 0) {
        if (file && !file_exists(file))
            error_hint(err, "put the meter's readings there, or correct the name");
        return green_blame_input(err);
    }
    for (size_t i = 0; i < out->count; i++)
        for (size_t k = 0; k < out->items[i].count; k++)
            out->items[i].readings[k].utc_ns += meter->clock_offset_ns;
    return 0;
}
