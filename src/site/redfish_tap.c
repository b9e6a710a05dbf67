#include "site/redfish_tap.h"

#include <math.h>

void drop_redfish_taps(struct redfish_taps *taps)
{
    for (size_t i = 0; i < taps->count; i++) {
        free(taps->items[i].link);
        free(taps->items[i].part);
        free(taps->items[i].reset_time);
    }
    free(taps->items);
    *taps = (struct redfish_taps){0};
}

enum reading_kind redfish_tap_kind(const struct redfish_tap *tap)
{
    bool counts = tap->shape == REDFISH_ENERGY_JOULES || tap->shape == REDFISH_ENERGY_KWH ||
                  tap->shape == REDFISH_ENERGY_SENSOR;
    return counts ? READING_ENERGY_J : READING_POWER_W;
}

static const char *state_of(const json_t *resource)
{
    return json_get_text(json_object_get(resource, "Status"), "State");
}

/* Many services give no state at all. */
static bool is_enabled(const json_t *resource)
{
    return !state_of(resource) || str_equal(state_of(resource), "Enabled");
}

static bool is_absent(const json_t *resource)
{
    return str_equal(state_of(resource), "Absent");
}

/* Some firmware writes -1 for null. */
static double amount(const json_t *object, const char *key)
{
    double value = json_get_number(object, key);
    return value >= 0 ? value : NAN;
}

/* NaN unless its type and its unit, as far as it gives them, agree on `kind`. */
static double sensor_value(const json_t *sensor, enum reading_kind kind)
{
    static const struct {
        enum reading_kind kind;
        const char *type, *unit, *loose_unit;
        double scale;
    } known[] = {
        {READING_POWER_W, "Power", "W", "Watts", 1},
        {READING_ENERGY_J, "EnergyJoules", "J", "Joules", 1},
        {READING_ENERGY_J, "EnergyWh", "W.h", "Wh", J_PER_WH},
        {READING_ENERGY_J, "EnergykWh", "kW.h", "kWh", J_PER_KWH},
    };
    const char *type = json_get_text(sensor, "ReadingType");
    const char *unit = json_get_text(sensor, "ReadingUnits");
    for (size_t i = 0; (type || unit) && is_enabled(sensor) && i < COUNT_OF(known); i++)
        if (known[i].kind == kind && (!type || str_equal(type, known[i].type)) &&
            (!unit || str_equal(unit, known[i].unit) || str_equal(unit, known[i].loose_unit)))
            return amount(sensor, "Reading") * known[i].scale;
    return NAN;
}

/* The first entry is the whole chassis, unless it says otherwise. Later ones are often the CPUs or
 * the memory without saying so. */
static double power_control_w(const json_t *power)
{
    const json_t *controls = json_object_get(power, "PowerControl");
    for (size_t i = 0; i < json_array_size(controls); i++) {
        const json_t *control = json_array_get(controls, i);
        const char *context = json_get_text(control, "PhysicalContext");
        if (context ? str_equal(context, "Chassis") || str_equal(context, "Intake") : i == 0)
            return is_enabled(control) ? amount(control, "PowerConsumedWatts") : NAN;
    }
    return NAN;
}

/* One supply without a reading makes the sum NaN, since the rest would pass for the whole. */
static double old_supplies_w(const json_t *power)
{
    const json_t *supplies = json_object_get(power, "PowerSupplies");
    double sum_w = 0;
    for (size_t i = 0; i < json_array_size(supplies); i++)
        if (!is_absent(json_array_get(supplies, i)))
            sum_w += amount(json_array_get(supplies, i), "PowerInputWatts");
    return sum_w;
}

/* They are listed each time, since one may have been put in. */
static int supplies_w(struct redfish_client *client, const json_t *subsystem, double *out_w,
                      struct error *err)
{
    AUTO(drop_strlist) struct strlist links = {0};
    if (redfish_members(client, redfish_link(subsystem, "PowerSupplies"), &links, err) < 0)
        return -1;
    *out_w = 0;
    for (size_t i = 0; i < links.count; i++) {
        AUTO(drop_json) json_t *supply = NULL;
        AUTO(drop_json) json_t *metrics = NULL;
        if (redfish_get(client, links.items[i], &supply, err) < 0)
            return -1;
        if (is_absent(supply))
            continue;
        if (redfish_get(client, redfish_link(supply, "Metrics"), &metrics, err) < 0)
            return -1;
        *out_w += amount(json_object_get(metrics, "InputPowerWatts"), "Reading");
    }
    return 0;
}

static bool was_reset(struct redfish_tap *tap, const json_t *counter)
{
    const char *time = json_get_text(counter, "SensorResetTime");
    if (!time && tap->reset_time && *tap->reset_time)
        return false;
    /* Empty stands for a counter that has been seen, but has never been reset. */
    time = time ? time : "";
    bool changed = tap->reset_time && !str_equal(time, tap->reset_time);
    free(tap->reset_time);
    tap->reset_time = xstrdup(time);
    return changed;
}

int redfish_tap_read(struct redfish_client *client, struct redfish_tap *tap, const json_t *resource,
                     struct site_reading *out, struct error *err)
{
    const json_t *holder = resource;
    double value = NAN;
    switch (tap->shape) {
    case REDFISH_POWER_WATTS:
        value = amount(json_object_get(resource, "PowerWatts"), "Reading");
        break;
    case REDFISH_ENERGY_JOULES:
        holder = json_object_get(resource, "EnergyJoules");
        value = amount(holder, "Reading");
        break;
    case REDFISH_ENERGY_KWH:
        holder = json_object_get(resource, "EnergykWh");
        value = amount(holder, "Reading") * J_PER_KWH;
        break;
    case REDFISH_POWER_SENSOR:
    case REDFISH_ENERGY_SENSOR:
        value = sensor_value(resource, redfish_tap_kind(tap));
        break;
    case REDFISH_POWER_CONTROL:
        value = power_control_w(resource);
        break;
    case REDFISH_OLD_SUPPLIES:
        value = old_supplies_w(resource);
        break;
    case REDFISH_SUPPLIES:
        if (supplies_w(client, resource, &value, err) < 0)
            return -1;
        break;
    }
    *out = (struct site_reading){.kind = redfish_tap_kind(tap), .value = value};
    if (!isfinite(value) || (value == 0 && tap->of_chassis))
        out->value = NAN;
    else if (out->kind == READING_ENERGY_J)
        out->reset = was_reset(tap, holder);
    return 0;
}
