/* nccl-tests, and rccl-tests, which prints the same. */
#include <inttypes.h>
#include <string.h>

#include "base/quantity.h"
#include "parser/parser.h"

/* The columns before these differ by version and may be blank, so rows are read from the right. */
enum { COLUMN_TIME, COLUMN_ALGBW, COLUMN_BUSBW, FIGURES, LEADING_COLUMNS = 3 };

struct row {
    int64_t size_bytes;
    double figures[FIGURES]; /* out of place */
};

static size_t find_header(const struct lines *lines, size_t from)
{
    for (; from < lines->count; from++) {
        const char *line = lines->items[from];
        if (line[0] == '#' && strstr(line, "size") && strstr(line, "algbw") &&
            strstr(line, "busbw"))
            break;
    }
    return from;
}

static bool recognise(const struct lines *lines)
{
    return lines_have(lines, "# nThread") || find_header(lines, 0) < lines->count;
}

/* Gives 1 for a row, and 0 for another line. `names` are the last `count` words of the header. */
static int read_row(const struct lines *lines, size_t index, char **names, size_t count,
                    struct row *row, struct parsed *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist words = line_words(lines, index);
    if (words.count < 2 || !word_is_count(words.items[0]) || !word_is_count(words.items[1]))
        return 0;
    if (words.count < count + LEADING_COLUMNS ||
        parse_integer(words.items[0], &row->size_bytes, err) < 0 ||
        strstr(lines->items[index], "NCCL "))
        return error_bad_line(err, index);
    char **values = words.items + words.count - count;
    for (size_t i = 0; i < FIGURES; i++)
        if (line_number(lines, index, values[i], &row->figures[i], err) < 0)
            return -1;
    for (size_t i = 0; i < count; i++)
        if (str_equal(names[i], "#wrong") && !str_equal(values[i], "0") &&
            !str_equal(values[i], "N/A"))
            parsed_reject(out, "nccl-tests found %.20s wrong values at %" PRId64 " B", values[i],
                          row->size_bytes);
    return 1;
}

static int read_rows(const struct lines *lines, size_t header, size_t end, struct row *largest,
                     struct parsed *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist names = line_words(lines, header);
    size_t first = 0;
    while (first + FIGURES < names.count && !str_equal(names.items[first + COLUMN_BUSBW], "busbw"))
        first++;
    if (first + FIGURES >= names.count)
        return error_bad_line(err, header);
    json_t *points = json_put_array(out->details, "points");
    for (size_t i = header + 1; i < end; i++) {
        struct row row;
        int found = read_row(lines, i, names.items + first, names.count - first, &row, out, err);
        if (found < 0)
            return -1;
        if (!found)
            continue;
        json_t *item = json_append_object(points);
        json_put_integer(item, "size_bytes", row.size_bytes);
        json_put_number(item, "time_us", row.figures[COLUMN_TIME]);
        json_put_number(item, "algbw_gb_s", row.figures[COLUMN_ALGBW]);
        json_put_number(item, "busbw_gb_s", row.figures[COLUMN_BUSBW]);
        if (row.size_bytes >= largest->size_bytes)
            *largest = row;
    }
    return json_array_size(points) ? 0 : error_cut_short(err, "every row of the table");
}

static int read_nccl(const struct lines *lines, struct parsed *out, struct error *err)
{
    size_t header = find_header(lines, 0);
    size_t bounds = lines_find(lines, header, "# Out of bounds values");
    size_t average = lines_find(lines, bounds, "# Avg bus bandwidth");
    if (average == lines->count)
        return error_cut_short(err, "the summary that follows the last size");
    size_t second = find_header(lines, header + 1);
    if (second < lines->count)
        return error_second_run(err, second);
    struct row largest = {0};
    double wrong, average_gb_s;
    if (read_rows(lines, header, bounds, &largest, out, err) < 0 ||
        line_number_after(lines, bounds, "values", &wrong, err) < 0 ||
        line_number_after(lines, average, "bandwidth", &average_gb_s, err) < 0)
        return -1;
    if (wrong > 0)
        parsed_reject(out, "nccl-tests counts %.0f values that are out of bounds", wrong);
    bool checked = !lines_have(lines, "validation: 0");
    json_put_bool(out->details, "checked", checked);
    if (!checked)
        strlist_add(&out->warnings, "nccl-tests did not check its values: run it with -c 1");
    AUTO(drop_memory) char *name = xformat("busbw_%" PRId64 "B", largest.size_bytes);
    metrics_add(&out->metrics, name, largest.figures[COLUMN_BUSBW], "GB/s", BETTER_HIGHER);
    metrics_add(&out->metrics, "avg_busbw", average_gb_s, "GB/s", BETTER_HIGHER);
    return 0;
}

const struct parser_ops nccl_parser = {
    .name = "nccl",
    .tool = "nccl-tests",
    .wanted = "what one program of nccl-tests prints",
    .recognise = recognise,
    .read = read_nccl,
};
