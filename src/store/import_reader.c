#include "store/import_reader.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"

#define MAX_TARGETS 1000000

const char *const role_names[] = {"target",  "uuid",      "hardware", "time",           "value",
                                  "power_w", "clock_mhz", "temp_c",   "memory_power_w", NULL};

static const struct {
    const char *usual_names; /* by preference */
    const char *unit;
} roles[ROLE_COUNT] = {
    [ROLE_TARGET] = {"target node host hostname nodename machine", NULL},
    [ROLE_UUID] = {"part_uuid gpu_uuid", NULL},
    [ROLE_HARDWARE] = {"hardware", NULL},
    [ROLE_TIME] = {"timestamp datetime starttime date time ts", NULL},
    [ROLE_VALUE] = {"value score", NULL},
    [ROLE_POWER] = {"power_w mean_power_w", "W"},
    [ROLE_CLOCK] = {"clock_mhz", "MHz"},
    [ROLE_TEMPERATURE] = {"temp_c", "C"},
    [ROLE_MEMORY_POWER] = {"memory_power_w", "W"},
};

static bool is_taken(const struct import_reader *reader, int index)
{
    for (int role = 0; role < ROLE_COUNT; role++)
        if (reader->indexes[role] == index)
            return true;
    return false;
}

static int find_usual(struct import_reader *reader, int role, struct error *err)
{
    AUTO(drop_strlist) struct strlist names = {0};
    strlist_split(&names, roles[role].usual_names, " ");
    for (size_t i = 0; i < names.count && reader->indexes[role] < 0; i++) {
        int index = sheet_find(&reader->sheet, names.items[i], err);
        if (index < 0 && err->kind != ERR_UNAVAILABLE)
            return -1;
        if (index >= 0 && !is_taken(reader, index))
            reader->indexes[role] = index;
    }
    return 0;
}

static int lacks(const struct import_reader *reader, int role, struct error *err)
{
    AUTO(drop_strlist) struct strlist headers = {0};
    for (size_t i = 0; i < reader->sheet.column_count; i++)
        strlist_add(&headers, reader->sheet.columns[i].header);
    AUTO(drop_memory) char *list = strlist_join(&headers, ", ");
    error_set(err, ERR_INPUT, "%s: cannot tell which column holds the %s, among: %.300s",
              reader->sheet.path, role_names[role], list);
    return error_hint(err, "name it with --%s-column%s", role_names[role],
                      role == ROLE_TARGET ? ", or give all rows one target with --target NAME"
                                          : "");
}

static int find_columns(struct import_reader *reader, struct error *err)
{
    const struct import_request *request = reader->request;
    for (int role = 0; role < ROLE_COUNT; role++) {
        const char *name = request->columns[role];
        bool named = name && !str_equal(name, "none");
        reader->indexes[role] = named ? sheet_find(&reader->sheet, name, err) : -1;
        if (named && reader->indexes[role] < 0) {
            err->kind = ERR_INPUT;
            return -1;
        }
    }
    for (int role = 0; role < ROLE_COUNT; role++)
        if (!request->columns[role] && !(role == ROLE_TARGET && request->target) &&
            find_usual(reader, role, err) < 0)
            return -1;
    if (reader->indexes[ROLE_VALUE] < 0)
        return lacks(reader, ROLE_VALUE, err);
    return reader->indexes[ROLE_TARGET] < 0 && !request->target ? lacks(reader, ROLE_TARGET, err)
                                                                : 0;
}

int import_reader_open(const struct import_request *request, struct import_reader *out,
                       struct error *err)
{
    struct sheet *sheet = &out->sheet;
    out->request = request;
    out->target_numbers = json_object();
    if (sheet_open(request->path, &request->sheet, sheet, err) < 0 || find_columns(out, err) < 0)
        return -1;
    for (int role = ROLE_VALUE; role < ROLE_COUNT; role++)
        if (out->indexes[role] >= 0)
            out->numbers[role] =
                number_column(sheet, (size_t)out->indexes[role],
                              role == ROLE_VALUE ? request->unit : roles[role].unit);
    if (out->indexes[ROLE_TIME] < 0)
        sheet_note(sheet, "There is no time column, so rows keep the file's order; --time-column "
                          "names one.");
    else if (time_column_open(sheet, (size_t)out->indexes[ROLE_TIME], &out->time, err) < 0)
        return -1;
    out->column_hashes = xcalloc(sheet->column_count, sizeof *out->column_hashes);
    for (size_t i = 0; i < sheet->column_count; i++) {
        AUTO(drop_memory) char *key = cell_key(sheet->columns[i].header);
        out->column_hashes[i] = hash_string(HASH_START, key);
        bool is_clock = out->indexes[ROLE_TIME] >= 0 && out->time.clock_index == (int)i;
        if (!is_taken(out, (int)i) && !is_clock)
            import_labels_add_column(&out->labels, sheet, i);
    }
    return 0;
}

void drop_import_reader(struct import_reader *reader)
{
    drop_sheet(&reader->sheet);
    drop_time_column(&reader->time);
    drop_counts(&reader->seen);
    drop_counts(&reader->repeats);
    drop_strlist(&reader->targets);
    drop_import_labels(&reader->labels);
    json_decref(reader->target_numbers);
    free(reader->column_hashes);
    *reader = (struct import_reader){0};
}

/* Of all the cells, whatever the columns' order. Stored keys depend on this and on result_hash().
 */
static uint64_t row_hash(const struct import_reader *reader)
{
    uint64_t sum = hash_string(HASH_START, reader->request->target);
    for (size_t i = 0; i < reader->sheet.column_count; i++) {
        uint64_t cell = hash_string(reader->column_hashes[i], reader->sheet.cells[i]);
        sum += reader->sheet.cells[i][0] ? random_next(&cell) : 0;
    }
    return sum;
}

/* A result with a time is the same result however a file spells it, and whatever is beside it. */
static uint64_t result_hash(const struct import_row *row)
{
    uint64_t hash = hash_string(HASH_START, row->texts[ROLE_TARGET]);
    hash = hash_string(hash, row->texts[ROLE_UUID]);
    hash = hash_bytes(hash, &row->time_utc_ns, sizeof row->time_utc_ns);
    return hash_bytes(hash, &row->numbers[ROLE_VALUE], sizeof(double));
}

static int read_cells(struct import_reader *reader, struct import_row *row, struct error *err)
{
    *row = (struct import_row){.place = reader->sheet.place};
    for (int role = 0; role < ROLE_TIME; role++) {
        const char *cell =
            reader->indexes[role] < 0 ? "" : reader->sheet.cells[reader->indexes[role]];
        row->texts[role] = cell_is_missing(cell) ? NULL : cell;
    }
    if (reader->request->target)
        row->texts[ROLE_TARGET] = reader->request->target;
    for (int role = ROLE_VALUE; role < ROLE_COUNT; role++) {
        double *number = &row->numbers[role];
        *number = NAN;
        if (reader->indexes[role] >= 0 &&
            number_column_read(&reader->numbers[role], number, err) < 0)
            return -1;
        /* A part that ran a benchmark drew power and had a clock: the logger had no reading. */
        if (role != ROLE_VALUE && (role == ROLE_TEMPERATURE ? *number == -1 : *number <= 0))
            *number = NAN;
    }
    if (reader->indexes[ROLE_TIME] < 0 ||
        time_column_read(&reader->time, &row->time_utc_ns, err) == 0)
        return 0;
    if (!reader->request->columns[ROLE_TIME] && reader->runs == 0) {
        AUTO(drop_memory) char *remedy = xstrdup(err->hint);
        error_hint_(err, "%s (--time-column names another column, or 'none')", remedy);
    }
    return -1;
}

static int number_target(struct import_reader *reader, const char *name, size_t *out,
                         struct error *err)
{
    const json_t *known = json_object_get(reader->target_numbers, name);
    *out = known ? (size_t)json_integer_value(known) : reader->targets.count;
    if (known)
        return 0;
    if (*out == MAX_TARGETS) {
        error_set(err, ERR_INPUT, "%s: there are over %d targets", reader->sheet.path, MAX_TARGETS);
        return error_hint(err, "name the column of nodes or parts with --target-column");
    }
    json_put_integer(reader->target_numbers, name, (int64_t)*out);
    strlist_add(&reader->targets, name);
    return 0;
}

static int accept_row(struct import_reader *reader, uint64_t hash, struct import_row *row,
                      struct error *err)
{
    size_t target;
    if (number_target(reader, row->texts[ROLE_TARGET], &target, err) < 0)
        return -1;
    import_labels_count(&reader->labels, &reader->sheet, target);
    row->repeat = counts_raise(&reader->repeats, target + 1);
    row->key = hash;
    reader->runs++;
    reader->without_time += !row->time_utc_ns;
    if (!row->time_utc_ns)
        return 1;
    uint64_t result = result_hash(row);
    if (counts_mark(&reader->seen, result))
        row->key = result;
    if (!reader->first_utc_ns || row->time_utc_ns < reader->first_utc_ns)
        reader->first_utc_ns = row->time_utc_ns;
    if (row->time_utc_ns > reader->last_utc_ns)
        reader->last_utc_ns = row->time_utc_ns;
    return 1;
}

int import_reader_next(struct import_reader *reader, struct import_row *out, struct error *err)
{
    int status;
    while ((status = sheet_next(&reader->sheet, err)) > 0) {
        uint64_t hash = row_hash(reader);
        reader->rows++;
        if (!counts_mark(&reader->seen, hash))
            reader->duplicates++;
        else if (read_cells(reader, out, err) < 0)
            return -1;
        else if (isnan(out->numbers[ROLE_VALUE]))
            reader->without_value++;
        else if (!out->texts[ROLE_TARGET])
            reader->without_target++;
        else
            return accept_row(reader, hash, out, err);
    }
    if (status < 0 || reader->runs)
        return status;
    error_set(err, ERR_INPUT, "%s: %s", reader->sheet.path,
              reader->rows ? "no row has both a target and a value"
                           : "it has a header and no rows");
    return error_hint(err, "check the export, --target-column and --value-column");
}

void import_reader_describe(const struct import_reader *reader, json_t *description)
{
    const struct import_request *request = reader->request;
    const struct number_column *value = &reader->numbers[ROLE_VALUE];
    AUTO(drop_memory) char *metric = cell_key(reader->sheet.columns[value->index].name);
    json_put_text(description, "cluster", request->cluster);
    json_put_text(description, "benchmark", request->benchmark);
    json_put_text(description, "metric", request->metric ? request->metric : metric);
    json_put_text(description, "unit", value->unit[0] ? value->unit : NULL);
    json_put_text(description, "better", request->lower_is_better ? "lower" : "higher");
    json_put_text(description, "target", request->target);
    json_t *columns = json_object();
    for (int role = 0; role < ROLE_COUNT; role++) {
        int index = reader->indexes[role];
        json_put_text(columns, role_names[role],
                      index < 0 ? NULL : reader->sheet.columns[index].header);
    }
    json_object_set_new(description, "columns", columns);
    json_put_integer(description, "rows", reader->rows);
    json_put_integer(description, "duplicates", reader->duplicates);
    json_put_integer(description, "without_value", reader->without_value);
    json_put_integer(description, "without_target", reader->without_target);
    json_put_integer(description, "runs", reader->runs);
    json_put_integer(description, "without_time", reader->without_time);
    json_put_integer(description, "targets", (int64_t)reader->targets.count);
    json_put_time(description, "first_time", reader->first_utc_ns);
    json_put_time(description, "last_time", reader->last_utc_ns);
    json_object_set_new(description, "notes", json_from_strlist(&reader->sheet.notes));
    AUTO(drop_strlist) struct strlist keys = {0};
    json_t *labels = import_labels_json(&reader->labels, &reader->targets, &keys);
    json_object_set_new(description, "label_keys", json_from_strlist(&keys));
    json_object_set_new(description, "labels", labels);
}
