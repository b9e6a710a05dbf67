/* Checks simulated fleets with the real planning and judging code. For bench/confirm.
 * Prints a line for each seed: the false and true findings without --confirm, then with it. */
#include "../tests/unit/simulated_check.h"

enum { NODES = 1000 };
#define BETWEEN_PCT 1.52
#define WITHIN_PCT 1.0
#define SLOW_PCT 10.0

struct fleet {
    size_t slow_count; /* the first nodes are the slow ones */
    double own_pct[NODES];
    uint64_t random;
};

static double score(void *context, size_t node, size_t partner, int round)
{
    struct fleet *fleet = context;
    (void)partner;
    (void)round;
    return (100 + fleet->own_pct[node - 1] + WITHIN_PCT * simulated_normal(&fleet->random)) *
           (node <= fleet->slow_count ? 1 - SLOW_PCT / 100 : 1);
}

static int print_findings(uint64_t seed, size_t slow_count, bool confirm, struct error *err)
{
    struct fleet fleet = {.slow_count = slow_count, .random = seed};
    for (size_t i = 0; i < NODES; i++)
        fleet.own_pct[i] = BETWEEN_PCT * simulated_normal(&fleet.random);
    AUTO(drop_memory) char *plan =
        xformat("{'confirm': %s, 'benchmarks': [{'name': 'b', 'command': 'x'}]}",
                confirm ? "true" : "false");
    AUTO(drop_simulated_check) struct simulated_check check = {0};
    if (simulated_check_run(plan, NODES, 0, score, &fleet, &check, err) < 0)
        return -1;
    const struct findings *findings = &check.verdict.findings;
    size_t true_count = 0;
    for (size_t i = 0; i < findings->count; i++)
        true_count += strtoul(findings->items[i].target + 1, NULL, 10) <= slow_count;
    printf("%zu %zu%c", findings->count - true_count, true_count, confirm ? '\n' : ' ');
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: confirm_fleet SEEDS SLOW_NODES\n", stderr);
        return 2;
    }
    size_t slow_count = strtoul(argv[2], NULL, 10);
    for (uint64_t seed = 0; seed < strtoul(argv[1], NULL, 10); seed++) {
        struct error err;
        if (print_findings(seed, slow_count, false, &err) < 0 ||
            print_findings(seed, slow_count, true, &err) < 0) {
            fprintf(stderr, "error: %s\n", err.message);
            return 3;
        }
    }
    return 0;
}
