/* prmon: its table of samples, or its JSON summary. */
#include <math.h>

#include "parser/parser.h"

enum { WTIME, UTIME, STIME, PSS, RCHAR, WCHAR, READ_BYTES, WRITE_BYTES, QUANTITIES };
static const char *const names[QUANTITIES] = {"wtime", "utime", "stime",      "pss",
                                              "rchar", "wchar", "read_bytes", "write_bytes"};

/* NaN for what prmon was told not to watch. */
struct usage {
    double last[QUANTITIES];
    double peak_pss_kib;
};

static size_t find_header(const struct lines *lines)
{
    size_t index = lines_find(lines, 0, "wtime");
    return index < lines->count && str_starts(lines->items[index], "Time") ? index : lines->count;
}

static bool recognise(const struct lines *lines)
{
    return find_header(lines) < lines->count ||
           (lines_have(lines, "\"Avg\"") && lines_have(lines, "\"nprocs\""));
}

static int read_table(const struct lines *lines, struct usage *usage, struct error *err)
{
    size_t header = find_header(lines);
    AUTO(drop_strlist) struct strlist columns = line_words(lines, header);
    for (size_t row = header + 1; row < lines->count; row++) {
        AUTO(drop_strlist) struct strlist words = line_words(lines, row);
        double earlier_s = usage->last[WTIME];
        if (words.count && (words.count != columns.count || !word_is_count(words.items[0])))
            return error_bad_line(err, row);
        for (size_t i = 0; i < words.count; i++) {
            size_t which = 0;
            while (which < QUANTITIES && !str_equal(columns.items[i], names[which]))
                which++;
            if (which == QUANTITIES)
                continue;
            if (i + 1 == words.count && line_is_open(lines, row))
                return error_bad_line(err, row);
            if (line_number(lines, row, words.items[i], &usage->last[which], err) < 0)
                return -1;
        }
        if (usage->last[WTIME] < earlier_s)
            return error_second_run(err, row);
        usage->peak_pss_kib = fmax(usage->peak_pss_kib, usage->last[PSS]);
    }
    return 0;
}

static int read_summary(const struct lines *lines, struct usage *usage, struct error *err)
{
    AUTO(drop_json) json_t *summary = NULL;
    if (lines_json(lines, lines_find(lines, 0, "\"Avg\""), &summary, err) < 0)
        return -1;
    /* All but the memory only grow, so their greatest value is their last. */
    for (size_t i = 0; i < QUANTITIES; i++)
        usage->last[i] = json_get_number(json_object_get(summary, "Max"), names[i]);
    usage->peak_pss_kib = usage->last[PSS];
    usage->last[PSS] = NAN;
    return 0;
}

static void add_amount(struct parsed *out, const char *name, double value, const char *unit)
{
    if (isfinite(value))
        metrics_add(&out->metrics, name, value, unit, BETTER_NEITHER);
}

static int read_prmon(const struct lines *lines, struct parsed *out, struct error *err)
{
    struct usage usage = {.peak_pss_kib = NAN};
    for (size_t i = 0; i < QUANTITIES; i++)
        usage.last[i] = NAN;
    if ((find_header(lines) < lines->count ? read_table : read_summary)(lines, &usage, err) < 0)
        return -1;
    if (isnan(usage.last[WTIME]))
        return error_cut_short(err, "the first sample");
    metrics_add(&out->metrics, "wall_time", usage.last[WTIME], "s", BETTER_LOWER);
    add_amount(out, "cpu_time", usage.last[UTIME] + usage.last[STIME], "s");
    add_amount(out, "peak_pss", usage.peak_pss_kib, "KiB");
    add_amount(out, "last_pss", usage.last[PSS], "KiB");
    for (size_t i = RCHAR; i < QUANTITIES; i++)
        add_amount(out, names[i], usage.last[i], "B");
    return 0;
}

const struct parser_ops prmon_parser = {
    .name = "prmon",
    .tool = "prmon",
    .wanted = "prmon.txt or prmon.json",
    .recognise = recognise,
    .read = read_prmon,
};
