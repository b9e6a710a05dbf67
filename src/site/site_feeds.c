#include "site/site_feeds.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/suggest.h"
#include "base/text.h"
#include "site/poller.h"
#include "site/site_meters.h"

int feeds_expand(const char *pattern, struct strlist *channels, struct error *err)
{
    AUTO(drop_strlist) struct strlist meters = {0};
    AUTO(drop_strlist) struct strlist parts = {0};
    const char *slash = strchr(pattern, '/');
    AUTO(drop_memory) char *before = xstrndup(pattern, strcspn(pattern, "/"));
    if (hostlist_expand(before, &meters, err) < 0)
        return -1;
    if (slash && slash[1] && !strchr(slash, '['))
        strlist_add(&parts, slash + 1);
    else if (slash && hostlist_expand(slash + 1, &parts, err) < 0)
        return -1;
    size_t count = meters.count * (slash ? parts.count : 1);
    if (!count || channels->count + count > HOSTLIST_LIMIT) {
        error_set(err, ERR_INPUT, "'%.80s' names %s channels", pattern, count ? "too many" : "no");
        return error_hint(err, "write METER or METER/PART, as in \"pdu-a/[1-24]\"");
    }
    for (size_t i = 0; i < count; i++)
        strlist_adopt(channels, slash ? xformat("%s/%s", meters.items[i / parts.count],
                                                parts.items[i % parts.count])
                                      : xstrdup(meters.items[i]));
    return 0;
}

int feeds_deal(const char *pattern, struct site_node *nodes, size_t count, struct error *err)
{
    AUTO(drop_strlist) struct strlist channels = {0};
    bool by_name = strstr(pattern, "{node}");
    for (size_t i = 0; i < (by_name ? count : 1); i++) {
        AUTO(drop_memory) char *filled =
            site_fill(pattern, (struct meter_place){.rack = nodes[i].rack, .node = nodes[i].name});
        if (feeds_expand(filled, by_name || count == 1 ? &nodes[i].feeds : &channels, err) < 0)
            return -1;
    }
    if (by_name || count == 1)
        return 0;
    if (channels.count != count) {
        error_set(err, ERR_INPUT, "'%.80s' names %zu channel%s for %zu nodes", pattern,
                  channels.count, plural(channels.count), count);
        return error_hint(err,
                          "each entry gives every node one channel, in order, as in "
                          "[\"pdu-a/[1-%zu]\", \"pdu-b/[1-%zu]\"]",
                          count, count);
    }
    for (size_t i = 0; i < count; i++)
        strlist_add(&nodes[i].feeds, channels.items[i]);
    return 0;
}

/* Notes `name` in `places`, where it must be new. */
static int claim_name(json_t *places, const char *what, const char *name, size_t index,
                      struct error *err)
{
    if (!json_object_get(places, name)) {
        json_put_integer(places, name, (int64_t)index);
        return 0;
    }
    error_set(err, ERR_INPUT, "the %s '%s' is given twice", what, name);
    return error_hint(err, "give each its own name; under a list of racks, write it with {rack}");
}

/* The channels that the racks, or the nodes, have named so far. */
struct claims {
    const char *what;
    json_t *meter_places;
    json_t *owners; /* by channel; "METER/" has an owner of some part */
};

static int claim_channel(struct site *site, struct claims *claims, const char *owner,
                         const char *channel, struct error *err)
{
    const char *slash = strchr(channel, '/');
    AUTO(drop_memory) char *name = xstrndup(channel, strcspn(channel, "/"));
    AUTO(drop_memory) char *any_part = xformat("%s/", name);
    json_t *place = json_object_get(claims->meter_places, name);
    if (!place) {
        AUTO(drop_strlist) struct strlist known = {0};
        for (size_t i = 0; i < site->meter_count; i++)
            strlist_add(&known, site->meters[i].name);
        return error_unknown(err, "meter", name, &known);
    }
    struct site_meter *meter = &site->meters[json_integer_value(place)];
    if (slash && meter->ops->check_part &&
        meter->ops->check_part(meter->config, slash + 1, err) < 0)
        return -1;
    const char *other = json_get_text(claims->owners, channel);
    other = other ? other : json_get_text(claims->owners, slash ? name : any_part);
    if (other) {
        error_set(err, ERR_INPUT, "the power of '%s' is already counted for %s '%s'", channel,
                  claims->what, other);
        return error_hint(err, "name each channel once, and none that several %ss share",
                          claims->what);
    }
    json_put_text(claims->owners, channel, owner);
    if (slash) {
        json_put_text(claims->owners, any_part, owner);
        strlist_add(&meter->parts, slash + 1);
    }
    return 0;
}

static int claim_feeds(struct site *site, struct claims *claims, const char *owner,
                       const struct strlist *feeds, struct error *err)
{
    for (size_t i = 0; i < feeds->count; i++)
        if (claim_channel(site, claims, owner, feeds->items[i], err) < 0)
            return error_wrap(err, "the feeds of %s '%s'", claims->what, owner);
    return 0;
}

int feeds_link(struct site *site, struct error *err)
{
    AUTO(drop_json) json_t *meters = json_object();
    AUTO(drop_json) json_t *racks = json_object();
    AUTO(drop_json) json_t *nodes = json_object();
    AUTO(drop_json) json_t *rack_owners = json_object();
    AUTO(drop_json) json_t *node_owners = json_object();
    struct claims of_racks = {"rack", meters, rack_owners};
    struct claims of_nodes = {"node", meters, node_owners};
    for (size_t i = 0; i < site->meter_count; i++)
        if (claim_name(meters, "meter", site->meters[i].name, i, err) < 0)
            return -1;
    for (size_t i = 0; i < site->rack_count; i++)
        if (claim_name(racks, "rack", site->racks[i].name, i, err) < 0 ||
            claim_feeds(site, &of_racks, site->racks[i].name, &site->racks[i].feeds, err) < 0)
            return -1;
    for (size_t i = 0; i < site->node_count; i++)
        if (claim_name(nodes, "node", site->nodes[i].name, i, err) < 0 ||
            claim_feeds(site, &of_nodes, site->nodes[i].name, &site->nodes[i].feeds, err) < 0)
            return -1;
    for (size_t i = 0; i < site->meter_count; i++)
        strlist_sort_unique(&site->meters[i].parts);
    return 0;
}
