#include "site/redfish_find.h"

#include <string.h>

#include "site/redfish_source.h"

struct chassis {
    char *id;
    json_t *resource;
    struct redfish_taps taps;
    bool candidate; /* for being the whole meter */
};

struct chassis_list {
    struct chassis *items;
    size_t count;
};

static void drop_chassis_list(struct chassis_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].id);
        json_decref(list->items[i].resource);
        drop_redfish_taps(&list->items[i].taps);
    }
    free(list->items);
}

static void copy_taps(const struct redfish_taps *from, const char *part, struct redfish_taps *to)
{
    for (size_t i = 0; i < from->count; i++) {
        const struct redfish_tap *tap = &from->items[i];
        *APPEND(to->items, to->count) = (struct redfish_tap){
            xstrdup(tap->link), tap->shape, tap->of_chassis, .part = xstrdup(part)};
    }
}

static int find_in_pdu(struct redfish_client *client, const char *link, bool all_outlets,
                       const struct strlist *parts, struct redfish_taps *out, struct error *err)
{
    AUTO(drop_json) json_t *pdu = NULL;
    AUTO(drop_strlist) struct strlist outlets = {0};
    if (redfish_get(client, link, &pdu, err) < 0 ||
        redfish_tap_metrics(client, redfish_link(pdu, "Metrics"), out, err) < 0)
        return -1;
    if ((all_outlets || parts->count) &&
        redfish_members(client, redfish_link(pdu, "Outlets"), &outlets, err) < 0)
        return -1;
    for (size_t i = 0; i < parts->count; i++)
        if (redfish_pick(&outlets, "outlet", parts->items[i], &link, err) < 0)
            return -1;
    for (size_t i = 0; i < outlets.count; i++) {
        AUTO(drop_memory) char *id = redfish_id(outlets.items[i]);
        AUTO(drop_redfish_taps) struct redfish_taps taps = {0};
        bool named = strlist_has(parts, id);
        if ((named || all_outlets) && redfish_tap_metrics(client, outlets.items[i], &taps, err) < 0)
            return -1;
        if (named && taps.count == 0) {
            error_set(err, ERR_INPUT, "outlet '%s' is not metered", id);
            return error_hint(err, "take it out of the site file");
        }
        copy_taps(&taps, id, out);
    }
    if (out->count == 0)
        return error_set(err, ERR_UNAVAILABLE, "the PDU reports neither power nor energy");
    return 0;
}

static int too_many(const struct strlist *ids, const char *what, const char *key, struct error *err)
{
    AUTO(drop_memory) char *joined = strlist_join(ids, ", ");
    AUTO(drop_text) struct text printable = {0};
    text_add_printable(&printable, joined, strlen(joined));
    error_set(err, ERR_INPUT, "the service has several %s, which are never added: %.300s", what,
              text_str(&printable));
    return error_hint(err, "choose one with \"%s\"", key);
}

static int choose_pdu(const struct strlist *links, const char *id, const char **out,
                      struct error *err)
{
    if (id)
        return redfish_pick(links, "PDU", id, out, err);
    AUTO(drop_strlist) struct strlist ids = {0};
    for (size_t i = 0; i < links->count; i++)
        strlist_adopt(&ids, redfish_id(links->items[i]));
    *out = links->items[0];
    return ids.count == 1 ? 0 : too_many(&ids, "PDUs", "pdu", err);
}

static const char *const node_types[] = {"Sled", "Blade", "Cartridge", NULL};

static bool has_type(const struct chassis *chassis, const char *const *types)
{
    for (; *types; types++)
        if (str_equal(json_get_text(chassis->resource, "ChassisType"), *types))
            return true;
    return false;
}

static bool leads_to(const json_t *reference, const struct chassis *chassis)
{
    const char *link = json_get_text(reference, "@odata.id");
    AUTO(drop_memory) char *id = link ? redfish_id(link) : NULL;
    return str_equal(id, chassis->id);
}

/* A service may say it at either end. */
static bool holds(const struct chassis *outer, const struct chassis *inner)
{
    const json_t *contents = json_object_get(json_object_get(outer->resource, "Links"), "Contains");
    for (size_t i = 0; i < json_array_size(contents); i++)
        if (leads_to(json_array_get(contents, i), inner))
            return true;
    return leads_to(json_object_get(json_object_get(inner->resource, "Links"), "ContainedBy"),
                    outer);
}

static const struct chassis *container_of(const struct chassis_list *list,
                                          const struct chassis *inner)
{
    for (size_t i = 0; i < list->count; i++)
        if (&list->items[i] != inner && holds(&list->items[i], inner))
            return &list->items[i];
    return NULL;
}

/* A board or a tray of GPUs draws only a share of its server's power, so it never stands for the
 * server, not even when that has no reading. A sled in an enclosure is a server itself. */
static bool is_component(const struct chassis_list *list, const struct chassis *chassis)
{
    static const char *const components[] = {"Card", "Component", "Module", "Zone", NULL};
    static const char *const servers[] = {"RackMount", "StandAlone", "Sled", "Blade", NULL};
    if (has_type(chassis, components))
        return true;
    const struct chassis *outer =
        has_type(chassis, node_types) ? NULL : container_of(list, chassis);
    for (size_t depth = 0; outer && depth < list->count; depth++) {
        if (has_type(outer, servers))
            return true;
        outer = container_of(list, outer);
    }
    return false;
}

static bool has_computer(const struct chassis *chassis)
{
    const json_t *links = json_object_get(chassis->resource, "Links");
    return has_type(chassis, node_types) ||
           json_array_size(json_object_get(links, "ComputerSystems"));
}

static void mark_candidates(struct chassis_list *list)
{
    bool any_computer = false;
    for (size_t i = 0; i < list->count; i++) {
        struct chassis *chassis = &list->items[i];
        chassis->candidate = chassis->resource && !is_component(list, chassis);
        any_computer = any_computer || (chassis->candidate && has_computer(chassis));
    }
    /* Not the enclosure, which feeds other nodes too. */
    for (size_t i = 0; any_computer && i < list->count; i++)
        list->items[i].candidate = list->items[i].candidate && has_computer(&list->items[i]);
}

static int no_reading(const char *id, struct error *err)
{
    if (id)
        error_set(err, ERR_UNAVAILABLE, "chassis '%s' reports neither power nor energy", id);
    else
        error_set(err, ERR_UNAVAILABLE, "no whole chassis reports power or energy");
    return error_hint(err, "it may be off, or its supplies may have no sensors; \"chassis\" and "
                           "\"sensors\" name what to read");
}

/* With `optional`, a service that has no one such chassis is no error. */
static int find_only_chassis(struct redfish_client *client, const struct strlist *links,
                             const struct redfish_wish *wish, bool optional,
                             struct redfish_taps *out, struct error *err)
{
    AUTO(drop_chassis_list) struct chassis_list list = {0};
    for (size_t i = 0; i < links->count; i++) {
        struct chassis *chassis = APPEND(list.items, list.count);
        chassis->id = redfish_id(links->items[i]);
        if (redfish_get(client, links->items[i], &chassis->resource, err) < 0)
            return -1;
    }
    mark_candidates(&list);
    AUTO(drop_strlist) struct strlist rivals = {0};
    const struct chassis *metered = NULL;
    for (size_t i = 0; i < list.count; i++) {
        struct chassis *chassis = &list.items[i];
        if (!chassis->candidate)
            continue;
        if (redfish_tap_chassis(client, chassis->resource, wish, &chassis->taps, err) < 0)
            return -1;
        metered = chassis->taps.count ? chassis : metered;
        /* A node that is off has no reading, but its neighbour must not be taken for it. */
        if (chassis->taps.count || has_computer(chassis))
            strlist_add(&rivals, chassis->id);
    }
    if (metered && rivals.count == 1)
        copy_taps(&metered->taps, NULL, out);
    else if (!optional)
        return metered ? too_many(&rivals, "chassis", "chassis", err) : no_reading(NULL, err);
    return 0;
}

/* For a sled that is off, and so must not cost the readings of the others: where its power will be
 * once it runs. */
static void tap_blindly(const json_t *chassis, enum redfish_source source, struct redfish_taps *out)
{
    const char *environment = redfish_link(chassis, "EnvironmentMetrics");
    bool is_old = source == REDFISH_FROM_POWER || (!source && !environment);
    const char *link = is_old ? redfish_link(chassis, "Power") : environment;
    if (link && source <= REDFISH_FROM_POWER)
        *APPEND(out->items, out->count) = (struct redfish_tap){
            xstrdup(link), is_old ? REDFISH_POWER_CONTROL : REDFISH_POWER_WATTS,
            .of_chassis = true};
}

static int find_named_chassis(struct redfish_client *client, const struct strlist *links,
                              const struct redfish_wish *wish, const char *id, const char *part,
                              struct redfish_taps *out, struct error *err)
{
    const char *link;
    AUTO(drop_json) json_t *chassis = NULL;
    AUTO(drop_redfish_taps) struct redfish_taps taps = {0};
    if (redfish_pick(links, "chassis", id, &link, err) < 0 ||
        redfish_get(client, link, &chassis, err) < 0 ||
        redfish_tap_chassis(client, chassis, wish, &taps, err) < 0)
        return -1;
    if (taps.count == 0 && part)
        tap_blindly(chassis, wish->source, &taps);
    copy_taps(&taps, part, out);
    return taps.count ? 0 : no_reading(id, err);
}

int redfish_find(struct redfish_client *client, const struct redfish_wish *wish,
                 const struct strlist *parts, struct redfish_taps *out, struct error *err)
{
    AUTO(drop_json) json_t *equipment = NULL;
    AUTO(drop_strlist) struct strlist links = {0};
    bool wants_chassis = wish->chassis || wish->source || wish->sensors.count;
    if (!wants_chassis &&
        (redfish_get(client, redfish_link(client->root, "PowerEquipment"), &equipment, err) < 0 ||
         redfish_members(client, redfish_link(equipment, "RackPDUs"), &links, err) < 0))
        return -1;
    if (wish->pdu || links.count) {
        const char *link;
        return choose_pdu(&links, wish->pdu, &link, err) < 0
                   ? -1
                   : find_in_pdu(client, link, wish->all_outlets, parts, out, err);
    }

    if (redfish_members(client, redfish_link(client->root, "Chassis"), &links, err) < 0 ||
        (wish->chassis ? find_named_chassis(client, &links, wish, wish->chassis, NULL, out, err)
                       : find_only_chassis(client, &links, wish, parts->count > 0, out, err)) < 0)
        return -1;
    struct redfish_wish of_part = {.source = wish->source};
    for (size_t i = 0; i < parts->count; i++) {
        const char *id = parts->items[i];
        if (find_named_chassis(client, &links, &of_part, id, id, out, err) < 0)
            return -1;
    }
    return 0;
}
