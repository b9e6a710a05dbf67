/* Runs the change and outlier detectors for bench/detection, which judges what this prints.
 *
 *   windows alone|together    reads rows of WINDOW "time_ns value" pairs; prints each change
 *   fleet SEEDS SICK          simulates fleets; prints a line of counts for each
 *   speed HISTORIES RESULTS   prints the CPU seconds and the added peak memory in MB
 */
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "analysis/change.h"
#include "analysis/outlier.h"
#include "analysis/stats.h"
#include "base/hash.h"

enum { WINDOW = 60, MOST_WINDOWS = 4096, NODES = 1000, CAMPAIGNS = 52, LAST_ONSET = 48 };
#define DAY_NS INT64_C(86400000000000)
#define LEAST_PCT 1.0

struct fleet {
    struct history *histories;
    int64_t *times_ns;
    double *values;
};

static void drop_fleet(struct fleet *fleet)
{
    free(fleet->histories);
    free(fleet->times_ns);
    free(fleet->values);
}

static struct fleet empty_fleet(size_t count, size_t length)
{
    struct fleet fleet = {xcalloc(count, sizeof(struct history)),
                          xcalloc(count * length, sizeof(int64_t)),
                          xcalloc(count * length, sizeof(double))};
    for (size_t i = 0; i < count; i++)
        fleet.histories[i] =
            (struct history){fleet.times_ns + i * length, fleet.values + i * length, length};
    return fleet;
}

static double uniform(uint64_t *seed)
{
    return ((double)(random_next(seed) >> 11) + 0.5) / 0x1p53;
}

static double normal(uint64_t *seed)
{
    double radius = sqrt(-2 * log(uniform(seed)));
    return radius * cos(2 * M_PI * uniform(seed));
}

static struct fleet healthy_fleet(size_t count, size_t length, uint64_t *seed)
{
    struct fleet fleet = empty_fleet(count, length);
    for (size_t node = 0; node < count; node++) {
        double level = 100 + 1.52 * normal(seed);
        for (size_t i = 0; i < length; i++) {
            fleet.times_ns[node * length + i] = (int64_t)(((double)i + uniform(seed) / 24) *
                                                          (length > 1000 ? 60e9 : (double)DAY_NS));
            fleet.values[node * length + i] = level * (1 + normal(seed) / 100);
        }
    }
    return fleet;
}

static void print_changes(const struct history *histories, size_t count, size_t offset)
{
    AUTO(drop_changes) struct changes changes = changes_find(histories, count, LEAST_PCT, false);
    for (const struct change *c = changes.items; c < changes.items + changes.count; c++)
        printf("%ld %s %zu %g\n",
               c->history == CHANGE_WHOLE_GROUP ? -1 : (long)(c->history + offset),
               c->kind == CHANGE_STEP ? "step" : "drift", c->first,
               deviation_pct(c->after, c->before, false));
}

static void judge_windows(bool together)
{
    AUTO(drop_fleet) struct fleet fleet = empty_fleet(MOST_WINDOWS, WINDOW);
    size_t results = 0;
    char line[80];
    for (; results < (size_t)MOST_WINDOWS * WINDOW && fgets(line, sizeof line, stdin); results++) {
        char *rest = NULL;
        fleet.times_ns[results] = strtoll(line, &rest, 10);
        fleet.values[results] = strtod(rest, NULL);
    }
    if (together)
        print_changes(fleet.histories, results / WINDOW, 0);
    for (size_t i = 0; !together && i < results / WINDOW; i++)
        print_changes(&fleet.histories[i], 1, i);
}

/* Prints the false findings, the sick nodes found, and the false outliers of the last campaign
 * alone, before and after one more run of each. The sick nodes are the first ones. */
static void judge_fleet(uint64_t seed, size_t sick)
{
    AUTO(drop_fleet) struct fleet fleet = healthy_fleet(NODES, CAMPAIGNS, &seed);
    for (size_t node = 0; node < sick; node++) {
        size_t onset = node == 0   ? 0
                       : node == 1 ? LAST_ONSET
                                   : random_next(&seed) % (LAST_ONSET + 1);
        for (size_t i = onset; i < CAMPAIGNS; i++)
            fleet.values[node * CAMPAIGNS + i] *= 0.9;
    }
    AUTO(drop_changes) struct changes changes =
        changes_find(fleet.histories, NODES, LEAST_PCT, false);
    double values[NODES];
    enum standing standings[3][NODES];
    for (size_t run = 0; run < 2; run++) {
        for (size_t node = 0; node < NODES; node++)
            values[node] = fleet.histories[node].values[CAMPAIGNS - 2 + run];
        outliers_find(values, NODES, false, standings[run]);
    }
    for (size_t node = 0; node < NODES; node++) {
        size_t start = changes.level_starts[node];
        values[node] = stats_median(fleet.values + node * CAMPAIGNS + start, CAMPAIGNS - start);
    }
    outliers_find(values, NODES, false, standings[2]);
    size_t wrong = 0;
    for (const struct change *c = changes.items; c < changes.items + changes.count; c++) {
        if (c->history < sick && c->after < c->before)
            standings[2][c->history] = STANDING_OUTLIER;
        else
            wrong++;
    }
    size_t found = 0;
    size_t single = 0;
    size_t confirmed = 0;
    for (size_t node = 0; node < NODES; node++) {
        *(node < sick ? &found : &wrong) += standings[2][node] == STANDING_OUTLIER;
        bool alarm = node >= sick && standings[0][node] == STANDING_OUTLIER;
        single += alarm;
        confirmed += alarm && standings[1][node] == STANDING_OUTLIER;
    }
    printf("%zu %zu %zu %zu\n", wrong, found, single, confirmed);
}

static double peak_mb(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1000;
}

/* The whole group steps, and every hundredth history steps again, so no stage is skipped. */
static void time_search(size_t count, size_t length)
{
    uint64_t seed = 1;
    AUTO(drop_fleet) struct fleet fleet = healthy_fleet(count, length, &seed);
    for (size_t node = 0; node < count; node++)
        for (size_t i = length / 2; i < length; i++)
            fleet.values[node * length + i] *= node % 100 == 0 && i > 3 * length / 4 ? 0.85 : 0.97;
    double before_mb = peak_mb();
    clock_t start = clock();
    AUTO(drop_changes) struct changes changes =
        changes_find(fleet.histories, count, LEAST_PCT, false);
    printf("%g %g %zu\n", (double)(clock() - start) / CLOCKS_PER_SEC, peak_mb() - before_mb,
           changes.count);
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "windows") == 0) {
        judge_windows(strcmp(argv[2], "together") == 0);
    } else if (argc == 4 && strcmp(argv[1], "fleet") == 0) {
        for (uint64_t seed = strtoul(argv[2], NULL, 10); seed > 0; seed--)
            judge_fleet(seed, strtoul(argv[3], NULL, 10));
    } else if (argc == 4 && strcmp(argv[1], "speed") == 0) {
        time_search(strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));
    } else {
        fputs("this is run by bench/detection\n", stderr);
        return 2;
    }
    return 0;
}
