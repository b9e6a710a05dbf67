#include <math.h>
#include <string.h>

#include "base/text.h"
#include "table/column.h"
#include "table/unit.h"

#define NEIGHBOUR_ROWS 1000
#define WIDE_COLUMNS 16

struct number_column number_column(struct sheet *sheet, size_t index, const char *unit)
{
    struct number_column column = {sheet, index, .decimal = (enum decimal)sheet->options.decimal};
    snprintf(column.unit, UNIT_SIZE, "%s", unit ? unit : sheet->columns[index].unit);
    return column;
}

static enum decimal proven_mark(const struct cell_number *number)
{
    if (isnan(number->with_point))
        return DECIMAL_COMMA;
    return isnan(number->with_comma) ? DECIMAL_POINT : DECIMAL_AUTO;
}

static enum decimal cell_mark(const struct sheet *sheet, size_t index)
{
    struct cell_number number;
    return !sheet->typed[index] && cell_read_number(sheet->cells[index], &number)
               ? proven_mark(&number)
               : DECIMAL_AUTO;
}

/* Asks the column itself, then the other columns, then the format. May leave it unsettled. */
static int look_ahead(struct number_column *column, const char *cell, struct error *err)
{
    AUTO(drop_sheet) struct sheet ahead = {0};
    bool seen[3] = {false};
    /* In a wide table, reading ahead for each column would take the square of the time. */
    if (column->sheet->column_count > WIDE_COLUMNS && column->sheet->common_decimal) {
        column->decimal = column->sheet->common_decimal;
        return 0;
    }
    int status = sheet_open(column->sheet->path, &column->sheet->options, &ahead, err);
    if (status < 0 || column->index >= ahead.column_count)
        return status;
    for (size_t row = 0; !column->decimal && (status = sheet_next(&ahead, err)) > 0; row++) {
        column->decimal = cell_mark(&ahead, column->index);
        for (size_t i = 0; row < NEIGHBOUR_ROWS && i < ahead.column_count; i++)
            seen[cell_mark(&ahead, i)] = true;
    }
    /* Whoever separates cells with commas, or writes JSON or Parquet, has points for decimals. */
    seen[DECIMAL_POINT] |= (ahead.delimiter == ',' || !ahead.delimiter) && strchr(cell, '.');
    if (!column->decimal && seen[DECIMAL_POINT] != seen[DECIMAL_COMMA])
        column->decimal = seen[DECIMAL_POINT] ? DECIMAL_POINT : DECIMAL_COMMA;
    if (seen[DECIMAL_POINT] != seen[DECIMAL_COMMA])
        column->sheet->common_decimal = seen[DECIMAL_POINT] ? DECIMAL_POINT : DECIMAL_COMMA;
    return status < 0 ? -1 : 0;
}

static int choose_reading(struct number_column *column, const struct cell_number *number,
                          double *out, struct error *err)
{
    *out = number->with_point;
    if (column->sheet->typed[column->index] || number->with_point == number->with_comma)
        return 0;
    if (!column->decimal)
        column->decimal = proven_mark(number);
    if (!column->decimal && look_ahead(column, column->sheet->cells[column->index], err) < 0)
        return -1;
    *out = column->decimal == DECIMAL_COMMA ? number->with_comma : number->with_point;
    if (!column->decimal) {
        error_set_(err, ERR_INPUT, "it may be %.15g or %.15g", number->with_point,
                   number->with_comma);
        error_hint_(err, "say --decimal point for the first, or --decimal comma for the second");
    } else if (isnan(*out)) {
        error_set_(err, ERR_INPUT, "the column's decimal mark is a %s, which this does not fit",
                   decimal_names[column->decimal]);
        error_hint_(err, "write all its numbers one way; --decimal names the mark");
    } else {
        return 0;
    }
    return sheet_blame_cell(column->sheet, column->index, err);
}

static int apply_unit(struct number_column *column, const char *written, double *value,
                      struct error *err)
{
    const char *unit = *written ? written : column->sheet->columns[column->index].unit;
    if (!column->started && !column->unit[0]) {
        snprintf(column->unit, UNIT_SIZE, "%s", unit);
        column->unit_is_guess = true;
    }
    column->started = true;
    if ((!*unit && !column->unit_is_guess) || unit_convert(value, unit, column->unit))
        return 0;
    if (*unit && column->unit[0]) {
        error_set_(err, ERR_INPUT, "cannot convert %s to %s", unit, column->unit);
        error_hint_(err, "give the column one unit, or choose another column");
    } else {
        error_set_(err, ERR_INPUT, "some of the column's numbers have a unit, and some have none");
        error_hint_(err, "put the unit of the bare numbers in the header, as in 'power (W)'");
    }
    return sheet_blame_cell(column->sheet, column->index, err);
}

/* Most cells: bare digits, and the decimal mark that the column is known to have. Up to 15 digits
 * and their power of ten are exact, so the quotient is what strtod() would give. */
static bool read_plain(const struct number_column *column, const char *cell, double *out)
{
    static const double tens[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    enum decimal decimal = column->sheet->typed[column->index] ? DECIMAL_POINT : column->decimal;
    const char *at = cell, *fraction = NULL;
    uint64_t digits = 0;
    for (; at - cell < 15 && *at; at++) {
        if (*at >= '0' && *at <= '9')
            digits = digits * 10 + (uint64_t)(*at - '0');
        else if (decimal && !fraction && at > cell && *at == (decimal == DECIMAL_POINT ? '.' : ','))
            fraction = at + 1;
        else
            return false;
    }
    if (*at || at == cell)
        return false;
    *out = (double)digits / tens[fraction ? at - fraction : 0];
    return true;
}

int number_column_read(struct number_column *column, double *out, struct error *err)
{
    const char *cell = column->sheet->cells[column->index];
    struct cell_number number;
    if (read_plain(column, cell, out))
        return apply_unit(column, "", out, err);
    *out = NAN;
    if (cell_is_missing(cell))
        return 0;
    if (!cell_read_number(cell, &number)) {
        error_set_(err, ERR_INPUT, "it is not a finite number");
        error_hint_(err, "correct the cell, or empty it if nothing was measured");
        return sheet_blame_cell(column->sheet, column->index, err);
    }
    if (choose_reading(column, &number, out, err) < 0)
        return -1;
    return apply_unit(column, number.unit, out, err);
}
