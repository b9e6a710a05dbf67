#include "cli/wall_view.h"

#include "analysis/stats.h"
#include "output/table.h"

enum { POWER, ENERGY, REST, REST_PCT, COVERAGE, FIGURES };

/* The runs from `first` to `end` are those of one benchmark. */
static void add_benchmark(struct table *table, const struct runs *runs,
                          const struct wall_powers *walls, size_t first, size_t end)
{
    size_t room = end - first, counts[FIGURES] = {0}, good = 0;
    AUTO(drop_memory) double *values = xcalloc(FIGURES * room, sizeof *values);
    bool shared = false;
    for (size_t i = first; i < end; i++) {
        const struct wall_power *wall = &walls->items[i];
        const double figures[FIGURES] = {wall->node_power_w, wall->energy_j / 1e3,
                                         wall->rest_power_w, wall_rest_pct(wall),
                                         100 * wall->coverage};
        if (runs->items[i].superseded || runs->items[i].status != RUN_OK)
            continue;
        good++;
        shared |= wall->side_by_side > 1;
        for (size_t j = 0; j < FIGURES; j++)
            if (!isnan(figures[j]))
                values[j * room + counts[j]++] = figures[j];
    }
    if (!counts[POWER])
        return;
    AUTO(drop_memory) char *share = xformat("%zu of %zu", counts[POWER], good);
    bool several = !str_equal(runs->items[first].per, per_names[PER_NODE]) &&
                   !str_equal(runs->items[first].per, per_names[PER_GPU]);
    table_text(table, runs->items[first].benchmark);
    table_text(table, share);
    for (size_t j = 0; j < FIGURES; j++) {
        double median = counts[j] ? stats_median(values + j * room, counts[j]) : NAN;
        table_number(table, j == REST_PCT || j == COVERAGE ? round(median) : median);
    }
    table_text(table, shared    ? "the node, with its GPUs' runs side by side"
                      : several ? "all of a run's nodes"
                                : "the node");
}

void wall_print_summary(const struct runs *runs, const struct wall_powers *walls)
{
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "benchmark|runs|wall W|wall kJ|rest W|rest %|coverage %|of");
    for (size_t first = 0, end = 0; first < runs->count; first = end) {
        while (end < runs->count &&
               str_equal(runs->items[end].benchmark, runs->items[first].benchmark))
            end++;
        add_benchmark(&table, runs, walls, first, end);
    }
    if (!table.cell_count)
        return;
    printf("\nWall power (medians; the rest is what is neither CPU nor GPU)\n");
    table_print_text(&table, "    ", stdout);
}
