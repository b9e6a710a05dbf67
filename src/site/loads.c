#include "site/loads.h"

#include <string.h>

#include "base/suggest.h"
#include "base/text.h"

#define DEFAULT_SUBSYSTEM "compute"

const char *const load_kind_names[] = {"rack", "subsystem", "node", "channel", NULL};

static void drop_load(struct load *load)
{
    free(load->name);
    drop_strlist(&load->feeds);
    drop_strlist(&load->unmetered);
}

void drop_loads(struct loads *loads)
{
    for (size_t i = 0; i < loads->count; i++)
        drop_load(&loads->items[i]);
    free(loads->items);
    drop_strlist(&loads->patterns);
    drop_strlist(&loads->loose);
    drop_strlist(&loads->warnings);
    *loads = (struct loads){0};
}

static struct load *add_load(struct loads *loads, enum load_kind kind, const char *name)
{
    struct load *load = APPEND(loads->items, loads->count);
    *load = (struct load){.kind = kind, .name = xstrdup(name)};
    return load;
}

static struct load *subsystem_named(struct loads *loads, const char *name)
{
    const struct load *known = loads_find(loads, LOAD_SUBSYSTEM, name);
    return known ? &loads->items[known - loads->items] : add_load(loads, LOAD_SUBSYSTEM, name);
}

static const struct site_meter *meter_of(const struct site *site, const char *channel)
{
    size_t length = strcspn(channel, "/");
    for (size_t i = 0; i < site->meter_count; i++)
        if (strncmp(site->meters[i].name, channel, length) == 0 && !site->meters[i].name[length])
            return &site->meters[i];
    return NULL;
}

/* Sorts the feeds, and leaves out each part of a meter that is there as a whole. */
static void settle_feeds(struct load *load)
{
    AUTO(drop_strlist) struct strlist all = load->feeds;
    load->feeds = (struct strlist){0};
    strlist_sort_unique(&all);
    for (size_t i = 0; i < all.count; i++) {
        AUTO(drop_memory) char *meter = xstrndup(all.items[i], strcspn(all.items[i], "/"));
        if (str_equal(meter, all.items[i]) || !strlist_sorted_has(&all, meter))
            strlist_add(&load->feeds, all.items[i]);
    }
}

static void absorb(struct load *whole, const struct load *part)
{
    strlist_add_all(&whole->feeds, &part->feeds);
    strlist_add_all(&whole->unmetered, &part->unmetered);
}

/* Where no PDU is read, the rack is as much as its nodes' own meters show. */
static void fill_from_nodes(const struct site *site, struct load *rack, struct strlist *partly)
{
    int64_t metered = 0, listed = 0;
    for (size_t i = 0; i < site->node_count; i++) {
        if (!str_equal(site->nodes[i].rack, rack->name))
            continue;
        strlist_add_all(&rack->feeds, &site->nodes[i].feeds);
        metered += site->nodes[i].feeds.count > 0;
        listed++;
    }
    int64_t servers = rack->servers > listed ? rack->servers : listed;
    for (int64_t i = metered; metered && i < servers; i++)
        strlist_adopt(&rack->unmetered, xformat("a server of rack %s", rack->name));
    if (metered)
        strlist_add(partly, rack->name);
    else
        strlist_adopt(&rack->unmetered, xformat("rack %s", rack->name));
}

static void add_racks(const struct site *site, const struct strlist *chosen, struct loads *out)
{
    AUTO(drop_strlist) struct strlist partly = {0};
    for (size_t i = 0; i < site->rack_count; i++) {
        const struct site_rack *from = &site->racks[i];
        if (chosen->count && !strlist_has(chosen, from->name))
            continue;
        struct load *rack = add_load(out, LOAD_RACK, from->name);
        rack->servers = from->servers;
        rack->cores = from->cores;
        strlist_add_all(&rack->feeds, &from->feeds);
        for (int64_t pdu = 0; from->feeds.count && pdu < from->unmetered_pdus; pdu++)
            strlist_adopt(&rack->unmetered, xformat("an unmetered PDU of rack %s", rack->name));
        if (!from->feeds.count)
            fill_from_nodes(site, rack, &partly);
        /* Adding a subsystem moves the rack, but not what it points to. */
        struct load part = *rack;
        absorb(&out->items[0], &part);
        for (size_t feed = 0; feed < part.feeds.count; feed++) {
            const struct site_meter *meter = meter_of(site, part.feeds.items[feed]);
            const char *name = meter && meter->subsystem ? meter->subsystem : from->subsystem;
            strlist_add(&subsystem_named(out, name)->feeds, part.feeds.items[feed]);
        }
        if (part.unmetered.count)
            strlist_add_all(&subsystem_named(out, from->subsystem)->unmetered, &part.unmetered);
    }
    AUTO(drop_memory) char *names = strlist_join(&partly, ", ");
    if (partly.count)
        strlist_adopt(&out->warnings,
                      xformat("No PDU is read in rack%s %s, so only the nodes count "
                              "there, and no switch or fan.",
                              plural(partly.count), names));
}

static void add_outside(struct loads *out, const char *subsystem, const char *feed)
{
    strlist_add(&out->items[0].feeds, feed);
    strlist_add(&subsystem_named(out, subsystem ? subsystem : DEFAULT_SUBSYSTEM)->feeds, feed);
}

/* Nodes in no rack, and meters of no rack or node. One of the latter that names no subsystem may
 * well be upstream of the others. */
static void add_rest(const struct site *site, struct loads *out)
{
    AUTO(drop_strlist) struct strlist used = {0};
    for (size_t i = 0; i < site->node_count; i++) {
        const struct site_node *node = &site->nodes[i];
        if (!node->rack && !node->feeds.count) {
            strlist_adopt(&out->items[0].unmetered, xformat("node %s", node->name));
            strlist_adopt(&subsystem_named(out, DEFAULT_SUBSYSTEM)->unmetered,
                          xformat("node %s", node->name));
        }
        for (size_t feed = 0; feed < node->feeds.count; feed++) {
            const struct site_meter *meter = meter_of(site, node->feeds.items[feed]);
            if (!node->rack && !(meter && meter->rack))
                add_outside(out, meter ? meter->subsystem : NULL, node->feeds.items[feed]);
            if (meter)
                strlist_add(&used, meter->name);
        }
    }
    for (size_t i = 0; i < out->items[0].feeds.count; i++) {
        const char *feed = out->items[0].feeds.items[i];
        strlist_adopt(&used, xstrndup(feed, strcspn(feed, "/")));
    }
    strlist_sort_unique(&used);
    for (size_t i = 0; i < site->meter_count; i++) {
        const struct site_meter *meter = &site->meters[i];
        /* A BMC that is no feed repeats its node's outlets. */
        if (meter->rack || meter->is_bmc || strlist_sorted_has(&used, meter->name))
            continue;
        if (meter->subsystem)
            add_outside(out, meter->subsystem, meter->name);
        else
            strlist_add(&out->loose, meter->name);
    }
    if (out->items[0].feeds.count)
        return;
    for (size_t i = 0; i < out->loose.count; i++)
        add_outside(out, NULL, out->loose.items[i]);
    drop_strlist(&out->loose);
}

static void add_node(const struct site *site, const char *name, struct loads *out)
{
    const struct site_node *node = site ? site_find_node(site, name) : NULL;
    struct load *load = add_load(out, LOAD_NODE, name);
    load->servers = 1;
    load->cores = node ? node->cores : 0;
    if (node)
        strlist_add_all(&load->feeds, &node->feeds);
    if (!site)
        strlist_add(&load->feeds, name);
    if (!load->feeds.count)
        strlist_adopt(&load->unmetered, xformat("node %s", name));
}

/* The total has a size only if its parts are all there is to it, and each has one. */
static void size_total(struct loads *out, enum load_kind parts)
{
    AUTO(drop_load) struct load sum = {0};
    bool servers_known = true, cores_known = true;
    for (size_t i = 1; i < out->count; i++) {
        if (out->items[i].kind != parts)
            continue;
        absorb(&sum, &out->items[i]);
        sum.servers += out->items[i].servers;
        sum.cores += out->items[i].cores;
        servers_known &= out->items[i].servers > 0;
        cores_known &= out->items[i].cores > 0;
    }
    settle_feeds(&sum);
    settle_feeds(&out->items[0]);
    bool whole = sum.feeds.count == out->items[0].feeds.count;
    out->items[0].servers = whole && servers_known ? sum.servers : 0;
    out->items[0].cores = whole && cores_known ? sum.cores : 0;
}

static int check_names(const struct loads *loads, enum load_kind kind, const struct strlist *names,
                       struct error *err)
{
    AUTO(drop_strlist) struct strlist known = {0};
    for (size_t i = 0; i < loads->count; i++)
        if (loads->items[i].kind == kind)
            strlist_add(&known, loads->items[i].name);
    for (size_t i = 0; i < names->count; i++)
        if (!strlist_has(&known, names->items[i]))
            return error_unknown(err, load_kind_names[kind], names->items[i], &known);
    return 0;
}

static void keep_subsystems(const struct loads *whole, const struct strlist *names,
                            struct loads *out)
{
    for (size_t i = 0; i < whole->count; i++) {
        const struct load *load = &whole->items[i];
        if (load->kind == LOAD_SUBSYSTEM && strlist_has(names, load->name)) {
            absorb(add_load(out, LOAD_SUBSYSTEM, load->name), load);
            absorb(&out->items[0], load);
        }
    }
}

struct loads loads_of_site(const struct site *site)
{
    struct loads whole = {0};
    add_load(&whole, LOAD_TOTAL, "total");
    add_racks(site, &(struct strlist){0}, &whole);
    add_rest(site, &whole);
    for (size_t i = 0; i < whole.count; i++)
        settle_feeds(&whole.items[i]);
    return whole;
}

const struct load *loads_find(const struct loads *loads, enum load_kind kind, const char *name)
{
    for (size_t i = 0; i < loads->count; i++)
        if (loads->items[i].kind == kind && str_equal(loads->items[i].name, name))
            return &loads->items[i];
    return NULL;
}

static int choose_in_site(const struct site *site, const struct load_choice *choice,
                          struct loads *out, struct error *err)
{
    AUTO(drop_loads) struct loads whole = loads_of_site(site);
    if (check_names(&whole, LOAD_RACK, &choice->racks, err) < 0 ||
        check_names(&whole, LOAD_SUBSYSTEM, &choice->subsystems, err) < 0)
        return -1;
    if (choice->subsystems.count) {
        keep_subsystems(&whole, &choice->subsystems, out);
        return 0;
    }
    add_racks(site, &choice->racks, out);
    if (!choice->racks.count)
        add_rest(site, out);
    size_total(out, LOAD_RACK);
    for (size_t i = 0; choice->each_node && i < site->node_count; i++) {
        const struct site_node *node = &site->nodes[i];
        if (!choice->racks.count || (node->rack && strlist_has(&choice->racks, node->rack)))
            add_node(site, node->name, out);
    }
    return 0;
}

int loads_choose(const struct site *site, const struct load_choice *choice, struct loads *out,
                 struct error *err)
{
    add_load(out, LOAD_TOTAL, "total");
    if (!site && (choice->racks.count || choice->subsystems.count)) {
        error_set(err, ERR_INPUT, "racks and subsystems are known only from a site file");
        return error_hint(err, "name it with --site, or choose a --channel");
    }
    if (choice->nodes.count) {
        for (size_t i = 0; i < choice->nodes.count; i++) {
            add_node(site, choice->nodes.items[i], out);
            absorb(&out->items[0], &out->items[out->count - 1]);
        }
        size_total(out, LOAD_NODE);
    } else if (choice->channels.count) {
        strlist_add_all(&out->patterns, &choice->channels);
    } else if (!site) {
        strlist_add(&out->patterns, "*");
    } else if (choose_in_site(site, choice, out, err) < 0) {
        return -1;
    }
    for (size_t i = 0; i < out->count; i++)
        settle_feeds(&out->items[i]);
    return 0;
}
