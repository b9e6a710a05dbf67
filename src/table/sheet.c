#include "table/sheet.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/suggest.h"
#include "table/encoding.h"
#include "table/sheet_format.h"
#include "table/unit.h"

const char *const decimal_names[] = {"auto", "point", "comma", NULL};
const char *const date_order_names[] = {"auto", "dmy", "mdy", "serial", NULL};

void sheet_add_column(struct sheet *sheet, const char *header)
{
    struct sheet_column *column = APPEND(sheet->columns, sheet->column_count);
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, header, " \t\r\n");
    column->header = strlist_join(&words, " ");
    column->name = unit_split_header(column->header, column->unit, column->remark);
}

void sheet_note(struct sheet *sheet, const char *format, ...)
{
    AUTO(drop_text) struct text note = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&note, format, args);
    va_end(args);
    strlist_add_new(&sheet->notes, text_str(&note));
}

int sheet_blame(const struct sheet *sheet, struct error *err)
{
    if (sheet->place == 0)
        return error_wrap(err, "%s", sheet->path);
    return error_wrap(err, "%s, %s %" PRId64, sheet->path, sheet->place_word, sheet->place);
}

int sheet_blame_cell(const struct sheet *sheet, size_t column, struct error *err)
{
    error_wrap(err, "'%.60s' in column '%.60s'", sheet->cells[column],
               sheet->columns[column].header);
    return sheet_blame(sheet, err);
}

/* Leaves the file after any byte-order mark. */
static const struct sheet_ops *choose_text_format(FILE *file)
{
    char start[512] = {0};
    long mark = fread(start, 1, sizeof start - 1, file) >= 3 && str_starts(start, "\ufeff") ? 3 : 0;
    fseek(file, mark, SEEK_SET);
    const char *at = start + mark;
    at += strspn(at, " \t\r\n");
    while (sheet_is_json_remark(at)) {
        at += strcspn(at, "\n");
        at += strspn(at, " \t\r\n");
    }
    if (*at == '[')
        at += 1 + strspn(at + 1, " \t\r\n");
    return *at == '{' ? &json_sheet : &csv_sheet;
}

static int choose_format(struct sheet *sheet, struct error *err)
{
    unsigned char start[4] = {1, 1, 1, 1};
    if (pread(fileno(sheet->file), start, sizeof start, 0) < 0)
        return error_from_errno(err, errno, "cannot read it");
    if (memcmp(start, "PAR1", 4) == 0) {
        sheet->ops = &parquet_sheet;
        return 0;
    }
    if (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "\xd0\xcf\x11\xe0", 4) == 0 ||
        memcmp(start, "\x1f\x8b", 2) == 0 || memcmp(start, "\x28\xb5\x2f\xfd", 4) == 0) {
        error_set(err, ERR_INPUT, "it is a workbook or a compressed file");
        return error_hint(err, "unpack it, or save the sheet as CSV");
    }
    const char *encoding =
        sheet->options.encoding ? sheet->options.encoding : encoding_detect(start);
    if (encoding && encoding_convert_file(&sheet->file, encoding, err) < 0)
        return -1;
    sheet->ops = choose_text_format(sheet->file);
    return 0;
}

int sheet_open(const char *path, const struct sheet_options *options, struct sheet *out,
               struct error *err)
{
    *out = (struct sheet){.path = xstrdup(path), .options = *options, .place_word = "line"};
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(err, ERR_INPUT, "'%s' is a folder, a pipe or a device", path);
        return error_hint(err, "save the table to a file, and name that");
    }
    out->file = fopen(path, "rbe");
    if (!out->file) {
        error_from_errno(err, errno, "cannot open '%s'", path);
        err->kind = ERR_INPUT;
        return -1;
    }
    if (choose_format(out, err) < 0 || out->ops->open(out, out->file, err) < 0)
        return sheet_blame(out, err);
    out->cells = xcalloc(out->column_count + 1, sizeof *out->cells);
    out->typed = xcalloc(out->column_count + 1, sizeof *out->typed);
    return 0;
}

void drop_sheet(struct sheet *sheet)
{
    if (sheet->state)
        sheet->ops->close(sheet->state);
    if (sheet->file)
        fclose(sheet->file);
    for (size_t i = 0; i < sheet->column_count; i++) {
        free(sheet->columns[i].header);
        free(sheet->columns[i].name);
    }
    free(sheet->columns);
    free(sheet->cells);
    free(sheet->typed);
    free(sheet->path);
    drop_strlist(&sheet->parameters);
    drop_strlist(&sheet->notes);
    *sheet = (struct sheet){0};
}

int sheet_next(struct sheet *sheet, struct error *err)
{
    int status = sheet->ops->next(sheet, err);
    return status < 0 ? sheet_blame(sheet, err) : status;
}

static bool matches(const struct sheet_column *column, const char *name, int looseness)
{
    if (looseness == 0)
        return strcmp(column->header, name) == 0;
    if (looseness == 1)
        return cell_names_match(column->header, name);
    return cell_names_match(column->name, name);
}

int sheet_find(const struct sheet *sheet, const char *name, struct error *err)
{
    for (int looseness = 0; looseness < 3; looseness++) {
        int found = -1;
        for (size_t i = 0; i < sheet->column_count; i++) {
            if (!matches(&sheet->columns[i], name, looseness))
                continue;
            if (found >= 0) {
                error_set(err, ERR_INPUT, "%s: '%s' may be column %d, '%s', or column %zu, '%s'",
                          sheet->path, name, found + 1, sheet->columns[found].header, i + 1,
                          sheet->columns[i].header);
                return error_hint(err, "give the name in full, or rename one of them");
            }
            found = (int)i;
        }
        if (found >= 0)
            return found;
    }
    AUTO(drop_strlist) struct strlist known = {0};
    for (size_t i = 0; i < sheet->column_count; i++)
        if (sheet->columns[i].header[0])
            strlist_add(&known, sheet->columns[i].header);
    error_unknown(err, "column", name, &known);
    err->kind = ERR_UNAVAILABLE;
    return error_wrap(err, "%s", sheet->path);
}

int sheet_require(const struct sheet *sheet, const char *name, struct error *err)
{
    int column = sheet_find(sheet, name, err);
    if (column < 0)
        err->kind = ERR_INPUT;
    return column;
}
