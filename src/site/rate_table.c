/* A rate from a table, which may be one of Electricity Maps. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "site/rate_draft.h"
#include "table/column.h"
#include "table/unit.h"

/* In the larger currencies, a price above this is more likely for a MWh, or in cents. */
#define USUAL_PRICE_PER_KWH 5

static const char *const start_words[] = {"from", "start", "begin", "since", NULL};
static const char *const end_words[] = {"to", "end", "until", "till", NULL};
static const char *const time_words[] = {"datetime", "timestamp", "date", "time", "utc", NULL};
static const char *const *const value_words[] = {
    [RATE_PUE] = (const char *const[]){"pue", NULL},
    [RATE_PRICE] = (const char *const[]){"price", "tariff", "cost", NULL},
    [RATE_CARBON] = (const char *const[]){"intensity", "carbonintensity", NULL},
};
static const char *const carbon_words[] = {"carbon", "co2", "co2e", "co2eq", "emissions", NULL};
static const char *const share_words[] = {"percentage", "percent", "pct", "share", "index", NULL};
static const char *const *const scope_words[] = {
    [CARBON_LIFE_CYCLE] = (const char *const[]){"lca", "life", "lifecycle", NULL},
    [CARBON_DIRECT] = (const char *const[]){"direct", NULL},
};

/* Places of columns; -1 for one that the table lacks. */
struct layout {
    int from, to, value, zone, estimated;
};

static bool has_word(const struct sheet *sheet, int column, const char *const *wanted)
{
    AUTO(drop_memory) char *key = cell_key(sheet->columns[column].header);
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, key, "_");
    while (*wanted && !strlist_has(&words, *wanted))
        wanted++;
    return *wanted != NULL;
}

static int find_optional(const struct sheet *sheet, const char *name)
{
    struct error ignored;
    return sheet_find(sheet, name, &ignored);
}

static int first_with(const struct sheet *sheet, const char *const *words, int other_than)
{
    for (int i = 0; i < (int)sheet->column_count; i++)
        if (i != other_than && has_word(sheet, i, words))
            return i;
    return -1;
}

static void find_times(const struct sheet *sheet, struct layout *layout)
{
    layout->to = first_with(sheet, end_words, -1);
    layout->from = first_with(sheet, start_words, layout->to);
    /* time_column_open() joins a column "time" to this one. */
    if (layout->from < 0)
        layout->from = find_optional(sheet, "date");
    if (layout->from < 0)
        layout->from = first_with(sheet, time_words, layout->to);
    if (layout->from < 0)
        layout->from = 0;
}

enum fitness { UNFIT, ANY_COLUMN, RELATED_NAME, RIGHT_NAME, RIGHT_SCOPE };

static enum fitness fitness(const struct sheet *sheet, const struct rate_request *request,
                            const struct layout *layout, int column)
{
    if (column == layout->from || column == layout->to || !sheet->columns[column].header[0] ||
        has_word(sheet, column, share_words) || strchr(sheet->columns[column].header, '%'))
        return UNFIT;
    bool carbon = request->kind == RATE_CARBON;
    bool named = has_word(sheet, column, value_words[request->kind]);
    bool related = carbon && has_word(sheet, column, carbon_words);
    if (carbon && has_word(sheet, column, scope_words[request->scope]))
        return RIGHT_SCOPE;
    if (named || related)
        return named ? RIGHT_NAME : RELATED_NAME;
    for (size_t kind = 0; kind < COUNT_OF(value_words); kind++)
        if (has_word(sheet, column, value_words[kind]))
            return UNFIT;
    return has_word(sheet, column, time_words) || has_word(sheet, column, carbon_words)
               ? UNFIT
               : ANY_COLUMN;
}

static int find_value(const struct sheet *sheet, const struct rate_request *request,
                      struct layout *layout, struct error *err)
{
    if (request->part) {
        layout->value = sheet_find(sheet, request->part, err);
        err->kind = ERR_INPUT;
        return layout->value;
    }
    enum fitness best = UNFIT;
    int rival = -1;
    for (int i = 0; i < (int)sheet->column_count; i++) {
        enum fitness fit = fitness(sheet, request, layout, i);
        rival = fit > best ? -1 : (fit == best && rival < 0 ? i : rival);
        layout->value = fit > best ? i : layout->value;
        best = fit > best ? fit : best;
    }
    if (best != UNFIT && rival < 0)
        return 0;
    if (best == UNFIT)
        error_set(err, ERR_INPUT, "%s has no column for the %s", sheet->path,
                  rate_kind_names[request->kind]);
    else
        error_set(err, ERR_INPUT, "%s: the %s may be column '%s' or '%s'", sheet->path,
                  rate_kind_names[request->kind], sheet->columns[layout->value].header,
                  sheet->columns[rival].header);
    return error_hint(err, "name the column after the file, as in '%s#COLUMN'", sheet->path);
}

/* Starts as {0}. */
struct reader {
    struct sheet sheet;
    struct layout layout;
    struct time_column from, to;
    struct number_column values;
    char *zone;
    size_t estimated_rows;
    bool has_unit;
    double highest;
};

static void drop_reader(struct reader *reader)
{
    drop_time_column(&reader->from);
    drop_time_column(&reader->to);
    drop_sheet(&reader->sheet);
    free(reader->zone);
}

static int read_value(struct reader *reader, enum rate_kind kind, double *value, struct error *err)
{
    const char *header = reader->sheet.columns[reader->layout.value].header;
    if (number_column_read(&reader->values, value, err) < 0)
        return -1;
    double factor = rate_unit_factor(header, kind);
    if (factor == 0)
        factor = rate_unit_factor(reader->values.unit, kind);
    bool currency = kind == RATE_PRICE && !strchr(reader->values.unit, '/') &&
                    !unit_is_known(reader->values.unit);
    if (isnan(factor) || (factor == 0 && reader->values.unit[0] && !currency)) {
        error_set(err, ERR_INPUT, "%s: the unit of column '%s' is not that of a %s",
                  reader->sheet.path, header, rate_kind_names[kind]);
        return error_hint(err, "a header may name g/kWh, kg/kWh, kg/MWh or lb/MWh for carbon, "
                               "EUR/MWh or ct/kWh for a price, and nothing for a PUE");
    }
    reader->has_unit = factor != 0;
    *value *= reader->has_unit ? factor : 1;
    reader->highest = fmax(reader->highest, *value);
    return rate_check_value(*value, kind, err) < 0 ? sheet_blame(&reader->sheet, err) : 0;
}

static int check_zone(struct reader *reader, struct error *err)
{
    const char *zone = reader->layout.zone < 0 ? "" : reader->sheet.cells[reader->layout.zone];
    if (cell_is_missing(zone) || (reader->zone && strcasecmp(zone, reader->zone) == 0))
        return 0;
    if (!reader->zone) {
        reader->zone = xstrdup(zone);
        return 0;
    }
    error_set(err, ERR_INPUT, "it holds the zone %.40s after %.40s", zone, reader->zone);
    error_hint(err, "keep the rows of one zone");
    return sheet_blame(&reader->sheet, err);
}

static int read_row(struct reader *reader, enum rate_kind kind, struct rate *out, struct error *err)
{
    struct rate_step step = {0};
    bool has_end = reader->layout.to >= 0;
    if (time_column_read(&reader->from, &step.from_utc_ns, err) < 0 ||
        (has_end && time_column_read(&reader->to, &step.to_utc_ns, err) < 0) ||
        read_value(reader, kind, &step.value, err) < 0 || check_zone(reader, err) < 0)
        return -1;
    if (!step.from_utc_ns && isnan(step.value))
        return 0;
    if (!step.from_utc_ns || (has_end && step.to_utc_ns <= step.from_utc_ns)) {
        error_set(err, ERR_INPUT, "%s",
                  step.from_utc_ns ? "its period has no end after its start" : "it has no time");
        error_hint(err, "a value holds from its row's time until just before its end");
        return sheet_blame(&reader->sheet, err);
    }
    int estimated = reader->layout.estimated;
    reader->estimated_rows += estimated >= 0 && !strcasecmp(reader->sheet.cells[estimated], "true");
    *APPEND(out->steps, out->count) = step;
    return 0;
}

static void describe(const struct reader *reader, const struct rate_request *request,
                     struct rate *out)
{
    const struct sheet *sheet = &reader->sheet;
    AUTO(drop_memory) char *file = path_last(request->path);
    const char *scope = NULL;
    for (size_t i = 0; request->kind == RATE_CARBON && i < COUNT_OF(scope_words); i++)
        if (has_word(sheet, reader->layout.value, scope_words[i]))
            scope = carbon_scope_names[i];
    out->basis = xformat("%s%s%s%s, from %s", scope ? scope : rate_kind_names[request->kind],
                         scope ? " intensity" : "", reader->zone ? " of " : "",
                         reader->zone ? reader->zone : "", file);
    strlist_add_all(&out->notes, &sheet->notes);
    if (scope && !request->part && scope != carbon_scope_names[request->scope])
        strlist_adopt(&out->notes, xformat("%s has no %s intensity, so the %s one was used.", file,
                                           carbon_scope_names[request->scope], scope));
    if (request->kind == RATE_PRICE && !reader->has_unit && reader->highest > USUAL_PRICE_PER_KWH)
        strlist_adopt(&out->notes,
                      xformat("The prices in %s, of up to %g, were taken to be for a "
                              "kWh; a header such as 'price (EUR/MWh)' says otherwise.",
                              file, reader->highest));
    if (reader->estimated_rows)
        strlist_adopt(&out->notes, xformat("%s marks %zu of its %zu rows as estimated.", file,
                                           reader->estimated_rows, out->count));
}

int rate_read_table(const struct rate_request *request, struct rate *out, struct error *err)
{
    AUTO(drop_reader) struct reader reader = {0};
    struct sheet *sheet = &reader.sheet;
    struct layout *layout = &reader.layout;
    if (sheet_open(request->path, request->sheet, sheet, err) < 0)
        return -1;
    find_times(sheet, layout);
    layout->zone = find_optional(sheet, "zone id");
    layout->estimated = find_optional(sheet, "data estimated");
    if (find_value(sheet, request, layout, err) < 0 ||
        time_column_open(sheet, (size_t)layout->from, &reader.from, err) < 0 ||
        (layout->to >= 0 && time_column_open(sheet, (size_t)layout->to, &reader.to, err) < 0))
        return -1;
    reader.values = number_column(sheet, (size_t)layout->value, NULL);
    int status;
    while ((status = sheet_next(sheet, err)) > 0)
        if (read_row(&reader, request->kind, out, err) < 0)
            return -1;
    if (status < 0)
        return -1;
    if (request->kind == RATE_CARBON && !reader.has_unit && rate_looks_like_kg(reader.highest)) {
        error_set(err, ERR_INPUT, "%s: the intensities are at most %g, so they may be in kg/kWh",
                  request->path, reader.highest);
        return error_hint(err, "put the unit in the header, as in 'intensity (kg/kWh)'");
    }
    describe(&reader, request, out);
    return 0;
}
