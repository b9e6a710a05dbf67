#include "sweep/readout_units.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "table/unit.h"

/* A value outside these was almost surely written in another unit. */
#define LEAST_MHZ 50
#define MOST_MHZ 10000
#define LEAST_W 2
#define MOST_W 20000

/* The performance keeps the unit that it has. */
static const char *const own_units[READING_COUNT] = {
    [READING_CLOCK] = "MHz", [READING_CAP] = "W",  [READING_POWER] = "W",
    [READING_ENERGY] = "J",  [READING_TIME] = "s", [READING_ACHIEVED] = "MHz",
};

/* Endings that are units for certain only once it is known what the column holds. */
static const char *ending_unit(const char *key, size_t *stem_length)
{
    static const char *const endings[][2] = {
        {"_s", "s"}, {"_sec", "s"}, {"_secs", "s"},  {"_seconds", "s"}, {"_min", "min"},
        {"_h", "h"}, {"_hz", "Hz"}, {"_watts", "W"}, {"_joules", "J"},  {"_minutes", "min"},
    };
    *stem_length = strlen(key);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (str_ends(key, endings[i][0])) {
            *stem_length -= strlen(endings[i][0]);
            return endings[i][1];
        }
    }
    return NULL;
}

static bool converts(const char *from, const char *to)
{
    double value = 1;
    return from && to && unit_convert(&value, from, to);
}

bool readout_units_is_called(const struct sheet_column *column, const char *name,
                             enum reading reading)
{
    AUTO(drop_memory) char *key = cell_key(column->name);
    size_t stem_length;
    if (converts(ending_unit(key, &stem_length), own_units[reading]))
        key[stem_length] = '\0';
    return cell_names_match(key, name);
}

/* Settles the unit of the column's bare numbers, and starts reading it in the reading's own. */
static int open_numbers(struct readout_columns *columns, size_t place, enum reading reading,
                        struct error *err)
{
    struct sheet_column *column = &columns->sheet.columns[place];
    const char *given = columns->request->units[reading], *goal = own_units[reading];
    AUTO(drop_memory) char *key = cell_key(column->name);
    size_t stem_length;
    const char *ending = ending_unit(key, &stem_length);
    if (!column->unit[0] && converts(ending, goal))
        snprintf(column->unit, UNIT_SIZE, "%s", ending);
    if (given && goal && !converts(given, goal)) {
        error_set(err, ERR_INPUT, "--%s-unit: cannot convert '%s' to %s", reading_names[reading],
                  given, goal);
        return error_hint(err, "write the unit with its usual capitals, as in kW, mJ, GHz or ms");
    }
    double ratio = 1;
    if (given && goal && column->unit[0] &&
        (!unit_convert(&ratio, column->unit, given) || ratio != 1)) {
        error_set(err, ERR_INPUT, "column '%s' is in %s, but --%s-unit says %s", column->header,
                  column->unit, reading_names[reading], given);
        return error_hint(err, "leave the option out, or correct the header");
    }
    if (given && goal)
        snprintf(column->unit, UNIT_SIZE, "%s", given);
    else if (goal && !column->unit[0] && !cell_names_match(column->header, "watts"))
        sheet_note(&columns->sheet, "bare numbers in '%s' are taken to be in %s", column->header,
                   goal);
    columns->roles[place].trusted = given != NULL;
    if (goal && column->unit[0] && unit_convert(&ratio, column->unit, goal))
        columns->roles[place].trusted |= ratio != 1;
    columns->roles[place].numbers = number_column(&columns->sheet, place, goal ? goal : given);
    return 0;
}

int readout_units_open(struct readout_columns *columns, struct error *err)
{
    for (size_t i = 0; i < columns->sheet.column_count; i++) {
        const struct knob *knob = columns->roles[i].knob;
        if (knob && columns->ours && !columns->sheet.columns[i].unit[0])
            snprintf(columns->sheet.columns[i].unit, UNIT_SIZE, "%s", knob->unit);
        if (knob && knob->kind != KNOB_IS_SWITCH &&
            open_numbers(columns, i, knob->kind == KNOB_IS_CAP ? READING_CAP : READING_CLOCK, err) <
                0)
            return -1;
        if (columns->roles[i].use == USE_PARAM)
            columns->roles[i].numbers = number_column(&columns->sheet, i, NULL);
    }
    for (enum reading reading = READING_POWER; reading < READING_COUNT; reading++) {
        int place = columns->readings[reading];
        if (place >= 0 && open_numbers(columns, (size_t)place, reading, err) < 0)
            return -1;
    }
    return 0;
}

int readout_units_check(const struct readout_columns *columns, int place, enum reading reading,
                        double value, struct error *err)
{
    bool clock = reading == READING_CLOCK || reading == READING_ACHIEVED;
    bool trusted = !clock && value > 0 && columns->roles[place].trusted;
    if (trusted || isnan(value) ||
        (value >= (clock ? LEAST_MHZ : LEAST_W) && value <= (clock ? MOST_MHZ : MOST_W)))
        return 0;
    error_set_(err, ERR_INPUT, "%g %s is an unlikely %s", value, clock ? "MHz" : "W",
               clock ? "clock" : "power");
    if (value <= 0)
        error_hint_(err, "write 'default' where nothing was set");
    else
        error_hint_(err, "correct the cell, or state the unit in the header or with --%s-unit%s",
                    reading_names[reading], reading == READING_ENERGY ? " and --time-unit" : "");
    return sheet_blame_cell(&columns->sheet, (size_t)place, err);
}

int readout_units_name_perf(struct readout_columns *columns, char **out, struct error *err)
{
    if (!columns->has_perf)
        return 0;
    int place = columns->readings[columns->perf_from_time ? READING_TIME : READING_PERF];
    const struct sheet_column *column = &columns->sheet.columns[place];
    if (columns->perf_from_time) {
        const char *given = columns->request->units[READING_PERF];
        *out = xstrdup(given ? given : "1/s");
        sheet_note(&columns->sheet, "the performance is 1 / '%s'", column->header);
        return 0;
    }
    const char *unit = columns->roles[place].numbers.unit;
    double ignored = 1;
    if (unit_convert(&ignored, unit, "s") || str_starts(unit, "s/") || str_starts(unit, "ms/")) {
        error_set(err, ERR_INPUT, "%s: '%s' is a time, in %s, and not a rate", columns->sheet.path,
                  column->header, unit);
        return error_hint(err, "name it with --time-column; its header may hold only s, ms, us, "
                               "min or h as a unit");
    }
    AUTO(drop_memory) char *key = cell_key(column->header);
    if (str_ends(unit, "/W") || str_ends(unit, "/J") || str_ends(key, "_per_w") ||
        str_ends(key, "_per_watt") || str_ends(key, "_per_j") || str_ends(key, "_per_joule")) {
        error_set(err, ERR_INPUT,
                  "%s: '%s' is an efficiency, and would be divided by the power twice",
                  columns->sheet.path, column->header);
        return error_hint(err, "give --perf-column the work done in a unit of time");
    }
    if (!unit[0] && !header_has_word(column->header, "perf performance throughput"))
        unit = column->header;
    *out = unit[0] ? xstrdup(unit) : NULL;
    return 0;
}
