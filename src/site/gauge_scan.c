#include "site/gauge_scan.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "site/gauge_clock.h"
#include "site/gauge_columns.h"
#include "site/gauge_sort.h"
#include "site/gauge_trace.h"
#include "table/column.h"

enum { MOST_SERIES = 200000, SORT_BATCH = 1 << 21, BUCKETS = 1 << 14 };

struct series {
    char *channel;
    size_t column;      /* among the value columns */
    size_t same_bucket; /* the next such series, from 1; or 0 */
    void *visited;
    struct series_clock clock;
    struct site_reading held; /* of the latest moment, which may come again */
    size_t held_count, moments, clashes;
    bool clashed;
};

struct source {
    struct number_column numbers;
    enum reading_kind kind;
    double factor;
};

struct scan {
    const struct gauge_file *file;
    const struct recording_visitor *visitor;
    struct sheet sheet;
    struct gauge_columns columns;
    struct time_column time;
    struct source *sources;
    struct series *series;
    size_t series_count;
    size_t *buckets;
    struct text key, name;
    char *quantity;
    bool is_trace;
    struct reading_sorter sorter; /* unused while its batch is 0 */
    size_t rows, timeless, keyless, negative, foreign, repeats, placed;
};

static void drop_scan(struct scan *scan)
{
    for (size_t i = 0; i < scan->series_count; i++)
        free(scan->series[i].channel);
    free(scan->series);
    free(scan->sources);
    free(scan->buckets);
    free(scan->quantity);
    drop_text(&scan->key);
    drop_text(&scan->name);
    drop_reading_sorter(&scan->sorter);
    drop_time_column(&scan->time);
    drop_gauge_columns(&scan->columns);
    drop_sheet(&scan->sheet);
}

static void release(const struct scan *scan, struct series *series)
{
    if (series->held_count && series->visited)
        scan->visitor->take(series->visited, &series->held);
    series->moments += series->held_count > 0;
    series->clashes += series->clashed;
    series->held_count = 0;
    series->clashed = false;
}

/* Readings of one moment become one: the mean of power, or the highest count. */
static void hold(void *context, const struct loose_reading *reading)
{
    struct scan *scan = context;
    struct series *series = &scan->series[reading->series];
    struct site_reading *held = &series->held;
    if (!series->held_count || reading->utc_ns != held->utc_ns) {
        release(scan, series);
        held->utc_ns = reading->utc_ns;
        held->value = reading->value;
        series->held_count = 1;
        return;
    }
    scan->repeats++;
    series->held_count++;
    series->clashed |= reading->value != held->value;
    held->value = held->kind == READING_POWER_W
                      ? held->value + (reading->value - held->value) / (double)series->held_count
                      : fmax(held->value, reading->value);
}

static size_t add_series(struct scan *scan, const char *channel, size_t column)
{
    const struct source *source = &scan->sources[column];
    *APPEND(scan->series, scan->series_count) = (struct series){
        .channel = xstrdup(channel),
        .column = column,
        .visited = scan->visitor->begin(scan->visitor->context, channel, source->kind),
        .held = {.kind = source->kind, .wrap_j = scan->file->wrap * source->factor}};
    return scan->series_count - 1;
}

static bool is_wide(const struct scan *scan)
{
    return !scan->columns.key_count && scan->columns.turns == 1 && scan->columns.unit < 0;
}

static int find_series(struct scan *scan, size_t column, size_t *out, struct error *err)
{
    const char *header = scan->sheet.columns[scan->columns.values[column].index].header;
    const char *channel = scan->key.length ? scan->key.data : header;
    if (scan->key.length && scan->columns.value_count > 1) {
        scan->name.length = 0;
        text_format(&scan->name, "%s/%s", channel, header);
        channel = text_str(&scan->name);
    }
    size_t *bucket = &scan->buckets[hash_string(HASH_START, channel) % BUCKETS];
    for (size_t link = *bucket; link; link = scan->series[*out].same_bucket) {
        const struct series *series = &scan->series[ *out = link - 1];
        if (series->column == column && series->held.kind == scan->sources[column].kind &&
            strcmp(series->channel, channel) == 0)
            return 0;
    }
    if (scan->series_count == MOST_SERIES) {
        error_set(err, ERR_INPUT, "there are over %d channels", MOST_SERIES);
        error_hint(err, "say what tells them apart with --channel-column");
        return sheet_blame(&scan->sheet, err);
    }
    *out = add_series(scan, channel, column);
    scan->series[*out].same_bucket = *bucket;
    *bucket = *out + 1;
    return 0;
}

static int take(struct scan *scan, struct loose_reading reading, struct error *err)
{
    struct series *series = &scan->series[reading.series];
    if (!series->visited)
        return 0;
    scan->placed += scan->time.repeat_ns > 0;
    if (series_clock_take(&series->clock, series->channel, &scan->time, &reading.utc_ns, err) < 0)
        return sheet_blame(&scan->sheet, err);
    if (scan->sorter.batch)
        return sorter_add(&scan->sorter, reading, err);
    if (series->clock.step_ns < 0)
        return GAUGE_UNSORTED;
    hold(scan, &reading);
    return 0;
}

/* False if the row does not say whose it is. */
static bool read_key(struct scan *scan, size_t row)
{
    scan->key.length = 0;
    for (size_t i = 0; i < scan->columns.key_count; i++) {
        const char *cell = scan->sheet.cells[scan->columns.keys[i]];
        char ascii[256];
        if (cell_is_missing(cell))
            continue;
        /* A no-break space makes no other meter. */
        cell = cell_to_ascii(cell, ascii, sizeof ascii) ? ascii : cell;
        text_add(&scan->key, scan->key.length ? "/" : "");
        text_add(&scan->key,
                 scan->columns.nvidia_smi && strlen(cell) <= 2 && strspn(cell, "0123456789") ? "gpu"
                                                                                             : "");
        text_add(&scan->key, cell);
    }
    if (scan->columns.turns > 1)
        text_format(&scan->key, "%s%s%zu", scan->key.length ? "/" : "",
                    scan->columns.nvidia_smi ? "gpu" : "channel", row % scan->columns.turns);
    return scan->key.length || !scan->columns.key_count;
}

static int check_quantity(struct scan *scan, struct error *err)
{
    if (scan->columns.quantity < 0)
        return 0;
    const char *cell = scan->sheet.cells[scan->columns.quantity];
    const char *header = scan->sheet.columns[scan->columns.quantity].header;
    if (!scan->quantity)
        scan->quantity = xstrdup(cell);
    if (str_equal(cell, scan->quantity))
        return 0;
    error_set(err, ERR_INPUT, "column '%s' holds both '%.60s' and '%.60s'", header, scan->quantity,
              cell);
    error_hint(err, "pick one with --where '%s=...', or add them all with --channel-column '%s'",
               header, header);
    return sheet_blame(&scan->sheet, err);
}

/* Returns 0 for a row in another unit, such as volts, and 1 once the source is set for this row. */
static int read_row_unit(struct scan *scan, struct source *source, struct error *err)
{
    const char *unit = scan->sheet.cells[scan->columns.unit];
    if (cell_is_missing(unit))
        unit = scan->file->unit;
    if (unit && gauge_unit(unit, &source->kind, &source->factor))
        return 1;
    scan->foreign++;
    if (unit || cell_is_missing(scan->sheet.cells[source->numbers.index]))
        return 0;
    error_set(err, ERR_INPUT, "the row names no unit");
    error_hint(err, "fill it in, or give --unit");
    return sheet_blame(&scan->sheet, err);
}

static int read_value(struct scan *scan, size_t column, int64_t utc_ns, struct error *err)
{
    struct source *source = &scan->sources[column];
    struct loose_reading reading = {.utc_ns = utc_ns, .series = column};
    int status = scan->columns.values[column].unit[0] ? 1 : read_row_unit(scan, source, err);
    if (status <= 0)
        return status;
    if ((!is_wide(scan) && find_series(scan, column, &reading.series, err) < 0) ||
        number_column_read(&source->numbers, &reading.value, err) < 0)
        return -1;
    reading.value *= source->factor;
    scan->negative += reading.value < 0;
    return reading.value >= 0 ? take(scan, reading, err) : 0;
}

static int read_row(struct scan *scan, struct error *err)
{
    int64_t utc_ns;
    if (!gauge_columns_admit(&scan->columns, &scan->sheet))
        return 0;
    if (time_column_read(&scan->time, &utc_ns, err) < 0 ||
        (scan->columns.unit < 0 && check_quantity(scan, err) < 0))
        return -1;
    bool keyed = read_key(scan, scan->rows++);
    if (scan->is_trace && scan->key.length && trace_is_telemetry(scan->key.data))
        return 0;
    scan->timeless += !utc_ns;
    scan->keyless += utc_ns && !keyed;
    int status = 0;
    for (size_t i = 0; i < scan->columns.value_count && utc_ns && keyed && !status; i++)
        status = read_value(scan, i, utc_ns, err);
    return status;
}

static int open_scan(struct scan *scan, struct error *err)
{
    if (sheet_open(scan->file->path, &scan->file->sheet, &scan->sheet, err) < 0 ||
        gauge_columns_find(scan->file, &scan->sheet, &scan->columns, err) < 0 ||
        time_column_open(&scan->sheet, scan->columns.time, &scan->time, err) < 0)
        return -1;
    scan->time.takes_repeats = true;
    scan->buckets = xcalloc(BUCKETS, sizeof *scan->buckets);
    scan->sources = xcalloc(scan->columns.value_count, sizeof *scan->sources);
    for (size_t i = 0; i < scan->columns.value_count; i++) {
        const struct value_column *value = &scan->columns.values[i];
        struct source *source = &scan->sources[i];
        const char *header = scan->sheet.columns[value->index].header;
        source->numbers =
            number_column(&scan->sheet, value->index, value->unit_in_cells ? NULL : value->unit);
        if (!gauge_unit(value->unit, &source->kind, &source->factor) || !is_wide(scan))
            continue;
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (str_equal(scan->series[earlier].channel, header)) {
                error_set(err, ERR_INPUT, "%s: two columns are headed '%s'", scan->file->path,
                          header);
                return error_hint(err, "rename one, or delete it if it is a copy");
            }
        }
        add_series(scan, header, i);
    }
    return 0;
}

/* The mean of several meters is not their sum. */
static int check_clashes(const struct scan *scan, struct error *err)
{
    for (size_t i = 0; i < scan->series_count && !scan->file->interleaved; i++) {
        const struct series *series = &scan->series[i];
        if (!series->visited || series->clashes < 2 || series->clashes * 3 < series->moments)
            continue;
        error_set(err, ERR_INPUT, "%s: '%s' has differing readings at %zu of its %zu moments",
                  scan->file->path, series->channel, series->clashes, series->moments);
        return error_hint(err, "if they are of several meters, give --channel-column, or "
                               "--interleaved N for N unnamed ones in turn; if of one, whose times "
                               "were rounded, give --interleaved 1");
    }
    return 0;
}

static void add_notes(struct scan *scan)
{
    const struct {
        size_t count;
        const char *noun, *rest;
    } left_out[] = {{scan->timeless, "row", "with no time"},
                    {scan->keyless, "row", "with no channel"},
                    {scan->negative, "reading", "below zero"},
                    {scan->foreign, "reading", "of neither power nor energy"}};
    for (size_t i = 0; i < COUNT_OF(left_out); i++)
        if (left_out[i].count)
            sheet_note(&scan->sheet, "Left out %zu %s%s %s.", left_out[i].count, left_out[i].noun,
                       plural(left_out[i].count), left_out[i].rest);
    if (scan->repeats)
        sheet_note(&scan->sheet, "Merged %zu reading%s with another of the same moment.",
                   scan->repeats, plural(scan->repeats));
    if (scan->placed)
        sheet_note(&scan->sheet,
                   "The clocks repeated an hour; its readings were placed by their order.");
    if (scan->sorter.batch)
        sheet_note(&scan->sheet, "The rows were put in order of time.");
}

static int check_trace(const struct scan *scan, bool *device_only, struct error *err)
{
    AUTO(drop_strlist) struct strlist channels = {0};
    *device_only = true;
    for (size_t i = 0; i < scan->series_count; i++) {
        const struct series *series = &scan->series[i];
        if (series->visited && series->moments) {
            strlist_add_new(&channels, series->channel);
            *device_only = *device_only && channel_names_device(series->channel);
        }
    }
    return trace_check_apart(&channels, err);
}

int gauge_file_scan(const struct gauge_file *file, bool sort,
                    const struct recording_visitor *visitor, bool *device_only,
                    struct strlist *notes, struct error *err)
{
    AUTO(drop_strlist) struct strlist trace_column = {0};
    struct gauge_file chosen = *file;
    bool trace = file_is_trace(file->path);
    if (trace && !file->columns.count) {
        strlist_add(&trace_column, str_equal(file->unit, "W") ? "power_w" : "energy_j");
        chosen.columns = trace_column;
    }
    AUTO(drop_scan)
    struct scan scan = {.file = &chosen,
                        .visitor = visitor,
                        .is_trace = trace,
                        .sorter.batch = sort ? SORT_BATCH : 0};
    if (open_scan(&scan, err) < 0)
        return -1;
    int status;
    while ((status = sheet_next(&scan.sheet, err)) > 0)
        if ((status = read_row(&scan, err)) != 0)
            return status;
    if (status < 0 || sorter_drain(&scan.sorter, hold, &scan, err) < 0)
        return -1;
    for (size_t i = 0; i < scan.series_count; i++) {
        if (series_clock_finish(&scan.series[i].clock, scan.series[i].channel, err) < 0)
            return error_wrap(err, "%s", file->path);
        release(&scan, &scan.series[i]);
    }
    *device_only = scan.columns.nvidia_smi;
    if (check_clashes(&scan, err) < 0 || (trace && check_trace(&scan, device_only, err) < 0))
        return -1;
    add_notes(&scan);
    for (size_t i = 0; i < scan.sheet.notes.count; i++)
        strlist_add_new(notes, scan.sheet.notes.items[i]);
    return 0;
}
