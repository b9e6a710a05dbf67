#include "site/redfish_source.h"

#include <math.h>
#include <string.h>

struct search {
    struct redfish_client *client;
    struct redfish_taps *taps;
    bool of_chassis;
};

static bool has_kind(const struct redfish_taps *taps, enum reading_kind kind)
{
    for (size_t i = 0; i < taps->count; i++)
        if (redfish_tap_kind(&taps->items[i]) == kind)
            return true;
    return false;
}

static void add_tap(struct search *search, const char *link, enum redfish_shape shape)
{
    struct redfish_tap tap = {.shape = shape, .of_chassis = search->of_chassis};
    if (has_kind(search->taps, redfish_tap_kind(&tap)))
        return;
    tap.link = xstrdup(link);
    *APPEND(search->taps->items, search->taps->count) = tap;
}

static int has_reading(struct search *search, const json_t *resource, enum redfish_shape shape,
                       bool *out, struct error *err)
{
    struct redfish_tap tap = {.shape = shape, .of_chassis = search->of_chassis};
    struct site_reading reading;
    if (redfish_tap_read(search->client, &tap, resource, &reading, err) < 0)
        return -1;
    free(tap.reset_time);
    *out = !isnan(reading.value);
    return 0;
}

/* Adds the tap, unless its kind is taken or it has no reading. */
static int try_link(struct search *search, const char *link, enum redfish_shape shape,
                    struct error *err)
{
    if (has_kind(search->taps, redfish_tap_kind(&(struct redfish_tap){.shape = shape})))
        return 0;
    AUTO(drop_json) json_t *resource = NULL;
    bool found;
    if (redfish_get(search->client, link, &resource, err) < 0 ||
        has_reading(search, resource, shape, &found, err) < 0)
        return -1;
    if (found)
        add_tap(search, link, shape);
    return 0;
}

/* Only the sensor behind an excerpt may say when the counter was reset. It costs a request in each
 * poll, so it is taken only if it does. */
static int prefer_sensor(struct search *search, const json_t *excerpt, struct error *err)
{
    const char *link = json_get_text(excerpt, "DataSourceUri");
    AUTO(drop_json) json_t *sensor = NULL;
    if (json_object_get(excerpt, "SensorResetTime"))
        return 0;
    if (redfish_get(search->client, link, &sensor, err) < 0)
        return -1;
    return json_object_get(sensor, "SensorResetTime")
               ? try_link(search, link, REDFISH_ENERGY_SENSOR, err)
               : 0;
}

static int try_excerpts(struct search *search, const char *link, struct error *err)
{
    /* Joules are the finer count. */
    static const struct {
        const char *key;
        enum redfish_shape shape;
    } excerpts[] = {{"PowerWatts", REDFISH_POWER_WATTS},
                    {"EnergyJoules", REDFISH_ENERGY_JOULES},
                    {"EnergykWh", REDFISH_ENERGY_KWH}};
    AUTO(drop_json) json_t *resource = NULL;
    if (redfish_get(search->client, link, &resource, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(excerpts); i++) {
        const json_t *excerpt = json_object_get(resource, excerpts[i].key);
        bool found;
        if (has_reading(search, resource, excerpts[i].shape, &found, err) < 0 ||
            (found && excerpts[i].shape != REDFISH_POWER_WATTS &&
             prefer_sensor(search, excerpt, err) < 0))
            return -1;
        if (found)
            add_tap(search, link, excerpts[i].shape);
    }
    for (size_t i = 0; !search->of_chassis && i < COUNT_OF(excerpts); i++)
        if (json_is_object(json_object_get(resource, excerpts[i].key)))
            add_tap(search, link, excerpts[i].shape);
    return 0;
}

int redfish_tap_metrics(struct redfish_client *client, const char *link, struct redfish_taps *out,
                        struct error *err)
{
    return try_excerpts(&(struct search){client, out, false}, link, err);
}

static bool names_power(const char *link)
{
    AUTO(drop_memory) char *id = redfish_id(link);
    return strcasestr(id, "power") || strcasestr(id, "pwr") || strcasestr(id, "watt") ||
           strcasestr(id, "energy");
}

static bool measures_all(const json_t *sensor, const char *link)
{
    AUTO(drop_memory) char *id = redfish_id(link);
    const char *context = json_get_text(sensor, "PhysicalContext");
    const char *part = json_get_text(sensor, "PhysicalSubContext");
    const char *line = json_get_text(sensor, "ElectricalContext");
    if ((part && !str_equal(part, "Input")) || (line && !str_equal(line, "Total")))
        return false;
    /* OpenBMC gives no context, but has a fixed name for the total. */
    return context ? str_equal(context, "Chassis")
                   : str_equal(id, "total_power") || str_equal(id, "power_total_power");
}

/* Takes a sensor only if no other of its kind claims to measure the whole chassis too. */
static int try_sensors(struct search *search, const struct strlist *links, struct error *err)
{
    static const enum redfish_shape shapes[] = {REDFISH_POWER_SENSOR, REDFISH_ENERGY_SENSOR};
    const char *chosen[COUNT_OF(shapes)] = {0};
    size_t claims[COUNT_OF(shapes)] = {0};
    /* A BMC has hundreds and is slow, so the names narrow them down, if they say anything. */
    bool names_help = false;
    for (size_t i = 0; i < links->count; i++)
        names_help = names_help || names_power(links->items[i]);
    for (size_t i = 0; i < links->count; i++) {
        AUTO(drop_json) json_t *sensor = NULL;
        if (names_help && !names_power(links->items[i]))
            continue;
        if (redfish_get(search->client, links->items[i], &sensor, err) < 0)
            return -1;
        for (size_t s = 0; s < COUNT_OF(shapes) && measures_all(sensor, links->items[i]); s++) {
            bool found;
            if (has_reading(search, sensor, shapes[s], &found, err) < 0)
                return -1;
            chosen[s] = found ? links->items[i] : chosen[s];
            claims[s] += found;
        }
    }
    for (size_t s = 0; s < COUNT_OF(shapes); s++)
        if (claims[s] == 1)
            add_tap(search, chosen[s], shapes[s]);
    return 0;
}

static int take_sensors(struct search *search, const struct strlist *links,
                        const struct strlist *ids, struct error *err)
{
    for (size_t i = 0; i < ids->count; i++) {
        const char *link;
        size_t before = search->taps->count;
        if (redfish_pick(links, "sensor", ids->items[i], &link, err) < 0 ||
            try_link(search, link, REDFISH_POWER_SENSOR, err) < 0 ||
            try_link(search, link, REDFISH_ENERGY_SENSOR, err) < 0)
            return -1;
        if (search->taps->count == before) {
            error_set(err, ERR_UNAVAILABLE, "sensor '%s' adds no reading of power or energy",
                      ids->items[i]);
            return error_hint(err, "\"sensors\" takes one working sensor of each of those kinds");
        }
    }
    return 0;
}

static bool allows(const struct redfish_wish *wish, enum redfish_source source)
{
    return wish->source == REDFISH_FROM_ANY || wish->source == source;
}

int redfish_tap_chassis(struct redfish_client *client, const json_t *chassis,
                        const struct redfish_wish *wish, struct redfish_taps *out,
                        struct error *err)
{
    struct search search = {client, out, true};
    const char *power = redfish_link(chassis, "Power");
    const char *sensors = redfish_link(chassis, "Sensors");
    AUTO(drop_strlist) struct strlist links = {0};
    if (wish->sensors.count)
        return redfish_members(client, sensors, &links, err) < 0
                   ? -1
                   : take_sensors(&search, &links, &wish->sensors, err);

    if (allows(wish, REDFISH_FROM_ENVIRONMENT) &&
        try_excerpts(&search, redfish_link(chassis, "EnvironmentMetrics"), err) < 0)
        return -1;
    if (allows(wish, REDFISH_FROM_POWER) &&
        try_link(&search, power, REDFISH_POWER_CONTROL, err) < 0)
        return -1;
    bool complete = has_kind(out, READING_POWER_W) && has_kind(out, READING_ENERGY_J);
    if (allows(wish, REDFISH_FROM_SENSORS) && !complete &&
        (redfish_members(client, sensors, &links, err) < 0 ||
         try_sensors(&search, &links, err) < 0))
        return -1;
    if (allows(wish, REDFISH_FROM_SUPPLIES) &&
        (try_link(&search, redfish_link(chassis, "PowerSubsystem"), REDFISH_SUPPLIES, err) < 0 ||
         try_link(&search, power, REDFISH_OLD_SUPPLIES, err) < 0))
        return -1;
    return 0;
}
