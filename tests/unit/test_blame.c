#include "support.h"

#include "base/hash.h"
#include "campaign/rotation.h"
#include "simulated_check.h"

#define PAIRS(keys) "{" keys "'benchmarks': [{'name': 'b', 'command': 'x', 'per': 'pair'}]}"
#define LIMITED_PAIRS                                                                              \
    "{'benchmarks': [{'name': 'b', 'command': 'x', 'per': 'pair', 'expect': {'min': 90}}]}"
#define NODES(keys) "{" keys "'benchmarks': [{'name': 'b', 'command': 'x'}]}"

enum { FLEET = 64 };

struct faults {
    size_t nodes[FLEET]; /* ends with 0 */
    size_t link[2];
    double score;          /* of a run that meets a fault; a sound one gets 100 */
    int last_round;        /* after which the faults are gone; 0 for never */
    size_t lost_node;      /* whose re-tests do not start */
    double noise_pct;      /* from run to run */
    double own_pct[FLEET]; /* each node's lasting offset */
    uint64_t random;
};

static double score_with(void *context, size_t first, size_t second, int round)
{
    struct faults *faults = context;
    bool bad = first == faults->link[0] && second == faults->link[1];
    for (const size_t *node = faults->nodes; *node; node++)
        bad |= *node == first || *node == second;
    if (round > 1 && faults->lost_node &&
        (first == faults->lost_node || second == faults->lost_node))
        return -1;
    double offset_pct = fmin(faults->own_pct[first - 1], second ? faults->own_pct[second - 1] : 0) +
                        faults->noise_pct * simulated_normal(&faults->random);
    return (bad && (!faults->last_round || round <= faults->last_round) ? faults->score : 100) *
           (1 + offset_pct / 100);
}

/* The findings' targets in order, with "!" after those that are confirmed. */
static char *list_findings(const struct findings *findings)
{
    AUTO(drop_strlist) struct strlist words = {0};
    for (size_t i = 0; i < findings->count; i++)
        strlist_adopt(&words, xformat("%s%s", findings->items[i].target,
                                      findings->items[i].confirmed ? "!" : ""));
    strlist_sort_unique(&words);
    assert_int_equal(words.count, findings->count);
    return strlist_join(&words, " ");
}

static void expect(const char *plan, size_t node_count, struct faults faults, const char *expected,
                   int rounds, const char *note)
{
    struct error err;
    AUTO(drop_simulated_check) struct simulated_check check = {0};
    assert_works(simulated_check_run(plan, node_count, 0, score_with, &faults, &check, &err));
    AUTO(drop_memory) char *found = list_findings(&check.verdict.findings);
    assert_string_equal(found, expected);
    assert_int_equal(check.rounds, rounds);
    strlist_add_all(&check.notes, &check.verdict.notes);
    AUTO(drop_memory) char *notes = strlist_join(&check.notes, "\n");
    if (note)
        assert_contains(notes, note);
    else
        assert_string_equal(notes, "");
}

TEST(every_pair_meets_once_and_every_node_is_odd_once)
{
    for (size_t count = 2; count <= 13; count++) {
        size_t met[13][13] = {0};
        for (size_t step = 0; step < rotation_length(count); step++) {
            unsigned present = 0;
            for (size_t place = 0; place < rotation_width(count); place++) {
                struct meeting meeting = rotation_meeting(count, step, place);
                met[meeting.first][meeting.second]++;
                met[meeting.second][meeting.first] += meeting.first != meeting.second;
                present |= 1U << meeting.first | 1U << meeting.second;
                if (step == 0)
                    assert_true(meeting.first == 2 * place && meeting.second / 2 == place);
            }
            assert_int_equal(present, (1U << count) - 1);
        }
        for (size_t i = 0; i < count * count; i++)
            assert_int_equal(met[i / count][i % count], i / count != i % count || count % 2);
    }
}

/* Odd seeds put two of the bad nodes in one pair. */
static struct faults draw_faults(uint64_t seed, size_t step)
{
    struct faults faults = {.score = seed % 3 ? 80 : NAN, .noise_pct = 1, .random = seed};
    struct meeting pairs[4];
    size_t place = random_next(&faults.random);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        place = place % (FLEET / 2) + 1 + random_next(&faults.random) % 7;
        pairs[i] = rotation_meeting(FLEET, step, place % (FLEET / 2));
    }
    faults.nodes[0] = 1 + pairs[0].first;
    faults.nodes[1] = 1 + pairs[seed % 2 ? 0 : 1].second;
    faults.nodes[2] = 1 + pairs[2].first;
    faults.link[0] = 1 + (pairs[3].first < pairs[3].second ? pairs[3].first : pairs[3].second);
    faults.link[1] = 2 + pairs[3].first + pairs[3].second - faults.link[0];
    for (size_t i = 0; i < FLEET; i++)
        faults.own_pct[i] = 1.52 * simulated_normal(&faults.random);
    return faults;
}

TEST(three_bad_nodes_and_a_link_among_64_are_named_in_two_further_rounds)
{
    enum { SEEDS = 200 };
    size_t exact = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct error err;
        struct faults faults = draw_faults(seed, seed);
        AUTO(drop_simulated_check) struct simulated_check check = {0};
        assert_works(
            simulated_check_run(PAIRS(""), FLEET, seed, score_with, &faults, &check, &err));
        assert_int_equal(check.rounds, 3);
        AUTO(drop_memory) char *found = list_findings(&check.verdict.findings);
        AUTO(drop_strlist) struct strlist words = {0};
        strlist_split(&words, found, " ");
        for (size_t i = 0; i < 4; i++) {
            AUTO(drop_memory) char *word =
                i < 3 ? xformat("n%zu!", faults.nodes[i])
                      : xformat("n%zu+n%zu!", faults.link[0], faults.link[1]);
            assert_true(strlist_has(&words, word));
        }
        exact += words.count == 4;
    }
    print_message("nothing else was found in %zu of %d seeds\n", exact, SEEDS);
    assert_in_range(exact, SEEDS * 95 / 100, SEEDS);
}

TEST(retests_leave_the_distribution_alone_and_give_the_evidence)
{
    struct error err;
    struct faults faults = {.nodes = {3}, .score = 60};
    AUTO(drop_simulated_check) struct simulated_check check = {0};
    assert_works(simulated_check_run(PAIRS(""), 8, 0, score_with, &faults, &check, &err));
    assert_int_equal(check.runs.count, 6);
    assert_int_equal(check.verdict.groups.count, 1);
    assert_int_equal(check.verdict.groups.items->run_count, 4);
    assert_near(check.verdict.groups.items->p5, 66, 1e-9);
    const struct finding *finding = check.verdict.findings.items;
    AUTO(drop_memory) char *evidence = strlist_join(&finding->evidence, "\n");
    assert_contains(evidence, "n3+n4 in round 1: score 60");
    assert_contains(evidence, "n1+n3 in round 2: score 60");
    assert_string_equal(finding->run, "b/n1+n3/2");
    assert_int_equal(finding->reference_runs.count, 3);
    assert_near(finding->deviation_pct, -40, 1e-9);
}

TEST(each_kind_of_trouble_in_a_pair_is_settled)
{
    expect(PAIRS(""), 8, (struct faults){0}, "", 1, NULL);
    expect(PAIRS(""), 6, (struct faults){.nodes = {4}, .score = 70}, "n4!", 2, NULL);
    expect(PAIRS(""), 7, (struct faults){.nodes = {7}, .score = 70}, "n7!", 2, NULL);
    expect(PAIRS(""), 11, (struct faults){.nodes = {10}, .score = 70}, "n10!", 2, NULL);
    expect(PAIRS(""), 8, (struct faults){.nodes = {3, 4}, .score = 70}, "n3! n4!", 3, NULL);
    expect(PAIRS(""), 8, (struct faults){.link = {5, 6}, .score = 70}, "n5+n6!", 3, NULL);
    expect(PAIRS(""), 4, (struct faults){.nodes = {1}, .score = NAN}, "n1!", 2, NULL);
    expect(LIMITED_PAIRS, 4, (struct faults){.nodes = {1}, .score = 70}, "n1!", 2, NULL);
    expect(PAIRS(""), 8, (struct faults){.nodes = {3}, .score = 70, .last_round = 1}, "", 3,
           "fine when tested again");
}

TEST(a_pair_keeps_its_finding_where_nothing_can_be_shown)
{
    struct faults slow = {.nodes = {3}, .score = 70};
    expect(PAIRS("'retest': false,"), 8, slow, "n3+n4", 1, NULL);
    slow.lost_node = 3;
    expect(PAIRS(""), 8, slow, "n3+n4", 3, NULL);
    slow.lost_node = 4;
    expect(PAIRS(""), 8, slow, "n3! n3+n4", 3, NULL);
    expect(PAIRS(""), 2, (struct faults){.nodes = {1}, .score = NAN}, "n1+n2", 1,
           "no healthy partner");
    expect(PAIRS(""), 12, (struct faults){.nodes = {1, 3, 5, 7, 9}, .score = NAN},
           "n1+n2 n3+n4 n5+n6 n7+n8 n9+n10", 1, "bad on most targets");
}

TEST(all_pairs_give_blame_without_retests)
{
    struct error err;
    struct faults faults = {.nodes = {3, 4, 17}, .link = {8, 20}, .score = 80, .noise_pct = 1};
    expect(PAIRS("'all_pairs': true,"), 32, faults, "n3! n4! n8+n20 n17!", 1, NULL);
    expect(PAIRS("'all_pairs': true, 'confirm': true,"), 32, faults, "n3! n4! n8+n20! n17!", 2,
           NULL);
    AUTO(drop_simulated_check) struct simulated_check check = {0};
    assert_fails(
        simulated_check_run(PAIRS("'all_pairs': true,"), 33, 0, score_with, &faults, &check, &err),
        "33 nodes are 528 jobs");
    assert_contains(err.hint, "--max-pairs 528");
}

TEST(a_single_node_is_run_again_only_on_request)
{
    struct faults slow = {.nodes = {2}, .score = 70};
    expect(NODES(""), 3, slow, "n2", 1, NULL);
    expect(NODES("'confirm': true,"), 3, slow, "n2!", 2, NULL);
    slow.lost_node = 2;
    expect(NODES("'confirm': true,"), 3, slow, "n2", 2, NULL);
    expect(NODES("'confirm': true,"), 3,
           (struct faults){.nodes = {2}, .score = 70, .last_round = 1}, "", 2,
           "at first: score is 30.0 % worse");
    expect(NODES("'confirm': true,"), 1, (struct faults){.nodes = {1}, .score = NAN}, "n1!", 2,
           NULL);
    expect(NODES("'confirm': true,"), 2, (struct faults){.nodes = {1, 2}, .score = NAN}, "n1 n2", 1,
           "bad on most targets");
}

RUN_TESTS(CASE(every_pair_meets_once_and_every_node_is_odd_once),
          CASE(three_bad_nodes_and_a_link_among_64_are_named_in_two_further_rounds),
          CASE(retests_leave_the_distribution_alone_and_give_the_evidence),
          CASE(each_kind_of_trouble_in_a_pair_is_settled),
          CASE(a_pair_keeps_its_finding_where_nothing_can_be_shown),
          CASE(all_pairs_give_blame_without_retests),
          CASE(a_single_node_is_run_again_only_on_request))
