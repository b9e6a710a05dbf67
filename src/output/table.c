#include "output/table.h"

#include <math.h>
#include <string.h>

#include "base/quantity.h"

void drop_table(struct table *table)
{
    for (size_t i = 0; i < table->cell_count; i++)
        free(table->cells[i].text);
    free(table->cells);
    drop_strlist(&table->headers);
    *table = (struct table){0};
}

void table_columns(struct table *table, const char *headers)
{
    strlist_split(&table->headers, headers, "|");
}

void table_column(struct table *table, const char *header)
{
    strlist_add(&table->headers, header);
}

void table_text(struct table *table, const char *text)
{
    *APPEND(table->cells, table->cell_count) = (struct table_cell){xstrdup(text), NAN, CELL_TEXT};
}

void table_number(struct table *table, double value)
{
    char *text = isnan(value) ? NULL : xstrdup(format_number(value).text);
    *APPEND(table->cells, table->cell_count) = (struct table_cell){text, value, CELL_NUMBER};
}

void table_digits(struct table *table, const char *digits)
{
    *APPEND(table->cells, table->cell_count) =
        (struct table_cell){xstrdup(digits), NAN, CELL_DIGITS};
}

void table_count(struct table *table, size_t count)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%zu", count);
    table_digits(table, digits);
}

/* A cell as one printable line. Returns its width in characters. */
static size_t add_flattened(struct text *line, const char *text)
{
    size_t start = line->length;
    text_add_printable(line, text ? text : "-", text ? strlen(text) : 1);
    size_t width = 0;
    for (size_t i = start; i < line->length; i++) {
        if (line->data[i] == '\n' || line->data[i] == '\t')
            line->data[i] = ' ';
        width += (line->data[i] & 0xc0) != 0x80;
    }
    return width;
}

/* The headers count as the first row. */
static const char *text_at(const struct table *table, size_t place)
{
    size_t columns = table->headers.count;
    return place < columns ? table->headers.items[place] : table->cells[place - columns].text;
}

void table_print_text(const struct table *table, const char *indent, FILE *out)
{
    size_t columns = table->headers.count;
    if (columns == 0)
        return;
    AUTO(drop_memory) size_t *widths = xcalloc(columns, sizeof *widths);
    AUTO(drop_memory) bool *numeric = xcalloc(columns, sizeof *numeric);
    AUTO(drop_text) struct text cell = {0};
    for (size_t place = 0; place < columns + table->cell_count; place++) {
        cell.length = 0;
        size_t width = add_flattened(&cell, text_at(table, place));
        if (width > widths[place % columns])
            widths[place % columns] = width;
        if (place >= columns && table->cells[place - columns].kind != CELL_TEXT)
            numeric[place % columns] = true;
    }
    for (size_t place = 0; place < columns + table->cell_count; place++) {
        size_t column = place % columns;
        bool last = column + 1 == columns;
        cell.length = 0;
        int padding = (int)(widths[column] - add_flattened(&cell, text_at(table, place)));
        fprintf(out, "%s%*s%.*s%*s%s", column ? "  " : indent, numeric[column] ? padding : 0, "",
                (int)cell.length, text_str(&cell), numeric[column] || last ? 0 : padding, "",
                last ? "\n" : "");
    }
}

void csv_add_text(struct text *line, const char *text)
{
    bool quoted = strpbrk(text, ",\"\r\n") != NULL;
    text_add(line, quoted ? "\"" : "");
    text_add(line, text[0] && strchr("=+-@\t\r", text[0]) ? "'" : "");
    for (const char *at = text; *at; at++)
        text_add_bytes(line, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    text_add(line, quoted ? "\"" : "");
}

void table_print_csv(const struct table *table, FILE *out)
{
    size_t columns = table->headers.count;
    AUTO(drop_text) struct text line = {0};
    for (size_t place = 0; columns && place < columns + table->cell_count; place++) {
        const char *text = text_at(table, place);
        const struct table_cell *cell = place < columns ? NULL : &table->cells[place - columns];
        if (text && cell && cell->kind == CELL_NUMBER)
            text_format(&line, "%.15g", cell->number);
        else if (text && cell && cell->kind == CELL_DIGITS)
            text_add(&line, text);
        else if (text)
            csv_add_text(&line, text);
        bool last = place % columns + 1 == columns;
        text_add(&line, last ? "\n" : ",");
        if (last) {
            fputs(text_str(&line), out);
            line.length = 0;
        }
    }
}
