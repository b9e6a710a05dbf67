/* CSV, TSV and their kin. */
#include <inttypes.h>
#include <string.h>

#include "table/layout.h"
#include "table/record.h"
#include "table/sheet_format.h"

enum { MOST_COLUMNS = 250000 };

struct csv {
    struct record_reader record;
    struct strlist header; /* as read, to know it again where files were joined */
    size_t totals, comments;
};

static int read_record(struct sheet *sheet, struct csv *csv, struct error *err)
{
    bool repaired = csv->record.repaired;
    int status = record_next(&csv->record, err);
    sheet->place = csv->record.line;
    if (csv->record.repaired && !repaired)
        sheet_note(sheet,
                   "Text that is not UTF-8 was read as Windows-1252; --encoding changes that.");
    return status;
}

static int read_up_to(struct sheet *sheet, struct csv *csv, int64_t line, struct error *err)
{
    int status;
    do
        status = read_record(sheet, csv, err);
    while (status > 0 && csv->record.line < line);
    return status == 0 ? error_set(err, ERR_INPUT, "it changed while it was being read") : status;
}

static void take_units(struct sheet *sheet, const struct record_reader *record)
{
    for (size_t i = 0; i < record->width && i < sheet->column_count; i++) {
        const char *unit = record->cells[i] + strspn(record->cells[i], "[(");
        if (*unit && !str_equal(unit, "-"))
            snprintf(sheet->columns[i].unit, UNIT_SIZE, "%.*s", (int)strcspn(unit, "])"), unit);
    }
    sheet_note(sheet, "Line %" PRId64 " was read as the columns' units.", record->line);
}

static int csv_open(struct sheet *sheet, FILE *file, struct error *err)
{
    struct csv *csv = sheet->state = xcalloc(1, sizeof *csv);
    struct layout layout;
    if (layout_find(file, &sheet->options, &layout, err) < 0)
        return -1;
    csv->record.file = file;
    csv->record.delimiter = sheet->delimiter = layout.delimiter;
    if (read_up_to(sheet, csv, layout.header_line, err) < 0)
        return -1;
    if (csv->record.width > MOST_COLUMNS) {
        error_set(err, ERR_INPUT, "there are over %d columns", MOST_COLUMNS);
        return error_hint(err, "check the file's line ends, or write a row for each reading");
    }
    for (size_t i = 0; i < csv->record.width; i++) {
        strlist_add(&csv->header, csv->record.cells[i]);
        sheet_add_column(sheet, csv->record.cells[i]);
    }
    if (layout.header_line > 1 && !sheet->options.header_row)
        sheet_note(sheet, "Line %" PRId64 " was read as the header; --header-row changes that.",
                   layout.header_line);
    if (layout.units_line) {
        if (read_up_to(sheet, csv, layout.units_line, err) < 0)
            return -1;
        take_units(sheet, &csv->record);
    }
    return 0;
}

static bool repeats_header(const struct csv *csv)
{
    for (size_t i = 0; i < csv->header.count; i++)
        if (i >= csv->record.count || strcmp(csv->record.cells[i], csv->header.items[i]) != 0)
            return false;
    return true;
}

/* A word such as "Total", and after it nothing but numbers. */
static bool is_total(const struct record_reader *record)
{
    static const char *const words[] = {"total", "totals", "grand total", "subtotal", "sum",
                                        "mean",  "median", "average",     "summe",    "gesamt"};
    size_t first = 0;
    while (!record->cells[first][0])
        first++;
    const char *label = record->cells[first];
    size_t length = strlen(label) - str_ends(label, ":");
    bool total = false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        total |= strlen(words[i]) == length && strncasecmp(label, words[i], length) == 0;
    struct cell_number number;
    for (size_t i = first + 1; total && i < record->width; i++)
        total = cell_is_missing(record->cells[i]) || cell_read_number(record->cells[i], &number);
    return total;
}

static int csv_next(struct sheet *sheet, struct error *err)
{
    struct csv *csv = sheet->state;
    const struct record_reader *record = &csv->record;
    int status;
    while ((status = read_record(sheet, csv, err)) > 0) {
        /* "#12" may name a part, but "# 12" is a row that somebody has struck out. */
        if (record->comment && (record->width < sheet->column_count || record->width == 1 ||
                                record->cells[0][1] == ' '))
            csv->comments++;
        else if (is_total(record))
            csv->totals++;
        else if (!repeats_header(csv))
            break;
    }
    if (status == 0 && csv->totals)
        sheet_note(sheet, "Left out %zu row%s of totals or means.", csv->totals,
                   plural(csv->totals));
    if (status == 0 && csv->comments)
        sheet_note(sheet, "Left out %zu comment%s.", csv->comments, plural(csv->comments));
    if (status <= 0)
        return status;
    if (record->width > sheet->column_count || record->count < sheet->column_count) {
        error_set(err, ERR_INPUT,
                  "the row that starts '%.40s' has %zu cell%s, and the header has %zu",
                  record->cells[0], record->width, plural(record->width), sheet->column_count);
        return error_hint(err, "mend or delete the row, quote cells that hold the delimiter, or "
                               "give --delimiter or --header-row");
    }
    memcpy(sheet->cells, record->cells, sheet->column_count * sizeof(char *));
    return 1;
}

static void csv_close(void *state)
{
    struct csv *csv = state;
    drop_record_reader(&csv->record);
    drop_strlist(&csv->header);
    free(csv);
}

const struct sheet_ops csv_sheet = {csv_open, csv_next, csv_close};
