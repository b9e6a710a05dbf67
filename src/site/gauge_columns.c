#include "site/gauge_columns.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "site/gauge_sample.h"
#include "site/gauge_turns.h"
#include "table/datetime.h"
#include "table/unit.h"

#define TIME_WORDS "time timestamp datetime date epoch unix posix utc zeit datum"
#define KEY_NAMES                                                                                  \
    "channel meter meterid pdu pduid sensor sensorid outlet socket port phase node nodeid "        \
    "nodename host hostname server machine instance rack rackid device deviceid gpu gpuid "        \
    "gpuindex entityid series variable"
/* As often a row's number, or a remark. */
#define WEAK_KEY_NAMES "index id name num number no nr"
#define QUANTITY_NAMES "metric quantity measurement field parameter"
#define POWER_WORDS "power watt watts pwr leistung"
#define ENERGY_WORDS "energy joules counter energie"
/* In watts, but not what was drawn. */
#define BOUND_WORDS "limit cap max min peak budget tdp rated capacity apparent reactive factor"
#define OTHER_WORDS                                                                                \
    "temp temperature voltage volts current amps util utilization utilisation freq frequency "     \
    "clock humidity pf pue price cost index id unnamed count status comment comments note "        \
    "notes remark remarks elapsed duration"

struct search {
    const struct gauge_file *file;
    struct sheet *sheet;
    struct table_sample sample;
    struct gauge_columns *out;
};

void drop_gauge_columns(struct gauge_columns *columns)
{
    free(TAKE(columns->values));
    free(TAKE(columns->keys));
    free(TAKE(columns->filters));
}

bool gauge_unit(const char *unit, enum reading_kind *kind, double *factor)
{
    *factor = 1;
    *kind = unit_convert(factor, unit, "W") ? READING_POWER_W : READING_ENERGY_J;
    return *kind == READING_POWER_W || unit_convert(factor, unit, "J");
}

bool gauge_columns_admit(const struct gauge_columns *columns, const struct sheet *sheet)
{
    for (size_t i = 0; i < columns->filter_count; i++) {
        const char *cell = sheet->cells[columns->filters[i].index],
                   *value = columns->filters[i].value;
        char ascii[256];
        if (!str_equal(cell, value) &&
            !(cell_to_ascii(cell, ascii, sizeof ascii) && str_equal(ascii, value)))
            return false;
    }
    return true;
}

static int find_named(const struct sheet *sheet, const char *name, struct error *err)
{
    int index = sheet_find(sheet, name, err);
    if (index < 0)
        err->kind = ERR_INPUT;
    return index;
}

static int find_filters(struct search *search, struct error *err)
{
    for (size_t i = 0; i < search->file->where.count; i++) {
        const char *condition = search->file->where.items[i], *sign = strchr(condition, '=');
        if (!sign)
            return error_set(err, ERR_INPUT, "--where takes COLUMN=VALUE, not '%s'", condition);
        AUTO(drop_memory) char *name = xstrndup(condition, (size_t)(sign - condition));
        int index = find_named(search->sheet, name, err);
        if (index < 0)
            return -1;
        *APPEND(search->out->filters, search->out->filter_count) =
            (struct row_filter){(size_t)index, sign + 1};
    }
    return 0;
}

static int time_merit(const struct column_sample *column)
{
    bool named = column_mentions(column, TIME_WORDS) || column_is_named(column, "t ts");
    if (column->dates > column->numbers + column->words)
        return 4 + named + column_is_named(column, "time timestamp datetime");
    return named ? 1 + (column->epochs > 0) + column_is_named(column, "date") : 0;
}

static int find_time(struct search *search, struct error *err)
{
    struct column_sample *columns = search->sample.columns;
    int found = -1;
    for (size_t i = 0; i < search->sample.column_count; i++)
        if (time_merit(&columns[i]) > (found < 0 ? 0 : time_merit(&columns[found])))
            found = (int)i;
    if (search->file->time_column) {
        found = find_named(search->sheet, search->file->time_column, err);
    } else if (found < 0) {
        error_set(err, ERR_INPUT, "%s: no column holds the readings' times", search->file->path);
        error_hint(err, "name it with --time-column");
    }
    if (found < 0)
        return -1;
    search->out->time = (size_t)found;
    columns[found].taken = true;
    /* The same moment again, in another form. */
    for (size_t i = 0; i < search->sample.column_count; i++)
        columns[i].taken |= time_merit(&columns[i]) > 1 || column_is_named(&columns[i], TIME_WORDS);
    return 0;
}

static int find_role(struct search *search, const char *names)
{
    for (size_t i = 0; i < search->sample.column_count; i++) {
        struct column_sample *column = &search->sample.columns[i];
        if (!column->taken && column->words > column->numbers && column_is_named(column, names)) {
            column->taken = true;
            return (int)i;
        }
    }
    return -1;
}

static void add_key(struct search *search, size_t index)
{
    *APPEND(search->out->keys, search->out->key_count) = index;
    search->sample.columns[index].taken = true;
}

static size_t count_repeats(const struct search *search)
{
    return table_sample_repeats(&search->sample, search->out->time, search->out->keys,
                                search->out->key_count);
}

/* Whether some column says that it holds the readings, so that "gpu" and "rack" do not. */
static bool has_plain_value(const struct search *search)
{
    enum reading_kind kind;
    double factor;
    for (size_t i = 0; i < search->sample.column_count; i++)
        if (gauge_unit(search->sample.columns[i].unit, &kind, &factor) ||
            column_mentions(&search->sample.columns[i],
                            "value reading " POWER_WORDS " " ENERGY_WORDS))
            return true;
    return search->file->columns.count > 0;
}

static bool is_steady(const struct column_sample *column)
{
    size_t changes = 0;
    for (size_t row = 1; row < column->cells.count; row++)
        changes += !str_equal(column->cells.items[row], column->cells.items[row - 1]);
    return changes * 2 < column->cells.count;
}

static void find_gpu_key(struct search *search)
{
    static const char *const names[] = {"index", "uuid gpuuuid", "pcibusid gpubusid",
                                        "serial gpuserial", "pcibus"};
    for (size_t name = 0; name < COUNT_OF(names); name++) {
        for (size_t i = 0; i < search->sample.column_count; i++) {
            const struct column_sample *column = &search->sample.columns[i];
            if (column_is_named(column, names[name]) && column->words + column->numbers) {
                add_key(search, i);
                return;
            }
        }
    }
}

static void guess_keys(struct search *search)
{
    struct gauge_columns *out = search->out;
    bool plain_value = has_plain_value(search);
    bool repeats = count_repeats(search) * 4 > search->sample.rows;
    for (size_t i = 0; i < search->sample.column_count; i++) {
        const struct column_sample *column = &search->sample.columns[i];
        bool numbered = column->integers && column->integers == column->numbers && plain_value;
        if (column->taken || !column_is_named(column, KEY_NAMES) ||
            (out->nvidia_smi && !column->words))
            continue;
        /* "phase" is a wire where times repeat, and else a stage of the run. */
        if (column_is_named(column, "phase") ? repeats
                                             : column->words || (numbered && !column->unit[0]))
            add_key(search, i);
    }
    if (out->nvidia_smi) {
        find_gpu_key(search);
        return;
    }
    /* Failing that, whatever tells the rows of one moment apart. */
    for (size_t i = 0; i < search->sample.column_count; i++) {
        const struct column_sample *column = &search->sample.columns[i];
        bool weak = column_is_named(column, WEAK_KEY_NAMES);
        if (column->taken || (!weak && column->words <= column->numbers))
            continue;
        size_t before = count_repeats(search);
        add_key(search, i);
        if (before * 4 > search->sample.rows
                ? count_repeats(search) * 4 >= before
                : !weak || (out->key_count > 1 && column->words) || !is_steady(column))
            out->key_count--;
    }
}

static int find_keys(struct search *search, struct error *err)
{
    const struct strlist *named = &search->file->channel_columns;
    for (size_t i = 0; i < named->count && !str_equal(named->items[i], "none"); i++) {
        int index = find_named(search->sheet, named->items[i], err);
        if (index < 0)
            return -1;
        add_key(search, (size_t)index);
    }
    search->out->unit = find_role(search, "unit units uom");
    search->out->quantity = find_role(search, QUANTITY_NAMES);
    if (!named->count && !search->file->interleaved)
        guess_keys(search);
    for (size_t i = 0; i < search->out->key_count && !named->count; i++)
        sheet_note(search->sheet,
                   "Column '%s' tells channels apart; --channel-column changes that.",
                   search->sheet->columns[search->out->keys[i]].header);
    return 0;
}

static void add_value(struct search *search, size_t index)
{
    struct gauge_columns *out = search->out;
    for (size_t i = 0; i < out->value_count; i++)
        if (out->values[i].index == index)
            return;
    APPEND(out->values, out->value_count)->index = index;
    search->sample.columns[index].taken = true;
}

/* Of the columns that may hold readings, only those of the highest merit are read. */
static int value_merit(const struct search *search, size_t index)
{
    const struct column_sample *column = &search->sample.columns[index];
    enum reading_kind kind, wanted = READING_POWER_W;
    double factor;
    bool told = search->file->unit && gauge_unit(search->file->unit, &wanted, &factor);
    if (column->taken || column_mentions(column, BOUND_WORDS) || !column->name_words.count)
        return 0;
    if (search->out->nvidia_smi)
        return column_is_named(column, "powerdraw powerdrawaverage powerdrawinstant")
                   ? 1 + column_is_named(column, "powerdraw powerdrawaverage") +
                         column_is_named(column, "powerdraw") + 3 * (column->numbers > 0)
                   : 0;
    if (gauge_unit(column->unit, &kind, &factor))
        return told && kind != wanted ? 1 : 4;
    if (unit_is_known(column->unit) || column->words + column->dates > column->numbers)
        return 0;
    if (column_mentions(column, wanted == READING_POWER_W ? POWER_WORDS : ENERGY_WORDS))
        return 3 + told;
    if (column_is_named(column, "value reading"))
        return 3;
    if (column_mentions(column, POWER_WORDS " " ENERGY_WORDS))
        return 1;
    bool other = column->unit[0] || column_mentions(column, OTHER_WORDS) ||
                 column_is_named(column, "row") ||
                 strlen(search->sheet->columns[index].remark) == 1; /* V or A */
    return other ? 0 : 2;
}

static int guess_values(struct search *search, struct error *err)
{
    AUTO(drop_strlist) struct strlist passed = {0};
    int best = 1;
    for (size_t i = 0; i < search->sample.column_count; i++)
        best = value_merit(search, i) > best ? value_merit(search, i) : best;
    for (size_t i = 0; i < search->sample.column_count; i++) {
        const struct column_sample *column = &search->sample.columns[i];
        if (value_merit(search, i) == best)
            add_value(search, i);
        else if (!column->taken && !search->out->nvidia_smi && column->name_words.count)
            strlist_add(&passed, search->sheet->columns[i].header);
    }
    AUTO(drop_memory) char *names = strlist_join(&passed, "', '");
    if (passed.count)
        sheet_note(search->sheet, "Left out the column%s '%s'; --column changes that.",
                   plural(passed.count), names);
    if (search->out->value_count)
        return 0;
    error_set(err, ERR_INPUT, "%s: no column holds power or energy", search->file->path);
    return error_hint(err, "name it with --column, and give its --unit");
}

static int settle_unit(struct search *search, struct value_column *value, struct error *err)
{
    const struct sheet_column *header = &search->sheet->columns[value->index];
    const char *own = search->sample.columns[value->index].unit, *told = search->file->unit;
    enum reading_kind kind, told_kind;
    double factor, told_factor;
    if (!*own && search->out->unit >= 0)
        return 0;
    if (!*own && gauge_unit(header->header, &kind, &factor))
        own = header->header;
    if (!*own && !told && search->out->nvidia_smi)
        own = "W";
    if (!*own && !told) {
        error_set(err, ERR_INPUT, "%s: column '%s' names no unit", search->file->path,
                  header->header);
        return error_hint(err, "give --unit W or kW for power, or J, Wh or kWh for a counter");
    }
    snprintf(value->unit, UNIT_SIZE, "%s", *own ? own : told);
    value->unit_in_cells =
        !told && !header->unit[0] && search->sample.columns[value->index].unit[0];
    if (!gauge_unit(value->unit, &kind, &factor)) {
        error_set(err, ERR_INPUT, "%s: column '%s' is in %s, which is neither power nor energy",
                  search->file->path, header->header, value->unit);
        return error_hint(err, "choose another --column, or correct the unit");
    }
    if (!told || !gauge_unit(told, &told_kind, &told_factor) ||
        (kind == told_kind && (factor == told_factor || !header->unit[0]))) {
        /* Cells with a unit of their own are converted to that of the bare ones. */
        snprintf(value->unit, UNIT_SIZE, "%s", told ? told : own);
        return 0;
    }
    error_set(err, ERR_INPUT, "%s: column '%s' is in %s, and not in %s", search->file->path,
              header->header, value->unit, told);
    return error_hint(err, "leave out the unit, or correct the header");
}

static int find_values(struct search *search, struct error *err)
{
    struct gauge_columns *out = search->out;
    if (!out->value_count && guess_values(search, err) < 0)
        return -1;
    const char *headers[2] = {NULL, NULL};
    for (size_t i = 0; i < out->value_count; i++) {
        enum reading_kind kind;
        double factor;
        if (settle_unit(search, &out->values[i], err) < 0)
            return -1;
        if (gauge_unit(out->values[i].unit, &kind, &factor))
            headers[kind] = search->sheet->columns[out->values[i].index].header;
    }
    if (!headers[READING_POWER_W] || !headers[READING_ENERGY_J] || search->file->columns.count)
        return 0;
    error_set(err, ERR_INPUT, "%s: '%s' and '%s' may measure the same load", search->file->path,
              headers[READING_POWER_W], headers[READING_ENERGY_J]);
    return error_hint(err, "choose power or counters with --unit, or name each --column to add");
}

static int find_turns(struct search *search, struct error *err)
{
    struct gauge_columns *out = search->out;
    const struct table_sample *sample = &search->sample;
    out->turns = search->file->interleaved ? (size_t)search->file->interleaved : 1;
    if (search->file->interleaved || !out->nvidia_smi || out->key_count)
        return 0;
    AUTO(drop_memory) int64_t *times_ns = xcalloc(sample->rows, sizeof *times_ns);
    AUTO(drop_memory) double *values = xcalloc(sample->rows, sizeof *values);
    for (size_t row = 0; row < sample->rows; row++) {
        struct datetime time;
        struct cell_number number;
        const char *cell = sample->columns[out->time].cells.items[row];
        if (datetime_read(cell, &time))
            times_ns[row] = time.day_first_ns == NO_DATE ? time.month_first_ns : time.day_first_ns;
        cell = sample->columns[out->values[0].index].cells.items[row];
        values[row] =
            cell_read_number(cell, &number) ? fmin(number.with_point, number.with_comma) : NAN;
    }
    out->turns = turns_by_time(times_ns, sample->rows);
    size_t suspected = turns_by_value(values, sample->rows);
    if (out->turns > 1)
        sheet_note(search->sheet,
                   "The rows come in bursts, and were read as %zu GPUs in turn; --interleaved "
                   "changes that.",
                   out->turns);
    if (out->turns > 1 || suspected == 1)
        return 0;
    error_set(err, ERR_INPUT, "%s: its rows seem to be of %zu GPUs in turn, but do not name them",
              search->file->path, suspected);
    return error_hint(err, "give their number with --interleaved, and add 'index' to --query-gpu "
                           "next time");
}

static int search_columns(struct search *search, struct error *err)
{
    const struct gauge_file *file = search->file;
    if (find_filters(search, err) < 0 ||
        table_sample_take(file, search->out, &search->sample, err) < 0)
        return -1;
    if (search->sample.column_count != search->sheet->column_count)
        return error_set(err, ERR_INPUT, "%s changed while it was being read", file->path);
    for (size_t i = 0; i < search->sample.column_count; i++)
        search->out->nvidia_smi |=
            strncasecmp(search->sheet->columns[i].header, "power.draw", 10) == 0;
    for (size_t i = 0; i < file->columns.count; i++) {
        int index = find_named(search->sheet, file->columns.items[i], err);
        if (index < 0)
            return -1;
        add_value(search, (size_t)index);
    }
    if (find_time(search, err) < 0 || find_keys(search, err) < 0 || find_values(search, err) < 0)
        return -1;
    return find_turns(search, err);
}

int gauge_columns_find(const struct gauge_file *file, struct sheet *sheet,
                       struct gauge_columns *out, struct error *err)
{
    enum reading_kind kind;
    double factor;
    if (file->unit && !gauge_unit(file->unit, &kind, &factor)) {
        error_set(err, ERR_INPUT, "'%s' is no unit of power or energy", file->unit);
        return error_hint(err, "use W or kW for power, or J, Wh or kWh for a counter");
    }
    struct search search = {.file = file, .sheet = sheet, .out = out};
    int status = search_columns(&search, err);
    drop_table_sample(&search.sample);
    return status;
}
