/* The OSU micro-benchmarks that sweep message sizes. A metric's name holds its size, so that
 * sweeps that end at different sizes are never compared. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/quantity.h"
#include "parser/parser.h"

/* A default sweep starts at 0 or 1 B, or at 4 B for a reduction. */
enum { SMALL_MESSAGE_BYTES = 8, DEFAULT_START_BYTES = 1 };

enum kind { KIND_BANDWIDTH, KIND_MESSAGE_RATE, KIND_LATENCY, KIND_COLLECTIVE };

struct point {
    int64_t size_bytes;
    double value; /* GB/s or us */
    double messages_per_s;
};

struct sweep {
    enum kind kind;
    struct point *points;
    size_t count;
    size_t columns; /* of the first row */
};

static void drop_sweep(struct sweep *sweep)
{
    free(sweep->points);
}

static bool recognise(const struct lines *lines)
{
    return lines_have(lines, "# OSU ");
}

static bool is_latency(const struct sweep *sweep)
{
    return sweep->kind == KIND_LATENCY || sweep->kind == KIND_COLLECTIVE;
}

static int read_header(const struct lines *lines, size_t index, enum kind *kind, struct error *err)
{
    const char *columns = strstr(lines->items[index], "# Size") + strlen("# Size");
    columns += strspn(columns, " \t");
    if (str_starts(columns, "Avg Latency") || str_starts(columns, "Latency"))
        /* Since version 7 the point-to-point test says "Avg" too, so the title decides. */
        *kind = str_starts(columns, "Latency") || lines_have(lines, "MPI Latency Test") ||
                        lines_have(lines, "CUDA Latency Test") ||
                        lines_have(lines, "ROCM Latency Test")
                    ? KIND_LATENCY
                    : KIND_COLLECTIVE;
    else if (strstr(columns, "MB/s"))
        *kind = strstr(columns, "Messages/s") ? KIND_MESSAGE_RATE : KIND_BANDWIDTH;
    else if (line_is_open(lines, index))
        return error_bad_line(err, index);
    else {
        error_set(err, ERR_INPUT, "line %zu gives no latency or bandwidth", index + 1);
        return error_hint(err, "read this test with a \"regex\"");
    }
    return 0;
}

/* Every figure has two decimals, which tells a whole last line from a cut one. */
static bool has_two_decimals(const char *word)
{
    const char *point = strchr(word, '.');
    return point && strlen(point) > 2;
}

static int read_point(const struct lines *lines, size_t index, struct sweep *sweep,
                      struct parsed *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist words = line_words(lines, index);
    size_t last = sweep->kind == KIND_MESSAGE_RATE ? 2 : 1;
    struct point point = {0};
    if (!word_is_count(words.items[0]))
        return 0;
    if (words.count <= last || words.count < sweep->columns ||
        (line_is_open(lines, index) && !has_two_decimals(words.items[last])) ||
        parse_integer(words.items[0], &point.size_bytes, err) < 0)
        return error_bad_line(err, index);
    if (line_number(lines, index, words.items[1], &point.value, err) < 0 ||
        (last == 2 && line_number(lines, index, words.items[2], &point.messages_per_s, err) < 0))
        return -1;
    if (sweep->count && point.size_bytes <= sweep->points[sweep->count - 1].size_bytes)
        return error_second_run(err, index);
    if (strlist_has(&words, "Fail"))
        parsed_reject(out, "OSU's validation failed at %" PRId64 " B", point.size_bytes);
    point.value /= is_latency(sweep) ? 1 : 1e3;
    sweep->columns = sweep->count ? sweep->columns : words.count;
    *APPEND(sweep->points, sweep->count) = point;
    return 0;
}

static int64_t default_end_bytes(const struct sweep *sweep, const char *title)
{
    return sweep->kind == KIND_COLLECTIVE || !strstr(title, "MPI") ? 1 << 20 : 4 << 20;
}

/* OSU prints nothing after its last row, so only the sizes can show that a sweep broke off. One
 * that starts higher may have been given its end too, and osu_latency's headline needs only 8 B. */
static int check_reach(const struct sweep *sweep, const char *title, struct parsed *out,
                       struct error *err)
{
    int64_t end_bytes = sweep->points[sweep->count - 1].size_bytes;
    if (end_bytes >= default_end_bytes(sweep, title))
        return 0;
    if (sweep->points[0].size_bytes > DEFAULT_START_BYTES ||
        (sweep->kind == KIND_LATENCY && end_bytes == SMALL_MESSAGE_BYTES)) {
        strlist_adopt(&out->warnings,
                      xformat("the sweep ends at %" PRId64 " B, short of this test's default of "
                              "%" PRId64 " B; unless -m asked for that, the output is cut short",
                              end_bytes, default_end_bytes(sweep, title)));
        return 0;
    }
    error_set(err, ERR_INPUT, "it looks cut short: a default sweep stops at %" PRId64 " B",
              end_bytes);
    return error_hint(err, "let it finish; for a short sweep, start above 1 B, as in -m 2:4096");
}

static void add_figure(struct parsed *out, const char *what, const struct point *point,
                       double value, const char *unit, enum better better)
{
    AUTO(drop_memory) char *name = xformat("%s_%" PRId64 "B", what, point->size_bytes);
    if (!metrics_find(&out->metrics, name))
        metrics_add(&out->metrics, name, value, unit, better);
}

static void report(const struct sweep *sweep, struct parsed *out)
{
    const struct point *small = sweep->points;
    const struct point *large = &sweep->points[sweep->count - 1];
    json_t *points = json_put_array(out->details, "points");
    for (const struct point *point = sweep->points; point <= large; point++) {
        json_t *item = json_append_object(points);
        json_put_integer(item, "size_bytes", point->size_bytes);
        json_put_number(item, is_latency(sweep) ? "latency_us" : "bandwidth_gb_s", point->value);
        if (sweep->kind == KIND_MESSAGE_RATE)
            json_put_number(item, "messages_per_s", point->messages_per_s);
        if (point->size_bytes <= SMALL_MESSAGE_BYTES)
            small = point;
    }
    if (is_latency(sweep)) {
        const struct point *first = sweep->kind == KIND_LATENCY ? small : large;
        const struct point *second = first == small ? large : small;
        add_figure(out, "latency", first, first->value, "us", BETTER_LOWER);
        add_figure(out, "latency", second, second->value, "us", BETTER_LOWER);
        return;
    }
    add_figure(out, "bandwidth", large, large->value, "GB/s", BETTER_HIGHER);
    if (sweep->kind == KIND_MESSAGE_RATE)
        add_figure(out, "rate", small, small->messages_per_s, "messages/s", BETTER_HIGHER);
}

static int read_osu(const struct lines *lines, struct parsed *out, struct error *err)
{
    size_t title = lines_find(lines, 0, "# OSU ");
    size_t header = lines_find(lines, title, "# Size");
    if (header == lines->count)
        return error_cut_short(err, "the table of message sizes");
    size_t second = lines_find(lines, title + 1, "# OSU ");
    if (second < lines->count)
        return error_second_run(err, second);
    AUTO(drop_sweep) struct sweep sweep = {0};
    if (read_header(lines, header, &sweep.kind, err) < 0)
        return -1;
    for (size_t i = header + 1; i < lines->count; i++)
        if (isdigit((unsigned char)lines->items[i][0]) &&
            read_point(lines, i, &sweep, out, err) < 0)
            return -1;
    if (lines_have(lines, "DATA VALIDATION ERROR"))
        parsed_reject(out, "OSU reports a data validation error");
    if (out->invalid)
        return 0;
    if (!sweep.count)
        return error_cut_short(err, "every row of the table");
    if (check_reach(&sweep, lines->items[title], out, err) < 0)
        return -1;
    json_put_text(out->details, "test", strstr(lines->items[title], "OSU "));
    report(&sweep, out);
    return 0;
}

const struct parser_ops osu_parser = {
    .name = "osu",
    .tool = "OSU",
    .wanted = "what one OSU micro-benchmark prints",
    .recognise = recognise,
    .read = read_osu,
};
