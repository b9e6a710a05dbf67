/* The one reader of users' tables: CSV and its kin, JSON Lines and Parquet, a row at a time and in
 * constant memory. column.h reads numbers and times from it. docs/import.md says what it takes. */
#pragma once

#include "base/option.h"
#include "table/cell.h"

enum decimal { DECIMAL_AUTO, DECIMAL_POINT, DECIMAL_COMMA };
enum date_order { DATE_AUTO, DATE_DAY_FIRST, DATE_MONTH_FIRST, DATE_SERIAL };
extern const char *const decimal_names[];
extern const char *const date_order_names[];

/* What a user may say to settle an ambiguous file. {0} leaves everything to the file. */
struct sheet_options {
    const char *delimiter, *encoding, *timezone;
    int decimal, date_order;
    int64_t header_row;
};

/* Entries for the option table of a command whose `args` has a `struct sheet_options sheet`. The
 * first set is for one that reads no dates, and names that member itself. */
// clang-format off
#define SHEET_NUMBER_OPTIONS(args, sheet)                                                          \
    {.name = "decimal", .value_name = "MARK", .fallback = "auto", .choices = decimal_names,        \
     .help = "The decimal mark", OPT_CHOICE(args, sheet.decimal)},                                 \
    {.name = "delimiter", .value_name = "CHAR", OPT_TEXT(args, sheet.delimiter),                   \
     .help = "What separates cells: one character, 'tab' or 'space'"},                             \
    {.name = "encoding", .value_name = "NAME", OPT_TEXT(args, sheet.encoding),                     \
     .help = "The text's encoding, as iconv names it"},                                            \
    {.name = "header-row", .value_name = "LINE", .min = "1", OPT_INTEGER(args, sheet.header_row),  \
     .help = "The line that holds the columns' names"}
#define SHEET_OPTIONS(args)                                                                        \
    {.name = "timezone", .value_name = "ZONE", OPT_TEXT(args, sheet.timezone),                     \
     .help = "Zone of times that name none, such as Europe/Berlin or +02:00 (else UTC)"},          \
    {.name = "date-order", .value_name = "ORDER", .fallback = "auto", .choices = date_order_names, \
     .help = "How to read 01/02/2024, or a spreadsheet's day numbers",                             \
     OPT_CHOICE(args, sheet.date_order)},                                                          \
    SHEET_NUMBER_OPTIONS(args, sheet)
// clang-format on

struct sheet_column {
    char *header;                            /* as written, on one line; may be "" */
    char *name;                              /* without its unit */
    char unit[UNIT_SIZE], remark[UNIT_SIZE]; /* as unit_split_header() gives them */
};

/* Starts as {0}. Callers only read it. */
struct sheet {
    char *path;
    struct sheet_options options;
    struct sheet_column *columns;
    size_t column_count;
    char delimiter;            /* 0 unless it is CSV or its kin */
    struct strlist parameters; /* headers that the file itself declares to be settings */

    /* The current row, until the next sheet_next(). */
    const char **cells;     /* trimmed UTF-8; "" if empty */
    bool *typed;            /* the format stored it as a number, so its decimal mark is a point */
    int64_t place;          /* from 1 */
    const char *place_word; /* what `place` counts: "line" or "row" */

    struct strlist notes; /* a sentence for each thing assumed or passed over so far */

    enum decimal common_decimal; /* once reading ahead has found that all columns agree */
    const struct sheet_ops *ops;
    void *state;
    FILE *file;
};

/* Opens a regular file, tells its format by its contents, and reads the columns' names. The texts
 * in `options` must outlive it. */
MUST_CHECK int sheet_open(const char *path, const struct sheet_options *options, struct sheet *out,
                          struct error *err);
void drop_sheet(struct sheet *sheet);
/* Returns 1 with the next row of data, 0 at the end, or -1. Passes over empty rows, comments,
 * totals and repeats of the header. */
MUST_CHECK int sheet_next(struct sheet *sheet, struct error *err);

/* The column's place, whatever its case, spacing or unit. Fails with ERR_UNAVAILABLE and a near
 * miss if there is none, and with ERR_INPUT if several match equally well. */
MUST_CHECK int sheet_find(const struct sheet *sheet, const char *name, struct error *err);
/* The same for a name that the user gave, so that a missing column is ERR_INPUT too. */
MUST_CHECK int sheet_require(const struct sheet *sheet, const char *name, struct error *err);
/* Puts the file and the current row's place before the message. Returns -1. */
int sheet_blame(const struct sheet *sheet, struct error *err);
/* Likewise, with the current row's cell in that column, and the column's name. */
int sheet_blame_cell(const struct sheet *sheet, size_t column, struct error *err);
/* Adds to `notes`, unless it is there. */
PRINTF(2, 3) void sheet_note(struct sheet *sheet, const char *format, ...);
