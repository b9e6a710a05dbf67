/* JSON Lines, a JSON array of objects, and Kernel Tuner's caches. A nested key is the column
 * "outer.inner". */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/json.h"
#include "table/encoding.h"
#include "table/kernel_tuner.h"
#include "table/record.h"
#include "table/sheet_format.h"

#define MAX_COLUMNS 10000
#define WHOLE_LIMIT_BYTES (512 * MIB)

struct json_rows {
    FILE *file;
    json_t *array;  /* the whole file, if it is one */
    json_t *places; /* each spelling of a key, and its cell_key(), to its column */
    char **cells;   /* one for each column */
    size_t cell_count;
    struct text line;
};

bool sheet_is_json_remark(const char *line)
{
    return *line == '#' || str_starts(line, "//") || str_starts(line, "```");
}

int sheet_check_fits_memory(FILE *file, struct error *err)
{
    struct stat info;
    if (fstat(fileno(file), &info) < 0 || (size_t)info.st_size <= WHOLE_LIMIT_BYTES)
        return 0;
    error_set(err, ERR_INPUT, "it is one JSON value of over %zu MiB", WHOLE_LIMIT_BYTES / MIB);
    return error_hint(err, "write one object on each line: such a file may have any size");
}

static int syntax_error(const json_error_t *problem, struct error *err)
{
    error_set(err, ERR_INPUT, "bad JSON: %s", problem->text);
    return error_hint(err, "write one object on each line, or one array of objects");
}

void sheet_replace_nan(const char *line, struct text *out)
{
    bool quoted = false;
    const char *from = line;
    for (const char *at = line; *at; at++) {
        if (quoted && *at == '\\' && at[1]) {
            at++;
        } else if (*at == '"') {
            quoted = !quoted;
        } else if (!quoted && str_starts(at, "NaN")) {
            text_format(out, "%.*snull", (int)(at - from), from);
            from = at + 3;
        }
    }
    text_add(out, from);
}

/* As getline(), but it stops soon after the limit. False at the end. */
static bool take_line(struct json_rows *rows)
{
    char block[1024];
    int byte = 0;
    rows->line.length = 0;
    while (byte != '\n' && byte != EOF && rows->line.length <= RECORD_LIMIT_BYTES) {
        size_t length = 0;
        while (length < sizeof block && byte != '\n' && (byte = getc_unlocked(rows->file)) != EOF)
            block[length++] = (char)byte;
        text_add_bytes(&rows->line, block, length);
    }
    return rows->line.length > 0;
}

static int read_line(struct sheet *sheet, struct json_rows *rows, json_t **out, struct error *err)
{
    while (take_line(rows)) {
        sheet->place++;
        if (rows->line.length > RECORD_LIMIT_BYTES) {
            error_set(err, ERR_INPUT, "the line is over %zu MiB long", RECORD_LIMIT_BYTES / MIB);
            return error_hint(err, "write one object on each line, or one array of objects");
        }
        if (strlen(rows->line.data) != rows->line.length)
            return error_set(err, ERR_INPUT, "there is a NUL byte");
        AUTO(drop_text) struct text text = {0};
        sheet_replace_nan(cell_trim(rows->line.data), &text);
        if (text.length == 0 || sheet_is_json_remark(text.data))
            continue;
        int repaired = encoding_repair(&text, err);
        if (repaired < 0)
            return -1;
        if (repaired)
            sheet_note(sheet,
                       "Text that is not UTF-8 was read as Windows-1252; --encoding changes that.");
        json_error_t problem;
        *out = json_loadb(text.data, text.length, JSON_REJECT_DUPLICATES, &problem);
        return *out ? 1 : syntax_error(&problem, err);
    }
    return ferror(rows->file) ? error_from_errno(err, errno, "cannot read it") : 0;
}

static char *spell(const json_t *value)
{
    if (json_is_string(value) || json_is_null(value))
        return xstrdup(json_string_value(value));
    if (json_is_integer(value))
        return xformat("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (!json_is_real(value))
        return json_canonical(value);
    AUTO(drop_memory) char *brief = xformat("%.15g", json_real_value(value));
    return strtod(brief, NULL) == json_real_value(value) ? TAKE(brief)
                                                         : xformat("%.17g", json_real_value(value));
}

static size_t place_of(struct sheet *sheet, struct json_rows *rows, const char *name)
{
    const json_t *place = json_object_get(rows->places, name);
    if (place)
        return (size_t)json_integer_value(place);
    AUTO(drop_memory) char *key = cell_key(name);
    place = json_object_get(rows->places, key);
    size_t found = place ? (size_t)json_integer_value(place) : sheet->column_count;
    if (!place && sheet->cells)
        return SIZE_MAX; /* the file has grown since its columns were counted */
    if (!place)
        sheet_add_column(sheet, name);
    json_put_integer(rows->places, key, (int64_t)found);
    json_put_integer(rows->places, name, (int64_t)found);
    return found;
}

/* Jansson limits the depth. Before there are cells, it only finds the columns. */
static int spread(struct sheet *sheet, json_t *object, const char *prefix, struct error *err)
{
    struct json_rows *rows = sheet->state;
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        AUTO(drop_memory) char *name = prefix ? xformat("%s.%s", prefix, key) : NULL;
        if (json_is_object(value)) {
            if (spread(sheet, value, name ? name : key, err) < 0)
                return -1;
            continue;
        }
        size_t place = place_of(sheet, rows, name ? name : key);
        if (sheet->column_count > MAX_COLUMNS)
            return error_set(err, ERR_INPUT, "there are over %d different keys", MAX_COLUMNS);
        if (place >= rows->cell_count)
            continue;
        if (rows->cells[place])
            return error_set(err, ERR_INPUT, "two keys are spellings of '%s'", key);
        rows->cells[place] = spell(value);
        sheet->cells[place] = rows->cells[place] ? cell_trim(rows->cells[place]) : "";
        sheet->typed[place] = json_is_number(value);
    }
    return 0;
}

static int json_next(struct sheet *sheet, struct error *err)
{
    struct json_rows *rows = sheet->state;
    AUTO(drop_json) json_t *row = NULL;
    if (rows->array)
        row = json_incref(json_array_get(rows->array, (size_t)sheet->place++));
    int status = rows->array ? row != NULL : read_line(sheet, rows, &row, err);
    if (status <= 0)
        return status;
    if (!json_is_object(row))
        return error_set(err, ERR_INPUT, "it is not a JSON object");
    for (size_t i = 0; i < rows->cell_count; i++) {
        free(TAKE(rows->cells[i]));
        sheet->cells[i] = "";
    }
    return spread(sheet, row, NULL, err) < 0 ? -1 : 1;
}

static int json_open(struct sheet *sheet, FILE *file, struct error *err)
{
    struct json_rows *rows = sheet->state = xcalloc(1, sizeof *rows);
    *rows = (struct json_rows){.file = file, .places = json_object()};
    long start = ftell(file);
    char first = 0;
    if (fscanf(file, " %c", &first) != 1 || fseek(file, start, SEEK_SET) < 0)
        return error_from_errno(err, errno, "cannot read it");
    if (first == '[') {
        json_error_t problem;
        if (sheet_check_fits_memory(file, err) < 0)
            return -1;
        rows->array = json_loadf(file, JSON_REJECT_DUPLICATES, &problem);
        sheet->place = rows->array ? 0 : problem.line;
        if (!rows->array)
            return syntax_error(&problem, err);
    } else if (kernel_tuner_read(file, &rows->array, &sheet->parameters, err) < 0) {
        return -1;
    } else if (fseek(file, start, SEEK_SET) < 0) {
        return error_from_errno(err, errno, "cannot read it");
    }
    if (rows->array)
        sheet->place_word = "row";
    int status;
    while ((status = json_next(sheet, err)) > 0)
        continue;
    if (status < 0)
        return -1;
    sheet->place = 0;
    rows->cell_count = sheet->column_count;
    rows->cells = xcalloc(rows->cell_count + 1, sizeof *rows->cells);
    return fseek(file, start, SEEK_SET) < 0 ? error_from_errno(err, errno, "cannot read it") : 0;
}

static void json_close(void *state)
{
    struct json_rows *rows = state;
    for (size_t i = 0; i < rows->cell_count; i++)
        free(rows->cells[i]);
    free(rows->cells);
    drop_text(&rows->line);
    json_decref(rows->array);
    json_decref(rows->places);
    free(rows);
}

const struct sheet_ops json_sheet = {json_open, json_next, json_close};
