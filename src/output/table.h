/* Rows of text, printed in aligned columns or as CSV. */
#pragma once

#include "base/strlist.h"
#include "base/text.h"

struct table_cell {
    char *text; /* NULL for a missing value */
    double number;
    enum { CELL_TEXT, CELL_NUMBER, CELL_DIGITS } kind;
};

/* Starts as {0}. Add every column, then the cells, row by row. */
struct table {
    struct strlist headers;
    struct table_cell *cells;
    size_t cell_count;
};

void drop_table(struct table *table);
/* Adds the columns named in "first|second|third". */
void table_columns(struct table *table, const char *headers);
void table_column(struct table *table, const char *header);
/* NULL is a missing value: "-" in text and an empty field in CSV. */
void table_text(struct table *table, const char *text);
/* Rounded to four digits in text, whole in CSV. NaN is a missing value. */
void table_number(struct table *table, double value);
/* A number that the caller has already spelt. */
void table_digits(struct table *table, const char *digits);
void table_count(struct table *table, size_t count);

void table_print_text(const struct table *table, const char *indent, FILE *out);
void table_print_csv(const struct table *table, FILE *out);

/* Adds one CSV field, quoted if need be. Text that a spreadsheet would run as a formula gets a
 * leading apostrophe, so do not pass numbers through this. */
void csv_add_text(struct text *line, const char *text);
