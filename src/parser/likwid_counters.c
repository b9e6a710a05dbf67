#include "parser/likwid_counters.h"

#include <math.h>
#include <string.h>

enum quantity { RUNTIME, CLOCK, PACKAGE_J, PACKAGE_W, DRAM_J, DRAM_W, FLOPS, MEMORY, QUANTITIES };

/* Core, PP0 and platform figures overlap the package's, so they are left out. */
static const struct {
    const char *name;
    enum quantity quantity;
} known[] = {
    {"Runtime (RDTSC) [s]", RUNTIME},
    {"Clock [MHz]", CLOCK},
    {"Energy [J]", PACKAGE_J},
    {"Energy PKG [J]", PACKAGE_J},
    {"Power [W]", PACKAGE_W},
    {"Power PKG [W]", PACKAGE_W},
    {"Energy DRAM [J]", DRAM_J},
    {"Power DRAM [W]", DRAM_W},
    {"DP [MFLOP/s]", FLOPS},
    {"SP [MFLOP/s]", FLOPS},
    {"Memory bandwidth [MBytes/s]", MEMORY},
};

/* A timeline's row starts with the group, the numbers of metrics and threads, and the time. */
enum { TIMELINE_METRICS = 1, TIMELINE_THREADS, TIMELINE_LEAD = 4 };

/* One interval. A table is a single one. */
struct sample {
    bool has[QUANTITIES];
    double values[QUANTITIES];
    double package_w[LIKWID_MOST_PACKAGES];
    size_t package_count;
};

/* Energies are added; rates are weighted by time. */
struct totals {
    struct sample sum;
    double clocked_s;
};

static enum quantity find_quantity(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (str_equal(name, known[i].name))
            return known[i].quantity;
    return QUANTITIES;
}

bool likwid_counters_present(const struct lines *lines)
{
    return lines_have(lines, "Runtime (RDTSC) [s]") || lines_have(lines, "# GID");
}

/* Takes one metric's cells, one for each thread. A package's figures are in one of its threads'
 * columns, with 0 in the others; a thread that slept has "-", "inf" or "nan". */
static int take_cells(const struct lines *lines, size_t index, enum quantity quantity, char **cells,
                      size_t count, struct sample *sample, struct error *err)
{
    double sum = 0, most = 0, active = 0;
    for (size_t i = 0; i < count; i++) {
        const char *cell = str_trim(cells[i]);
        double value;
        if (str_equal(cell, "-") || strstr(cell, "inf") || strstr(cell, "nan") ||
            str_equal(cell, "nil"))
            continue;
        if (line_number(lines, index, cell, &value, err) < 0)
            return -1;
        sum += value;
        most = fmax(most, value);
        active += value > 0;
        if (quantity == PACKAGE_W && value > 0 && sample->package_count < LIKWID_MOST_PACKAGES)
            sample->package_w[sample->package_count++] = value;
    }
    sample->has[quantity] = true;
    sample->values[quantity] = quantity == RUNTIME               ? most
                               : quantity == CLOCK && active > 0 ? sum / active
                                                                 : sum;
    return 0;
}

static void add_sample(struct totals *totals, const struct sample *sample)
{
    double time_s = sample->values[RUNTIME];
    for (size_t i = 0; i < QUANTITIES; i++) {
        bool amount = i == RUNTIME || i == PACKAGE_J || i == DRAM_J;
        totals->sum.has[i] = sample->has[i];
        totals->sum.values[i] += sample->values[i] * (amount ? 1 : time_s);
    }
    totals->clocked_s += sample->values[CLOCK] > 0 ? time_s : 0;
    for (size_t i = 0; i < sample->package_count; i++)
        totals->sum.package_w[i] += sample->package_w[i] * time_s;
    if (sample->package_count > totals->sum.package_count)
        totals->sum.package_count = sample->package_count;
}

static int several_groups(size_t index, struct error *err)
{
    error_set(err, ERR_INPUT, "line %zu belongs to a second group, region or run", index + 1);
    return error_hint(err, "measure the whole command once, with one group and without -m");
}

static int read_timeline(const struct lines *lines, size_t header, struct totals *totals,
                         struct error *err)
{
    size_t second = lines_find(lines, header + 1, "# GID");
    if (second < lines->count)
        return several_groups(second, err);
    AUTO(drop_strlist) struct strlist names = {0};
    strlist_split(&names, lines->items[header], "|,");
    if (names.count <= TIMELINE_LEAD)
        return error_bad_line(err, header);
    size_t metrics = names.count - TIMELINE_LEAD;
    for (size_t row = header + 1; row < lines->count; row++) {
        /* The program's own output, and LIKWID's complaints, are mixed in. */
        AUTO(drop_strlist) struct strlist cells = {0};
        strlist_split(&cells, lines->items[row], ", ");
        if (cells.count <= TIMELINE_THREADS || !str_equal(cells.items[0], "1") ||
            strtoul(cells.items[TIMELINE_METRICS], NULL, 10) != metrics)
            continue;
        size_t threads = strtoul(cells.items[TIMELINE_THREADS], NULL, 10);
        if (threads > cells.count || cells.count != TIMELINE_LEAD + metrics * threads ||
            line_is_open(lines, row))
            return error_bad_line(err, row);
        struct sample sample = {0};
        for (size_t i = 0; i < metrics; i++) {
            enum quantity quantity = find_quantity(names.items[TIMELINE_LEAD + i]);
            if (quantity != QUANTITIES &&
                take_cells(lines, row, quantity, cells.items + TIMELINE_LEAD + i * threads, threads,
                           &sample, err) < 0)
                return -1;
        }
        add_sample(totals, &sample);
    }
    return 0;
}

/* Where the table that holds the line `first` ends, or beyond the last line if it does not. */
static size_t find_table_end(const struct lines *lines, size_t first)
{
    if (lines->items[first][0] == '|') {
        size_t rule = lines_find(lines, first, "+--");
        return rule < lines->count ? rule : lines->count + 1;
    }
    /* In CSV, "TABLE,Group 1 Metric,ENERGY,11" and a heading come before that many rows. */
    AUTO(drop_strlist) struct strlist title = {0};
    if (first >= 2)
        strlist_split(&title, lines->items[first - 2], ",");
    size_t rows = title.count > 3 ? strtoul(title.items[title.count - 1], NULL, 10) : 0;
    return rows && rows <= lines->count - first - lines->open_ended ? first + rows
                                                                    : lines->count + 1;
}

static int read_table(const struct lines *lines, struct totals *totals, struct error *err)
{
    size_t first = lines_find(lines, 0, known[0].name);
    size_t end = find_table_end(lines, first);
    if (end > lines->count)
        return error_cut_short(err, "the end of the table of metrics");
    struct sample sample = {0};
    size_t columns = 0;
    for (size_t row = first; row < lines->count; row++) {
        AUTO(drop_strlist) struct strlist cells = {0};
        strlist_split(&cells, lines->items[row], lines->items[first][0] == '|' ? "|" : ",");
        enum quantity quantity = cells.count ? find_quantity(str_trim(cells.items[0])) : QUANTITIES;
        if (row >= end && quantity == RUNTIME)
            return several_groups(row, err);
        if (row >= end || quantity == QUANTITIES || sample.has[quantity])
            continue;
        columns = columns ? columns : cells.count;
        if (cells.count != columns)
            return error_bad_line(err, row);
        if (take_cells(lines, row, quantity, cells.items + 1, cells.count - 1, &sample, err) < 0)
            return -1;
    }
    add_sample(totals, &sample);
    return 0;
}

int likwid_counters_read(const struct lines *lines, struct likwid_counters *out, struct error *err)
{
    struct totals totals = {0};
    size_t header = lines_find(lines, 0, "# GID");
    if (!likwid_counters_present(lines)) {
        error_set(err, ERR_INPUT, "it holds no metrics of likwid-perfctr");
        return error_hint(err, "start the benchmark with likwid-perfctr -g ENERGY");
    }
    if ((header < lines->count ? read_timeline(lines, header, &totals, err)
                               : read_table(lines, &totals, err)) < 0)
        return -1;
    const struct sample *sum = &totals.sum;
    double time_s = sum->values[RUNTIME];
    if (time_s <= 0)
        return error_cut_short(err, "the first reading");
    if (sum->has[PACKAGE_W] && sum->values[PACKAGE_W] <= 0) {
        error_set(err, ERR_INPUT, "its energy counters did not move");
        return error_hint(err, "see whether likwid-powermeter can read them");
    }
    double rate_j = sum->values[PACKAGE_W] + sum->values[DRAM_W];
    *out = (struct likwid_counters){
        .runtime_s = time_s,
        .energy_j = sum->has[PACKAGE_J]   ? sum->values[PACKAGE_J] + sum->values[DRAM_J]
                    : sum->has[PACKAGE_W] ? rate_j
                                          : NAN,
        .power_w = sum->has[PACKAGE_W] ? rate_j / time_s : NAN,
        .with_dram = sum->values[DRAM_W] > 0,
        .clock_mhz = totals.clocked_s > 0 ? sum->values[CLOCK] / totals.clocked_s : NAN,
        .gflops = sum->has[FLOPS] ? sum->values[FLOPS] / time_s / 1e3 : NAN,
        .memory_gb_s = sum->has[MEMORY] ? sum->values[MEMORY] / time_s / 1e3 : NAN,
        .package_count = sum->package_count,
    };
    for (size_t i = 0; i < sum->package_count; i++)
        out->package_w[i] = sum->package_w[i] / time_s;
    return 0;
}
