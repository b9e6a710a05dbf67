#include "sweep/packing_cells.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/suggest.h"
#include "job/pack_layout.h"
#include "table/unit.h"

#define LARGEST_VALUE 1e15

void drop_packing_sheet(struct packing_sheet *table)
{
    drop_sheet(&table->sheet);
    free(table->headers);
    free(table->numbers);
    *table = (struct packing_sheet){0};
}

int packing_sheet_open(const char *path, const struct readout_request *request,
                       struct packing_sheet *out, struct error *err)
{
    struct sheet *sheet = &out->sheet;
    if (sheet_open(path, &request->sheet, sheet, err) < 0)
        return -1;
    out->headers = xcalloc(sheet->column_count + 1, sizeof *out->headers);
    out->numbers = xcalloc(sheet->column_count + 1, sizeof *out->numbers);
    if (packing_headers_read(sheet, request, out->headers, err) < 0)
        return -1;
    memset(out->place, -1, sizeof out->place);
    for (size_t i = 0; i < sheet->column_count; i++) {
        struct packing_header *header = &out->headers[i];
        /* A unit such as "Wh/job" converts to nothing, so its numbers are read as they are. */
        bool odd_unit = sheet->columns[i].unit[0] && !unit_is_known(sheet->columns[i].unit);
        out->numbers[i] =
            number_column(sheet, i, header->unit[0] && !odd_unit ? header->unit : NULL);
        for (size_t j = 0; header->role <= ROLE_SETTING && j < i; j++) {
            if (out->headers[j].role != header->role ||
                !str_equal(out->headers[j].key, header->key))
                continue;
            error_set(err, ERR_INPUT, "%s: columns %zu, '%s', and %zu, '%s', hold the same thing",
                      sheet->path, j + 1, sheet->columns[j].header, i + 1,
                      sheet->columns[i].header);
            return error_hint(err,
                              "name one with its column option, or remove or rename the other");
        }
        if (header->role < ROLE_SINGLE_COUNT)
            out->place[header->role] = (int)i;
    }
    return 0;
}

/* Half a unit of the last digit, over the number that the digits make. */
static double rounding_of(const char *cell)
{
    double digits = 0;
    for (const char *at = cell; *at && !isalpha((unsigned char)*at); at++)
        if (isdigit((unsigned char)*at))
            digits = 10 * digits + (*at - '0');
    return digits > 0 ? 0.5 / digits : 0;
}

static const char *unit_of(enum packing_role role)
{
    if (role == ROLE_POWER || role == ROLE_IDLE_POWER || role == ROLE_HOUR_POWER)
        return "W";
    return role == ROLE_TIME || role == ROLE_JOB_TIME ? "s" : "J";
}

static int convert(struct packing_sheet *table, size_t column, double *value, struct error *err)
{
    const struct packing_header *header = &table->headers[column];
    const char *wanted = unit_of(header->role);
    const char *unit = header->unit[0] ? header->unit : table->numbers[column].unit;
    if (!*unit && !str_equal(wanted, "J")) {
        sheet_note(&table->sheet, "column '%s' names no unit, and is taken to be in %s",
                   table->sheet.columns[column].header, wanted);
        return 0;
    }
    if (unit_convert(value, unit, wanted))
        return 0;
    if (*unit)
        error_set_(err, ERR_INPUT, "cannot convert %s to %s", unit, wanted);
    else
        error_set_(err, ERR_INPUT, "it may be in J, Wh or kWh");
    error_hint_(err, "put the unit in the header, as in 'energy (Wh)'");
    return sheet_blame_cell(&table->sheet, column, err);
}

static int read_number(struct packing_sheet *table, size_t column, struct packing_cell *out,
                       struct error *err)
{
    enum packing_role role = table->headers[column].role;
    const char *cell = table->sheet.cells[column];
    if (role == ROLE_JOBS && (cell_names_match(cell, "idle") || cell_names_match(cell, "baseline")))
        out->value = 0;
    else if (number_column_read(&table->numbers[column], &out->value, err) < 0)
        return -1;
    if (isnan(out->value))
        return 0;
    out->rounding = rounding_of(cell);
    bool counts = role <= ROLE_THREADS;
    if (counts && (out->value != floor(out->value) || out->value < 0 || out->value > CPU_ID_LIMIT ||
                   table->numbers[column].unit[0]))
        error_set_(err, ERR_INPUT, "it is not a count");
    else if (out->value < 0 || out->value > LARGEST_VALUE)
        error_set_(err, ERR_INPUT, "it is %s", out->value < 0 ? "negative" : "too large");
    else
        return counts || role == ROLE_PERF ? 0 : convert(table, column, &out->value, err);
    error_hint_(err, "correct the cell, or empty it if nothing was measured");
    return sheet_blame_cell(&table->sheet, column, err);
}

int packing_sheet_numbers(struct packing_sheet *table, struct packing_cell out[ROLE_SINGLE_COUNT],
                          struct error *err)
{
    for (size_t role = 0; role < ROLE_SINGLE_COUNT; role++) {
        out[role] = (struct packing_cell){NAN, 0};
        if (role >= ROLE_JOBS && table->place[role] >= 0 &&
            read_number(table, (size_t)table->place[role], &out[role], err) < 0)
            return -1;
    }
    return 0;
}

/* The word that a setting has for the cell, or NULL with `err` filled. */
static const char *read_word(const char *key, const char *cell, struct error *err)
{
    static const char *const synonyms[][7] = {
        {"on", "true", "yes", "1", "enabled"},
        {"off", "false", "no", "0", "disabled"},
        {"compact", "one socket", "same socket", "single socket"},
        {"spread", "scatter", "different sockets"},
        {"none", "unpinned"},
    };
    const char *const *choices = str_equal(key, "pinning") ? pinning_names : smt_names;
    const char *word = cell;
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        for (size_t j = 0; cell[0] != '-' && synonyms[i][j]; j++)
            if (cell_names_match(cell, synonyms[i][j]))
                word = synonyms[i][0];
    return choice_find(key, word, choices, err) < 0 ? NULL : word;
}

static json_t *whole_if_possible(double value)
{
    return value == floor(value) && fabs(value) < LARGEST_VALUE ? json_integer((json_int_t)value)
                                                                : json_real(value);
}

int packing_sheet_setting(struct packing_sheet *table, json_t *setting, struct error *err)
{
    for (size_t i = 0; i < table->sheet.column_count; i++) {
        const struct packing_header *header = &table->headers[i];
        const char *cell = table->sheet.cells[i];
        const char *key = header->key;
        bool unpinned = str_equal(key, "pinning") && cell_names_match(cell, "none");
        if (header->role != ROLE_SETTING || (cell_is_missing(cell) && !unpinned) ||
            cell_names_match(cell, "default"))
            continue;
        struct cell_number number;
        double value;
        if (str_equal(key, "pinning") || str_equal(key, "smt") || str_equal(key, "cpu-boost")) {
            const char *word = read_word(key, cell, err);
            if (!word)
                return sheet_blame_cell(&table->sheet, i, err);
            json_put_text(setting, key, word);
        } else if (!header->unit[0] && (!cell_read_number(cell, &number) || number.unit[0])) {
            json_put_text(setting, key, cell);
        } else if (number_column_read(&table->numbers[i], &value, err) < 0) {
            return -1;
        } else if (header->unit[0] && value < (str_equal(header->unit, "MHz") ? 10 : 0)) {
            error_set_(err, ERR_INPUT, "it is too low for %s in %s", key, header->unit);
            error_hint_(err, "correct the cell, or put its unit in the header");
            return sheet_blame_cell(&table->sheet, i, err);
        } else {
            json_object_set_new(setting, key, whole_if_possible(value));
        }
    }
    return 0;
}
