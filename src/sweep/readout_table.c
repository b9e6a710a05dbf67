#include "sweep/readout_table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "sweep/readout_columns.h"
#include "sweep/readout_filter.h"
#include "sweep/readout_review.h"
#include "sweep/readout_units.h"

#define ROW_LIMIT 200000

/* A longer time is a date, or in another unit. */
#define MOST_S 3e7

struct reader {
    struct readout_columns columns;
    struct readout_filter filter;
    struct readout_trail trail;
    struct readout *readout;
    json_t *spellings; /* from each name in lower case to how it was first written */
    json_t *seen;      /* a key for each distinct row */
    char *boundary;
    size_t rows, duplicates, incomplete;
    int64_t first_incomplete;
};

static void drop_reader(struct reader *reader)
{
    drop_readout_columns(&reader->columns);
    drop_readout_filter(&reader->filter);
    drop_readout_trail(&reader->trail);
    json_decref(reader->spellings);
    json_decref(reader->seen);
    free(reader->boundary);
}

static bool is_one_of(const char *cell, const char *const *words)
{
    for (; *words; words++)
        if (strcasecmp(cell, *words) == 0)
            return true;
    return false;
}

/* Names that differ only in case are one name. The result lasts as long as the reader. */
static const char *read_name(struct reader *reader, int place)
{
    const char *cell = reader->columns.sheet.cells[place];
    /* Our CSV guards text that a spreadsheet would run. */
    if (reader->columns.ours && cell[0] == '\'' && cell[1] && strchr("=+-@", cell[1]))
        cell++;
    AUTO(drop_memory) char *key = xformat("%d %s", place, cell);
    for (char *at = key; *at && !reader->columns.ours; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    if (!json_object_get(reader->spellings, key))
        json_put_text(reader->spellings, key, cell);
    return json_get_text(reader->spellings, key);
}

static json_t *json_plain_number(double value)
{
    /* 1.005 GHz must be the same setting as 1005 MHz. */
    double whole = round(value);
    bool is_whole = fabs(value - whole) <= 1e-12 * fabs(value) && fabs(value) < 0x1p53;
    return is_whole ? json_integer((json_int_t)whole) : json_real(value);
}

/* Returns 1, or 0 if the cell says that the setting is not known. */
static int read_knob(struct reader *reader, int place, json_t *setting, struct error *err)
{
    static const char *const unset[] = {"", "default", "auto", "unlocked", "stock", "none", NULL};
    static const char *const on[] = {"on", "1", "true", "yes", NULL};
    static const char *const off[] = {"off", "0", "false", "no", NULL};
    struct column_role *role = &reader->columns.roles[place];
    const char *cell = reader->columns.sheet.cells[place];
    if (is_one_of(cell, unset))
        return 1;
    if (cell_is_missing(cell))
        return 0;
    if (role->knob->kind == KNOB_IS_SWITCH) {
        if (!is_one_of(cell, on) && !is_one_of(cell, off)) {
            error_set_(err, ERR_INPUT, "it is neither on nor off");
            error_hint_(err, "write on, off or default");
            return sheet_blame_cell(&reader->columns.sheet, (size_t)place, err);
        }
        json_put_text(setting, role->knob->name, is_one_of(cell, on) ? "on" : "off");
        return 1;
    }
    double value;
    enum reading reading = role->knob->kind == KNOB_IS_CAP ? READING_CAP : READING_CLOCK;
    if (number_column_read(&role->numbers, &value, err) < 0 ||
        readout_units_check(&reader->columns, place, reading, value, err) < 0)
        return -1;
    json_object_set_new(setting, role->knob->name, json_plain_number(value));
    return 1;
}

static int read_param(struct reader *reader, int place, json_t *setting, struct error *err)
{
    const struct sheet *sheet = &reader->columns.sheet;
    const char *cell = sheet->cells[place], *header = sheet->columns[place].header;
    struct cell_number number;
    double value;
    if (knob_named(header)) {
        error_set(err, ERR_INPUT, "--param-column '%s' has the name of a knob", header);
        return error_hint(err, "leave the option out, and it is read as that knob");
    }
    if (!cell[0])
        return 1;
    if (!cell_read_number(cell, &number) || number.unit[0]) {
        json_put_text(setting, header, read_name(reader, place));
        return 1;
    }
    if (number_column_read(&reader->columns.roles[place].numbers, &value, err) < 0)
        return -1;
    json_object_set_new(setting, header, json_plain_number(value));
    return 1;
}

/* Returns 1, or 0 if a part of it is not known. */
static int read_setting(struct reader *reader, json_t *setting, bool *blank, struct error *err)
{
    const struct readout_columns *columns = &reader->columns;
    size_t knob_count = 0, empty_count = 0;
    int status = 1;
    for (size_t i = 0; status > 0 && i < columns->sheet.column_count; i++) {
        if (columns->roles[i].use == USE_PARAM)
            status = read_param(reader, (int)i, setting, err);
        if (columns->roles[i].use != USE_KNOB)
            continue;
        status = read_knob(reader, (int)i, setting, err);
        knob_count++;
        empty_count += !columns->sheet.cells[i][0];
    }
    *blank = knob_count > 0 && empty_count == knob_count;
    return status;
}

/* Knobs, then parameters by name, so that the order of the columns changes no answer. */
static json_t *in_order(json_t *setting)
{
    AUTO(drop_strlist) struct strlist names = {0};
    json_t *ordered = json_object(), *value;
    const char *name;
    for (size_t i = 0; i < KNOB_COUNT; i++)
        if (json_object_get(setting, knobs[i].name))
            json_object_set(ordered, knobs[i].name, json_object_get(setting, knobs[i].name));
    json_object_foreach (setting, name, value)
        strlist_add(&names, name);
    strlist_sort_unique(&names);
    for (size_t i = 0; i < names.count; i++)
        json_object_set(ordered, names.items[i], json_object_get(setting, names.items[i]));
    return ordered;
}

/* NULL if a part of it is missing. A column of GPU numbers gives "gpu2", as in our own targets. */
static char *read_target(struct reader *reader)
{
    const struct readout_columns *columns = &reader->columns;
    AUTO(drop_text) struct text target = {0};
    for (size_t i = 0; i < columns->target_count; i++) {
        const char *name = read_name(reader, columns->targets[i]);
        bool gpu = header_has_word(columns->sheet.columns[columns->targets[i]].header, "gpu") &&
                   strspn(name, "0123456789") == strlen(name);
        if (cell_is_missing(name))
            return NULL;
        text_format(&target, "%s%s%s", i ? "/" : "", gpu ? "gpu" : "", name);
    }
    return target.length ? text_take(&target) : NULL;
}

static int read_figures(struct reader *reader, struct readout_row *row, struct error *err)
{
    struct readout_columns *columns = &reader->columns;
    const int *at = columns->readings;
    double values[READING_COUNT];
    for (enum reading i = READING_POWER; i < READING_COUNT; i++) {
        values[i] = NAN;
        if (at[i] >= 0 && number_column_read(&columns->roles[at[i]].numbers, &values[i], err) < 0)
            return -1;
        /* Loggers write 0 or -1 where they have no reading. */
        if (values[i] <= 0)
            values[i] = NAN;
    }
    if (values[READING_TIME] > MOST_S) {
        error_set_(err, ERR_INPUT, "no run takes a year: it is a date, or not in seconds");
        error_hint_(err, "give --time-unit, or choose another column with --time-column or "
                         "--perf-column");
        return sheet_blame_cell(&reader->columns.sheet, (size_t)at[READING_TIME], err);
    }
    enum reading source = at[READING_POWER] >= 0 ? READING_POWER : READING_ENERGY;
    row->power_w = values[source] / (source == READING_ENERGY ? values[READING_TIME] : 1);
    row->perf = columns->perf_from_time ? 1 / values[READING_TIME] : values[READING_PERF];
    row->achieved_mhz = values[READING_ACHIEVED];
    if (source == READING_ENERGY)
        columns->roles[at[source]].trusted =
            columns->request->units[READING_ENERGY] && columns->request->units[READING_TIME];
    if (!columns->ours &&
        readout_units_check(&reader->columns, at[source], source, row->power_w, err) < 0)
        return -1;
    return at[READING_ACHIEVED] < 0 ? 0
                                    : readout_units_check(&reader->columns, at[READING_ACHIEVED],
                                                          READING_ACHIEVED, row->achieved_mhz, err);
}

/* What the power covers, where the table says so. */
static int read_boundary(struct reader *reader, struct error *err)
{
    static const char *const known[] = {"device", "node", "facility", NULL};
    static const char *const yes[] = {"true", "1", "yes", NULL};
    const struct readout_columns *columns = &reader->columns;
    if (columns->estimated >= 0)
        reader->readout->estimated |= is_one_of(columns->sheet.cells[columns->estimated], yes);
    const char *cell = columns->boundary < 0 ? "" : columns->sheet.cells[columns->boundary];
    if (cell_is_missing(cell))
        return 0;
    if (!reader->boundary)
        reader->boundary = xstrdup(cell);
    if (!is_one_of(cell, known) || strcasecmp(cell, reader->boundary) != 0) {
        error_set_(err, ERR_INPUT,
                   "the rows must all be of one boundary: device, node or facility");
        error_hint_(err, "keep one with --where boundary=VALUE, or rename the column");
        return sheet_blame_cell(&reader->columns.sheet, (size_t)columns->boundary, err);
    }
    bool facility = strcasecmp(cell, "facility") == 0;
    if (facility && columns->request->adds_pue) {
        error_set_(err, ERR_INPUT, "the power already includes a PUE");
        error_hint_(err, "leave out --pue, or print the table again without one");
        return sheet_blame_cell(&reader->columns.sheet, (size_t)columns->boundary, err);
    }
    if (facility)
        sheet_note(&reader->columns.sheet, "the table's power already includes a PUE");
    reader->readout->node_power |= strcasecmp(cell, "device") != 0;
    return 0;
}

/* Spellings of one name or one number give one hash. */
static uint64_t label_hash(const char *cell)
{
    struct cell_number number;
    if (cell_is_missing(cell))
        return 0;
    if (cell_read_number(cell, &number) && !number.unit[0]) {
        double value = isnan(number.with_point) ? number.with_comma : number.with_point;
        return hash_bytes(HASH_START, &value, sizeof value);
    }
    AUTO(drop_memory) char *key = cell_key(cell);
    return hash_string(HASH_START, key);
}

static bool is_duplicate(struct reader *reader)
{
    const struct sheet *sheet = &reader->columns.sheet;
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < sheet->column_count; i++)
        hash = hash_string(hash, sheet->cells[i]);
    size_t before = json_object_size(reader->seen);
    json_put_bool(reader->seen, hash_hex(hash, 16).text, true);
    return json_object_size(reader->seen) == before;
}

static int read_row(struct reader *reader, struct error *err)
{
    const struct readout_columns *columns = &reader->columns;
    const struct sheet *sheet = &columns->sheet;
    AUTO(drop_json) json_t *setting = json_object();
    AUTO(drop_memory) char *target = read_target(reader);
    struct readout_row row = {0};
    bool blank;
    int known = read_setting(reader, setting, &blank, err);
    if (known < 0 || read_figures(reader, &row, err) < 0 || read_boundary(reader, err) < 0)
        return -1;
    if (!known || !isfinite(row.power_w) || (columns->has_perf && !isfinite(row.perf)) ||
        (columns->target_count && !target)) {
        if (reader->incomplete++ == 0)
            reader->first_incomplete = sheet->place;
        return 0;
    }
    if (reader->readout->count == ROW_LIMIT) {
        error_set(err, ERR_INPUT, "%s has over %d rows", sheet->path, ROW_LIMIT);
        return error_hint(err, "give a row for each run, not for each sample, or use --where");
    }
    row.target = TAKE(target);
    row.setting = in_order(setting);
    if (columns->uuid >= 0 && !cell_is_missing(sheet->cells[columns->uuid]))
        row.uuid = xstrdup(sheet->cells[columns->uuid]);
    *APPEND(reader->readout->items, reader->readout->count) = row;
    struct readout_trail *trail = &reader->trail;
    *APPEND(trail->places, trail->place_count) = sheet->place;
    *APPEND(trail->blank, trail->blank_count) = blank;
    for (size_t i = 0; i < sheet->column_count; i++)
        *APPEND(trail->labels, trail->label_count) = label_hash(sheet->cells[i]);
    return 0;
}

static int account_for_rows(struct reader *reader, struct error *err)
{
    struct sheet *sheet = &reader->columns.sheet;
    if (readout_filter_check(&reader->filter, sheet, err) < 0)
        return -1;
    if (reader->readout->count == 0) {
        error_set(err, ERR_INPUT, "%s: %s", sheet->path,
                  reader->incomplete ? "no row has a target, a setting, a power and a performance"
                  : reader->rows     ? "no row meets every --where"
                                     : "it has a header and no rows");
        return error_hint(err, "check the export, and the options that choose rows and columns");
    }
    if (reader->incomplete)
        sheet_note(sheet,
                   "left out %zu row%s with a value that is missing or not above 0, the first at "
                   "%s %" PRId64,
                   reader->incomplete, plural(reader->incomplete), sheet->place_word,
                   reader->first_incomplete);
    if (reader->duplicates)
        sheet_note(sheet, "left out %zu exact duplicate%s of other rows", reader->duplicates,
                   plural(reader->duplicates));
    if (reader->columns.ours)
        sheet_note(sheet, "the table holds means, so their confidence intervals are lost");
    return 0;
}

int readout_table_read(const char *path, const struct readout_request *request, struct readout *out,
                       struct error *err)
{
    AUTO(drop_reader)
    struct reader reader = {.readout = out, .spellings = json_object(), .seen = json_object()};
    struct sheet *sheet = &reader.columns.sheet;
    out->node_power = request->node_power;
    if (readout_columns_open(path, request, &reader.columns, err) < 0 ||
        readout_filter_open(&reader.columns.sheet, &request->where, &reader.filter, err) < 0)
        return -1;
    int status;
    while ((status = sheet_next(sheet, err)) > 0) {
        reader.rows++;
        if (!readout_filter_passes(&reader.filter, sheet, NULL))
            continue;
        if (is_duplicate(&reader))
            reader.duplicates++;
        else if (read_row(&reader, err) < 0)
            return -1;
    }
    if (status < 0 || account_for_rows(&reader, err) < 0 ||
        readout_units_name_perf(&reader.columns, &out->perf_unit, err) < 0 ||
        readout_review(&reader.columns, out, &reader.trail, err) < 0)
        return -1;
    strlist_add_all(&out->notes, &sheet->notes);
    return 0;
}
