#include "table/layout.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "table/datetime.h"
#include "table/record.h"
#include "table/unit.h"

#define SAMPLE_RECORDS 200
#define HEADER_HINT "give the line of the columns' names with --header-row, or name the --delimiter"

struct shape {
    int64_t line;
    size_t count, filled;
    size_t data; /* cells that are numbers, dates or NA */
    bool comment, units;
};

struct sample {
    struct shape rows[SAMPLE_RECORDS];
    size_t count;
    char declared; /* by Excel's "sep=;" */
    bool failed;   /* reading stopped at `problem` */
    struct error problem;
};

static struct shape measure(const struct record_reader *record)
{
    struct shape shape = {record->line, record->count, .comment = record->comment, .units = true};
    for (size_t i = 0; i < record->width; i++) {
        const char *cell = record->cells[i];
        struct cell_number number;
        struct datetime time;
        if (!*cell)
            continue;
        shape.filled++;
        shape.data += cell_is_missing(cell) || datetime_read(cell, &time) ||
                      (cell_read_number(cell, &number) &&
                       (!number.unit[0] || unit_is_known(number.unit) || strchr(cell, ' ')));
        shape.units &= str_equal(cell, "-") || unit_is_known(cell) ||
                       (strchr("[(", *cell) && !cell_is_missing(cell)) ||
                       (str_ends(cell, "/s") && isalpha((unsigned char)*cell));
    }
    return shape;
}

static int take_sample(FILE *file, char delimiter, int64_t first_line, struct sample *out,
                       struct error *err)
{
    AUTO(drop_record_reader) struct record_reader reader = {.file = file, .delimiter = delimiter};
    long start = ftell(file);
    int status = 0;
    *out = (struct sample){0};
    while (out->count < SAMPLE_RECORDS && (status = record_next(&reader, &out->problem)) > 0) {
        if (reader.line == 1 && strncasecmp(reader.cells[0], "sep=", 4) == 0)
            out->declared = reader.cells[0][4];
        else if (reader.line >= first_line)
            out->rows[out->count++] = measure(&reader);
    }
    out->failed = status < 0;
    if (out->failed)
        error_wrap_(&out->problem, "line %" PRId64, reader.line);
    return fseek(file, start, SEEK_SET) < 0 ? error_from_errno(err, errno, "cannot read it") : 0;
}

/* The most rows that have the same number of cells, above one. */
static size_t agreement(const struct sample *sample)
{
    size_t best = 0;
    for (size_t i = 0; i < sample->count; i++) {
        size_t alike = 0;
        for (size_t j = i; j < sample->count && sample->rows[i].count > 1; j++)
            alike += sample->rows[j].count == sample->rows[i].count && !sample->rows[j].comment;
        best = alike > best ? alike : best;
    }
    return best;
}

static int choose_delimiter(FILE *file, const struct sheet_options *options, char *out,
                            struct error *err)
{
    const char *given = options->delimiter;
    if (given) {
        given = str_equal(given, "tab") || str_equal(given, "\\t") ? "\t" : given;
        given = str_equal(given, "space") ? " " : given;
        *out = given[0];
        return strlen(given) == 1 && !strchr("\"\r\n", *given)
                   ? 0
                   : error_set(err, ERR_INPUT, "--delimiter takes one character, 'tab' or 'space'");
    }
    /* The comma is last, and so loses a tie: it may be a decimal mark. */
    size_t best = 0;
    *out = ',';
    for (const char *candidate = "\t;|,"; *candidate; candidate++) {
        struct sample sample;
        if (take_sample(file, *candidate, options->header_row, &sample, err) < 0)
            return -1;
        size_t score = sample.declared ? 0 : agreement(&sample);
        if (sample.declared || score > best)
            *out = (char)(sample.declared ? sample.declared : *candidate);
        if (sample.declared)
            break;
        best = score > best ? score : best;
    }
    return 0;
}

static bool is_names(const struct shape *row)
{
    return row->data == 0 && !row->comment;
}

/* The fullest row of nothing but names. Of equals in a run, the last: those above it name groups.
 */
static size_t find_names(const struct sample *sample)
{
    const struct shape *rows = sample->rows;
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < sample->count; i++) {
        if (is_names(&rows[i]) &&
            (found == SIZE_MAX || rows[i].filled > rows[found].filled ||
             (i == found + 1 && rows[i].filled == rows[found].filled && !rows[i].units &&
              i + 1 < sample->count && (rows[i + 1].data || rows[i + 1].units))))
            found = i;
    }
    /* As gnuplot and NumPy write it: "# time,value". */
    for (size_t i = 0; found == SIZE_MAX && i + 1 < sample->count && rows[i].comment; i++)
        if (!rows[i + 1].comment && !rows[i].data && rows[i].count == rows[i + 1].count)
            found = i;
    for (size_t i = 0; found != SIZE_MAX && i < found; i++)
        if (rows[i].data && !rows[i].comment && rows[i].filled >= rows[found].filled)
            return SIZE_MAX;
    return found;
}

int layout_find(FILE *file, const struct sheet_options *options, struct layout *out,
                struct error *err)
{
    struct sample sample;
    if (choose_delimiter(file, options, &out->delimiter, err) < 0 ||
        take_sample(file, out->delimiter, options->header_row, &sample, err) < 0)
        return -1;
    size_t header = options->header_row && sample.count ? 0 : find_names(&sample);
    if (header == SIZE_MAX && sample.failed) {
        *err = sample.problem;
        return -1;
    }
    if (sample.count == 0)
        return error_set(err, ERR_INPUT, "it is empty%s",
                         options->header_row ? " from the line that --header-row gives" : "");
    if (header == SIZE_MAX) {
        error_set(err, ERR_INPUT, "no row above the data holds only names of columns");
        return error_hint(err, HEADER_HINT);
    }
    out->header_line = sample.rows[header].line;
    bool units = header + 1 < sample.count && sample.rows[header + 1].units;
    out->units_line = units ? sample.rows[header + 1].line : 0;
    return 0;
}
