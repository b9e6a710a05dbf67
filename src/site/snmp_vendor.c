#include "site/snmp_vendor.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define WH 3600.0
#define UNSIGNED_RANGE 0x1p32
#define INTEGER_RANGE 0x1p31

/* EATON-EPDU-MIB. Rows are UNIT.INPUT, UNIT.INPUT.PHASE and UNIT.OUTLET. */
#define EATON "1.3.6.1.4.1.534.6.6.7"
#define EATON_UNITS EATON ".1.1"
#define EATON_PHASE EATON ".3.4.1"
#define EATON_INPUT EATON ".3.5.1"
#define EATON_OUTLET EATON ".6.5.1"
enum { EATON_TOTAL_ROW = 4 };

/* PowerNet-MIB. Rows are plain numbers, and columns give their unit and outlet. */
#define APC_DEVICE "1.3.6.1.4.1.318.1.1.26.4.3.1"
#define APC_OUTLET "1.3.6.1.4.1.318.1.1.26.9.4.3.1"
#define APC_OLD_POWER "1.3.6.1.4.1.318.1.1.12.1.16"

/* PDU2-MIB. Rows are UNIT.INLET.SENSOR and UNIT.OUTLET.SENSOR. */
#define RARITAN "1.3.6.1.4.1.13742.6"
#define RARITAN_INLET_SETUP RARITAN ".3.3.4.1"
#define RARITAN_OUTLET_SETUP RARITAN ".3.5.4.1"
#define RARITAN_INLET RARITAN ".5.2.3.1"
#define RARITAN_OUTLET RARITAN ".5.4.3.1"
enum { RARITAN_POWER = 5, RARITAN_ENERGY = 8, RARITAN_IN_W = 3, RARITAN_IN_WH = 5 };

/* Sentry4-MIB. Rows are UNIT.CORD and UNIT.CORD.OUTLET. */
#define SENTRY "1.3.6.1.4.1.1718.4"
#define SENTRY_CORD SENTRY ".1.3.3.1"
#define SENTRY_OUTLET SENTRY ".1.8.3.1"

void drop_pdu_layout(struct pdu_layout *layout)
{
    free(layout->sensors);
    free(layout->inlet_units);
    *layout = (struct pdu_layout){0};
}

static struct snmp_oid cell(const char *table, int column, const char *row)
{
    AUTO(drop_memory) char *text = xformat("%s.%d.%s", table, column, row);
    struct snmp_oid oid = {0};
    return snmp_oid_parse(text, &oid) ? oid : (struct snmp_oid){0};
}

/* NaN if the walks did not find it. */
static double fact(const json_t *facts, const char *table, int column, const char *row)
{
    AUTO(drop_memory) char *text = xformat("%s.%d.%s", table, column, row);
    return json_get_number(facts, text);
}

static int64_t small_fact(const json_t *facts, const char *table, int column, const char *row,
                          int64_t fallback)
{
    double number = fact(facts, table, column, row);
    return number >= 0 && number < INTEGER_RANGE ? (int64_t)number : fallback;
}

/* Adds the first `arcs` numbers of each row below `start`, each once. */
static void list_rows(json_t *facts, const char *start, int arcs, struct strlist *rows)
{
    const char *key;
    json_t *value;
    size_t length = strlen(start);
    json_object_foreach (facts, key, value) {
        if (!str_starts(key, start) || key[length] != '.')
            continue;
        const char *end = key + length;
        int found = 0;
        for (; found < arcs && *end; found++)
            end += 1 + strcspn(end + 1, ".");
        AUTO(drop_memory) char *row = xstrndup(key + length + 1, (size_t)(end - key) - length - 1);
        if (found == arcs)
            strlist_add_new(rows, row);
    }
}

static int64_t unit_of(const char *row)
{
    return strtoll(row, NULL, 10);
}

static struct pdu_sensor *add_sensor(struct pdu_layout *layout, int64_t unit, const char *outlet,
                                     enum reading_kind kind, struct snmp_oid value, double scale)
{
    struct pdu_sensor *sensor = APPEND(layout->sensors, layout->sensor_count);
    *sensor = (struct pdu_sensor){.unit = unit, .kind = kind, .value = value, .scale = scale};
    snprintf(sensor->outlet, sizeof sensor->outlet, "%s", outlet);
    return sensor;
}

static void add_inlet(struct pdu_layout *layout, int64_t unit)
{
    *APPEND(layout->inlet_units, layout->inlet_count) = unit;
}

/* Watts, watt-hours and the time of their reset are neighbours in each table. */
static void add_eaton_row(struct pdu_layout *layout, const char *table, int watts, const char *row,
                          const char *outlet)
{
    add_sensor(layout, unit_of(row), outlet, READING_POWER_W, cell(table, watts, row), 1);
    struct pdu_sensor *energy =
        add_sensor(layout, unit_of(row), outlet, READING_ENERGY_J, cell(table, watts + 1, row), WH);
    energy->wraps_at = UNSIGNED_RANGE;
    energy->stamp = cell(table, watts + 2, row);
    /* Being unsigned, the counter cannot say itself that it is unavailable. */
    energy->sign = cell(table, watts, row);
}

static void add_eaton_input(json_t *facts, const char *input, struct pdu_layout *layout)
{
    AUTO(drop_strlist) struct strlist phases = {0};
    AUTO(drop_strlist) struct strlist rows = {0};
    AUTO(drop_memory) char *start = xformat(EATON_PHASE ".4.%s", input);
    list_rows(facts, start, 1, &phases);
    add_inlet(layout, unit_of(input));
    if (fact(facts, EATON_INPUT, 4, input) >= 0 || !phases.count) {
        add_eaton_row(layout, EATON_INPUT, 4, input, "");
        return;
    }
    for (size_t i = 0; i < phases.count; i++) {
        strlist_adopt(&rows, xformat("%s.%s", input, phases.items[i]));
        if (fact(facts, EATON_PHASE, 2, rows.items[i]) == EATON_TOTAL_ROW) {
            add_eaton_row(layout, EATON_PHASE, 4, rows.items[i], "");
            return;
        }
    }
    for (size_t i = 0; i < rows.count; i++) {
        size_t first = layout->sensor_count;
        add_eaton_row(layout, EATON_PHASE, 4, rows.items[i], "");
        /* Among several, a row of unknown type may be the total. */
        if (rows.count > 1 && !small_fact(facts, EATON_PHASE, 2, rows.items[i], 0))
            layout->sensors[first].scale = layout->sensors[first + 1].scale = NAN;
    }
}

static void lay_out_eaton(json_t *facts, struct pdu_layout *out)
{
    AUTO(drop_strlist) struct strlist inputs = {0};
    AUTO(drop_strlist) struct strlist outlets = {0};
    AUTO(drop_strlist) struct strlist units = {0};
    const char *present = json_get_text(facts, EATON_UNITS ".0");
    strlist_split(&units, present ? present : "", ", ");
    out->units_claimed = units.count;
    list_rows(facts, EATON_INPUT ".4", 2, &inputs);
    list_rows(facts, EATON_PHASE ".4", 2, &inputs);
    list_rows(facts, EATON_OUTLET ".3", 2, &outlets);
    for (size_t i = 0; i < inputs.count; i++)
        add_eaton_input(facts, inputs.items[i], out);
    for (size_t i = 0; i < outlets.count; i++)
        add_eaton_row(out, EATON_OUTLET, 3, outlets.items[i], outlets.items[i]);
}

static struct pdu_sensor *add_signed_counter(struct pdu_layout *layout, int64_t unit,
                                             const char *outlet, struct snmp_oid value,
                                             double scale)
{
    struct pdu_sensor *sensor = add_sensor(layout, unit, outlet, READING_ENERGY_J, value, scale);
    sensor->wraps_at = INTEGER_RANGE;
    return sensor;
}

static void lay_out_apc(json_t *facts, struct pdu_layout *out)
{
    AUTO(drop_strlist) struct strlist devices = {0};
    AUTO(drop_strlist) struct strlist outlets = {0};
    list_rows(facts, APC_DEVICE ".5", 1, &devices);
    list_rows(facts, APC_OUTLET ".4", 1, &outlets);
    bool has_old = json_get_number(facts, APC_OLD_POWER ".0") >= 0;
    if (!devices.count && has_old)
        strlist_add(&devices, "1");
    for (size_t i = 0; i < devices.count; i++) {
        const char *row = devices.items[i];
        int64_t unit = small_fact(facts, APC_DEVICE, 2, row, unit_of(row));
        struct pdu_sensor *power =
            add_sensor(out, unit, "", READING_POWER_W, cell(APC_DEVICE, 5, row), 10);
        if (devices.count == 1 && has_old && small_fact(facts, APC_DEVICE, 5, row, -1) < 0 &&
            snmp_oid_parse(APC_OLD_POWER ".0", &power->value))
            power->scale = 1;
        add_signed_counter(out, unit, "", cell(APC_DEVICE, 9, row), 100 * WH)->stamp =
            cell(APC_DEVICE, 10, row);
        add_inlet(out, unit);
    }
    for (size_t i = 0; i < outlets.count; i++) {
        const char *row = outlets.items[i];
        int64_t unit = small_fact(facts, APC_OUTLET, 2, row, 1);
        AUTO(drop_memory) char *outlet = xformat(
            "%lld.%lld", (long long)unit, (long long)small_fact(facts, APC_OUTLET, 4, row, 0));
        add_sensor(out, unit, outlet, READING_POWER_W, cell(APC_OUTLET, 7, row), 1);
        add_signed_counter(out, unit, outlet, cell(APC_OUTLET, 11, row), 100 * WH);
    }
}

static void add_raritan_sensors(json_t *facts, const char *setup, const char *table,
                                const char *place, const char *outlet, struct pdu_layout *layout)
{
    for (int counter = 0; counter < 2; counter++) {
        AUTO(drop_memory) char *row =
            xformat("%s.%d", place, counter ? RARITAN_ENERGY : RARITAN_POWER);
        int64_t usual = counter ? RARITAN_IN_WH : RARITAN_IN_W;
        double scale = small_fact(facts, setup, 6, row, usual) == usual
                           ? (counter ? WH : 1) / pow(10, fact(facts, setup, 7, row))
                           : NAN;
        struct pdu_sensor *sensor =
            add_sensor(layout, unit_of(row), outlet, counter ? READING_ENERGY_J : READING_POWER_W,
                       cell(table, 4, row), scale);
        sensor->wraps_at = counter ? UNSIGNED_RANGE : 0;
        sensor->flag = cell(table, 2, row);
        sensor->sign = cell(table, 3, row);
    }
}

static void lay_out_raritan(json_t *facts, struct pdu_layout *out)
{
    AUTO(drop_strlist) struct strlist inlets = {0};
    AUTO(drop_strlist) struct strlist outlets = {0};
    list_rows(facts, RARITAN_INLET ".4", 2, &inlets);
    list_rows(facts, RARITAN_INLET_SETUP ".7", 2, &inlets);
    list_rows(facts, RARITAN_OUTLET_SETUP ".7", 2, &outlets);
    for (size_t i = 0; i < inlets.count; i++) {
        add_inlet(out, unit_of(inlets.items[i]));
        add_raritan_sensors(facts, RARITAN_INLET_SETUP, RARITAN_INLET, inlets.items[i], "", out);
    }
    for (size_t i = 0; i < outlets.count; i++)
        add_raritan_sensors(facts, RARITAN_OUTLET_SETUP, RARITAN_OUTLET, outlets.items[i],
                            outlets.items[i], out);
}

static void lay_out_sentry(json_t *facts, struct pdu_layout *out)
{
    AUTO(drop_strlist) struct strlist cords = {0};
    AUTO(drop_strlist) struct strlist outlets = {0};
    list_rows(facts, SENTRY_CORD ".3", 2, &cords);
    list_rows(facts, SENTRY_OUTLET ".7", 3, &outlets);
    for (size_t i = 0; i < cords.count; i++) {
        const char *row = cords.items[i];
        add_inlet(out, unit_of(row));
        add_sensor(out, unit_of(row), "", READING_POWER_W, cell(SENTRY_CORD, 3, row), 1);
        add_signed_counter(out, unit_of(row), "", cell(SENTRY_CORD, 10, row), 100 * WH);
    }
    for (size_t i = 0; i < outlets.count; i++) {
        const char *row = outlets.items[i];
        int dot = (int)strcspn(row, ".");
        AUTO(drop_memory) char *outlet = str_starts(row + dot, ".1.")
                                             ? xformat("%.*s%s", dot, row, row + dot + 2)
                                             : xformat("%s", row);
        add_sensor(out, unit_of(row), outlet, READING_POWER_W, cell(SENTRY_OUTLET, 7, row), 1);
        add_signed_counter(out, unit_of(row), outlet, cell(SENTRY_OUTLET, 14, row), WH);
    }
}

#define COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})

const struct pdu_vendor_ops pdu_vendors[] = {
    [PDU_EATON] = {"Eaton ePDU", EATON, 0,
                   COLUMNS(EATON_UNITS, EATON_PHASE ".2", EATON_PHASE ".4", EATON_INPUT ".4"),
                   COLUMNS(EATON_OUTLET ".3"), lay_out_eaton},
    [PDU_APC] = {"APC rack PDU", "1.3.6.1.4.1.318.1.3.4", 1,
                 COLUMNS(APC_OLD_POWER, APC_DEVICE ".2", APC_DEVICE ".5"),
                 COLUMNS(APC_OUTLET ".2", APC_OUTLET ".4"), lay_out_apc},
    [PDU_RARITAN] = {"Raritan PX", RARITAN, 1,
                     COLUMNS(RARITAN_INLET_SETUP ".6", RARITAN_INLET_SETUP ".7",
                             RARITAN_INLET ".4"),
                     COLUMNS(RARITAN_OUTLET_SETUP ".6", RARITAN_OUTLET_SETUP ".7"),
                     lay_out_raritan},
    [PDU_SERVERTECH] = {"Server Technology Sentry4", SENTRY, 1, COLUMNS(SENTRY_CORD ".3"),
                        COLUMNS(SENTRY_OUTLET ".7"), lay_out_sentry},
};

enum pdu_vendor pdu_vendor_recognise(const char *object_id)
{
    for (size_t i = 0; i < COUNT_OF(pdu_vendors); i++) {
        size_t length = strlen(pdu_vendors[i].object_id);
        if (str_starts(object_id, pdu_vendors[i].object_id) &&
            (!object_id[length] || object_id[length] == '.'))
            return (enum pdu_vendor)i;
    }
    return PDU_UNKNOWN;
}
