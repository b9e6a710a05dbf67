#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "table/column.h"
#include "table/datetime.h"

#define SERIAL_OF_1970 25569.0
#define DAY_S 86400.0

int time_column_open(struct sheet *sheet, size_t index, struct time_column *out, struct error *err)
{
    *out =
        (struct time_column){sheet, index, -1, .order = (enum date_order)sheet->options.date_order};
    if (cell_names_match(sheet->columns[index].name, "date"))
        out->clock_index = sheet_find(sheet, "time", err);
    return zone_open(sheet->options.timezone ? sheet->options.timezone : "UTC", &out->zone, err);
}

void drop_time_column(struct time_column *column)
{
    drop_zone(&column->zone);
}

static int refuse(const struct time_column *column, const char *cause, const char *remedy,
                  struct error *err)
{
    error_set_(err, ERR_INPUT, "%s", cause);
    error_hint_(err, "%s", remedy);
    return sheet_blame_cell(column->sheet, column->index, err);
}

/* As in "Time (CET)" or "Time (Europe/Berlin)". */
static bool header_names_a_zone(const struct sheet_column *header)
{
    const char *remark = header->remark;
    return strcasestr(remark, "local") || strchr(remark, '+') ||
           (strchr(header->unit, '/') && strlen(header->unit) > 10) || str_starts(remark, "UTC-") ||
           (strlen(remark) <= 4 && str_ends(remark, "T") && !str_equal(remark, "GMT"));
}

static int from_local(struct time_column *column, int64_t local_ns, int64_t *utc_ns,
                      struct error *err)
{
    const struct sheet_column *header = &column->sheet->columns[column->index];
    if (strcasecmp(header->remark, "UTC") == 0) {
        *utc_ns = local_ns;
        return 0;
    }
    if (!column->sheet->options.timezone && !column->assumed_utc) {
        if (header_names_a_zone(header))
            return refuse(column, "the header says that it is a local time",
                          "name the zone with --timezone, such as Europe/Berlin", err);
        column->assumed_utc = true;
        sheet_note(column->sheet, "Times with no zone were read as UTC; --timezone changes that.");
    }
    column->local_ns = local_ns;
    if (!column->takes_repeats)
        return zone_to_utc(column->zone, local_ns, utc_ns, err) < 0
                   ? sheet_blame_cell(column->sheet, column->index, err)
                   : 0;
    int64_t later_utc_ns;
    if (zone_moments(column->zone, local_ns, utc_ns, &later_utc_ns, err) < 0)
        return sheet_blame_cell(column->sheet, column->index, err);
    column->repeat_ns = later_utc_ns - *utc_ns;
    return 0;
}

static enum date_order proven_order(const struct datetime *time)
{
    if (time->month_first_ns == NO_DATE)
        return DATE_DAY_FIRST;
    return time->day_first_ns == NO_DATE ? DATE_MONTH_FIRST : DATE_AUTO;
}

static int look_ahead(struct time_column *column, struct error *err)
{
    AUTO(drop_sheet) struct sheet ahead = {0};
    int status = sheet_open(column->sheet->path, &column->sheet->options, &ahead, err);
    if (status < 0 || column->index >= ahead.column_count)
        return status;
    struct datetime time;
    while (!column->order && (status = sheet_next(&ahead, err)) > 0)
        if (datetime_read(ahead.cells[column->index], &time))
            column->order = proven_order(&time);
    return status < 0 ? -1 : 0;
}

static int from_written(struct time_column *column, const struct datetime *time, int64_t *utc_ns,
                        struct error *err)
{
    if (time->day_first_ns != time->month_first_ns) {
        if (!column->order)
            column->order = proven_order(time);
        if (!column->order && look_ahead(column, err) < 0)
            return -1;
        if (column->order != DATE_DAY_FIRST && column->order != DATE_MONTH_FIRST)
            return refuse(column, "either the day or the month may come first",
                          "say --date-order dmy or --date-order mdy", err);
    }
    int64_t shown_ns =
        column->order == DATE_MONTH_FIRST ? time->month_first_ns : time->day_first_ns;
    if (shown_ns == NO_DATE)
        return refuse(column, "its day and month are not in the column's order",
                      "write all its dates one way; --date-order names the order", err);
    *utc_ns = shown_ns - time->offset_s * NS_PER_S;
    return time->zoned ? 0 : from_local(column, shown_ns, utc_ns, err);
}

static bool read_epoch(double count, int64_t *utc_ns)
{
    static const double per_second[] = {1, 1e3, 1e6, 1e9};
    for (size_t i = 0; i < COUNT_OF(per_second); i++) {
        if (count >= EPOCH_FROM_S * per_second[i] && count < EPOCH_UNTIL_S * per_second[i]) {
            /* A double holds today's date to a microsecond, and no better. */
            *utc_ns = llroundl((long double)count * 1e6L / per_second[i]) * NS_PER_US;
            return true;
        }
    }
    return count == 0 || count == -1;
}

static int from_number(struct time_column *column, const struct cell_number *number,
                       int64_t *utc_ns, struct error *err)
{
    const char *cell = column->sheet->cells[column->index];
    double count = isnan(number->with_point) ? number->with_comma : number->with_point;
    if (!column->sheet->typed[column->index] && strpbrk(cell, "eE") && strcspn(cell, "eE") < 11)
        return refuse(column, "a spreadsheet has rounded this time",
                      "save the column with all its digits", err);
    if (read_epoch(count, utc_ns))
        return 0;
    double serial_s = (count - SERIAL_OF_1970) * DAY_S;
    if (serial_s < EPOCH_FROM_S || serial_s >= EPOCH_UNTIL_S)
        return refuse(column, "it is no date, nor an epoch time between 1990 and 2100",
                      "correct the cell, or choose another column for the time", err);
    if (column->order != DATE_SERIAL)
        return refuse(column, "it is no date, unless it is a spreadsheet's number for a day",
                      "if it is, say --date-order serial", err);
    return from_local(column, llround(serial_s * 1e3) * NS_PER_MS, utc_ns, err);
}

int time_column_read(struct time_column *column, int64_t *utc_ns, struct error *err)
{
    const char *cell = column->sheet->cells[column->index];
    const char *clock = column->clock_index < 0 ? "" : column->sheet->cells[column->clock_index];
    *utc_ns = column->local_ns = column->repeat_ns = 0;
    if (cell_is_missing(cell))
        return 0;
    AUTO(drop_memory) char *joined =
        strchr(clock, ':') && !strchr(cell, ':') ? xformat("%s %s", cell, clock) : NULL;
    struct datetime time;
    struct cell_number number;
    if (datetime_read(joined ? joined : cell, &time) || (joined && datetime_read(clock, &time)))
        return from_written(column, &time, utc_ns, err);
    if (!joined && cell_read_number(cell, &number) && !number.unit[0])
        return from_number(column, &number, utc_ns, err);
    return refuse(column, "it is not a date that can be read with certainty",
                  "write it as 2024-01-31 12:00:00, with an offset such as +01:00 for its zone",
                  err);
}
