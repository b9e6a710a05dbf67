#include "support.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "campaign/regroup.h"
#include "job/relay.h"
#include "simulated_check.h"

#define PLAN(keys, own) "{" keys "'benchmarks': [{'name': 'b', 'command': 'x', " own "}]}"

static double slow_from_n9(void *context, size_t first, size_t second, int round)
{
    (void)context;
    (void)second;
    (void)round;
    return first == 9 ? 60 : 100;
}

static void run(const char *plan, size_t nodes, size_t step, struct simulated_check *check)
{
    struct error err;
    assert_works(simulated_check_run(plan, nodes, step, slow_from_n9, NULL, check, &err));
}

TEST(a_slow_group_is_confirmed_as_a_whole)
{
    AUTO(drop_simulated_check) struct simulated_check check = {0};
    run(PLAN("'confirm': true, ", "'per': 'group', 'size': 4"), 32, 0, &check);
    assert_int_equal(check.runs.count, 8 + 1);
    assert_int_equal(check.verdict.findings.count, 1);
    assert_string_equal(check.verdict.findings.items->target, "n9+n10+n11+n12");
    assert_true(check.verdict.findings.items->confirmed);
}

TEST(power_is_evidence_only_if_the_odd_node_was_metered_like_its_kin)
{
    AUTO(drop_simulated_check) struct simulated_check check = {0};
    run(PLAN("", "'per': 'node'"), 9, 0, &check);
    AUTO(drop_memory) struct run *copies = xcalloc(check.runs.count, sizeof *copies);
    for (int alike = 0; alike < 2; alike++) {
        for (size_t i = 0; i < check.runs.count; i++) {
            bool odd = str_equal(check.runs.items[i].target, "n9");
            copies[i] = check.runs.items[i];
            copies[i].hardware_class = odd ? "2 x CPU, 8 cores" : "2 x CPU, 16 cores";
            copies[i].scopes = odd && !alike ? "gpu" : "gpu+package";
            copies[i].telemetry.power_w = odd ? 200 : 300;
        }
        struct runs runs = {.items = copies, .count = check.runs.count};
        AUTO(drop_verdict) struct verdict verdict = verdict_make(&runs, &check.plan);
        assert_int_equal(verdict.findings.count, 1);
        assert_int_equal(verdict.findings.items->reference_telemetry.power_w == 300, alike);
    }
}

TEST(each_node_is_in_one_group_or_named_and_is_not_left_over_twice_running)
{
    for (size_t count = 2; count < 14; count++) {
        AUTO(drop_strlist) struct strlist before = {0};
        for (size_t step = 0; step < 5; step++) {
            AUTO(drop_simulated_check) struct simulated_check check = {0};
            AUTO(drop_strlist) struct strlist seen = {0};
            struct strlist left = {0};
            run(PLAN("", "'per': 'group', 'size': 4"), count, step, &check);
            for (size_t i = 0; i < check.campaign.placement.count; i++) {
                const struct placed_job *placed = &check.campaign.placement.jobs[i];
                assert_int_equal(placed->job.nodes.count, placed->skipped ? 1 : 4);
                strlist_add_all(&seen, &placed->job.nodes);
                if (placed->skipped)
                    strlist_add_all(&left, &placed->job.nodes);
            }
            for (size_t i = 0; count > 4 && i < left.count; i++)
                assert_false(strlist_has(&before, left.items[i]));
            assert_int_equal(left.count, count % 4);
            assert_int_equal(seen.count, count);
            strlist_sort_unique(&seen);
            assert_int_equal(seen.count, count);
            drop_strlist(&before);
            before = left;
        }
    }
}

TEST(a_retry_keeps_a_failed_group_and_makes_one_for_those_left_over)
{
    AUTO(drop_simulated_check) struct simulated_check check = {0};
    run(PLAN("", "'per': 'group', 'size': 4"), 10, 0, &check);
    for (size_t i = 0; i < check.runs.count; i++)
        if (!str_equal(check.runs.items[i].target, "n5+n6+n7+n8"))
            check.runs.items[i].status = RUN_FAILED;
    AUTO(drop_placement) struct placement again = {0};
    AUTO(drop_placer) struct placer placer = placer_begin(&check.campaign.context, 1, &again);
    regroup_place(&placer, check.plan.entries, &check.campaign.roster, &check.runs);
    assert_int_equal(again.count, 2);
    for (size_t i = 0; i < again.count; i++) {
        AUTO(drop_memory) char *nodes = strlist_join(&again.jobs[i].job.nodes, " ");
        assert_string_equal(nodes, i ? "n5 n6 n9 n10" : "n1 n2 n3 n4");
    }
}

TEST(a_thousand_nodes_fit_a_folder_name)
{
    AUTO(drop_simulated_check) struct simulated_check check = {0};
    run(PLAN("", "'per': 'group', 'size': 1000"), 2000, 0, &check);
    check.campaign.context.campaign = check.campaign.context.runs_folder = "c";
    AUTO(drop_strlist) struct strlist names = {0};
    for (size_t i = 0; i < check.campaign.placement.count; i++) {
        const struct job *job = &check.campaign.placement.jobs[i].job;
        AUTO(drop_attempt) struct attempt attempt =
            attempt_new(job, (struct job_run){.benchmark = job->benchmarks[0], .repeat = 1}, 1);
        assert_true(strlen(attempt.folder) < 255);
        AUTO(drop_memory) char *brief = target_brief(attempt.target);
        assert_string_equal(brief, i ? "(n[1001-2000])" : "(n[1-1000])");
        strlist_add_new(&names, attempt.folder);
    }
    assert_int_equal(names.count, 2);
}

TEST(messages_of_nodes_are_whole_though_their_pieces_are_mixed)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    scratch_write(folder, "stream",
                  "a prolog's line\nrackdyno-relay n1 +{\"a\":\nrackdyno-relay n2 .{\"a\":2}\n"
                  "rackdyno-relay n3 +{\"a\"\nrackdyno-relay n4 .{\nrackdyno-relay \n"
                  "rackdyno-relay n1 .1}\n");
    AUTO(drop_memory) char *path = path_join(folder, "stream");
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO(drop_json) json_t *messages = relay_gather(fd, 4, INT64_MAX);
    AUTO(drop_memory) char *text = json_canonical(messages);
    assert_string_equal(text, "{\"n1\":{\"a\":1},\"n2\":{\"a\":2}}");
}

RUN_TESTS(CASE(a_slow_group_is_confirmed_as_a_whole),
          CASE(power_is_evidence_only_if_the_odd_node_was_metered_like_its_kin),
          CASE(each_node_is_in_one_group_or_named_and_is_not_left_over_twice_running),
          CASE(a_retry_keeps_a_failed_group_and_makes_one_for_those_left_over),
          CASE(a_thousand_nodes_fit_a_folder_name),
          CASE(messages_of_nodes_are_whole_though_their_pieces_are_mixed))
