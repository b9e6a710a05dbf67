#include "site/gauge_sample.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "table/datetime.h"

enum { SAMPLE_ROWS = 1000, SAMPLE_CELLS = 200000 };

void drop_table_sample(struct table_sample *sample)
{
    for (size_t i = 0; i < sample->column_count; i++) {
        drop_strlist(&sample->columns[i].cells);
        drop_strlist(&sample->columns[i].name_words);
    }
    free(TAKE(sample->columns));
}

static void add_cell(struct column_sample *column, const char *cell)
{
    struct cell_number number;
    struct datetime time;
    strlist_add(&column->cells, cell);
    if (cell_is_missing(cell))
        return;
    if (!cell_read_number(cell, &number)) {
        ++*(datetime_read(cell, &time) ? &column->dates : &column->words);
        return;
    }
    column->numbers++;
    column->epochs += number.with_point > 6e8 || number.with_comma > 6e8;
    column->integers += strspn(cell, "0123456789") == strlen(cell);
    if (!column->unit[0])
        memcpy(column->unit, number.unit, UNIT_SIZE);
}

int table_sample_take(const struct gauge_file *file, const struct gauge_columns *columns,
                      struct table_sample *out, struct error *err)
{
    AUTO(drop_sheet) struct sheet sheet = {0};
    if (sheet_open(file->path, &file->sheet, &sheet, err) < 0)
        return -1;
    for (size_t i = 0; i < sheet.column_count; i++) {
        struct column_sample *column = APPEND(out->columns, out->column_count);
        AUTO(drop_memory) char *key = cell_key(sheet.columns[i].name);
        strlist_split(&column->name_words, key, "_");
        memcpy(column->unit, sheet.columns[i].unit, UNIT_SIZE);
    }
    int status = 0;
    while (out->rows < SAMPLE_ROWS && out->rows * sheet.column_count < SAMPLE_CELLS &&
           (status = sheet_next(&sheet, err)) > 0) {
        if (!gauge_columns_admit(columns, &sheet))
            continue;
        for (size_t i = 0; i < out->column_count; i++)
            add_cell(&out->columns[i], sheet.cells[i]);
        out->rows++;
    }
    if (status < 0 || out->rows)
        return status < 0 ? -1 : 0;
    return error_set(err, ERR_INPUT, "%s has no rows%s", file->path,
                     columns->filter_count ? " that match --where" : " under its header");
}

size_t table_sample_repeats(const struct table_sample *sample, size_t time, const size_t *keys,
                            size_t key_count)
{
    AUTO(drop_strlist) struct strlist rows = {0};
    for (size_t row = 0; row < sample->rows; row++) {
        AUTO(drop_text) struct text text = {0};
        text_add(&text, sample->columns[time].cells.items[row]);
        for (size_t i = 0; i < sample->column_count; i++)
            if (column_is_named(&sample->columns[i], "time"))
                text_add(&text, sample->columns[i].cells.items[row]);
        for (size_t i = 0; i < key_count; i++)
            text_format(&text, "\n%s", sample->columns[keys[i]].cells.items[row]);
        strlist_adopt(&rows, text_take(&text));
    }
    strlist_sort_unique(&rows);
    return sample->rows - rows.count;
}

static bool is_listed(const char *word, size_t length, const char *list)
{
    for (const char *at = list; *at; at += strspn(at, " ")) {
        size_t listed = strcspn(at, " ");
        if (listed == length && strncmp(at, word, length) == 0)
            return true;
        at += listed;
    }
    return false;
}

bool column_mentions(const struct column_sample *column, const char *words)
{
    for (size_t i = 0; i < column->name_words.count; i++) {
        const char *word = column->name_words.items[i];
        size_t length = strlen(word);
        while (length && isdigit((unsigned char)word[length - 1]))
            length--;
        if (is_listed(word, length, words))
            return true;
    }
    return false;
}

bool column_is_named(const struct column_sample *column, const char *names)
{
    AUTO(drop_memory) char *name = strlist_join(&column->name_words, "");
    return is_listed(name, strlen(name), names);
}
