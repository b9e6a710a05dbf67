#include "support.h"

#include "base/clock.h"
#include "base/file.h"
#include "scheduler/slurm_text.h"

static void expect_condition(const char *states, enum node_condition expected)
{
    AUTO(drop_strlist) struct strlist each = {0};
    strlist_split(&each, states, " ");
    for (size_t i = 0; i < each.count; i++)
        if (slurm_node_condition(each.items[i]) != expected)
            fail_msg("'%s' is misread", each.items[i]);
}

TEST(node_states_are_read_with_their_suffixes)
{
    expect_condition("idle allocated mixed- allocated+ completing planned", NODE_READY);
    expect_condition("unknown", NODE_READY); /* for some seconds after slurmctld starts */
    expect_condition("unknown*", NODE_OUT);
    expect_condition("idle~ idle# idle% idle! powered_down", NODE_ASLEEP);
    expect_condition("maint reserved idle$", NODE_RESERVED);
    expect_condition(
        "idle* drained draining drained~ down* mixed@ reboot^ inval future novel idle+drain",
        NODE_OUT);
}

TEST(gpus_and_time_limits)
{
    assert_int_equal(slurm_gpu_count("(null)"), 0);
    assert_int_equal(slurm_gpu_count("gpu:a100:4(S:0,1),gpu:v100:2(S:0-1),nvme:3"), 6);
    assert_int_equal(slurm_gpu_count("gpumem:no_consume:40G,shard:8,gpu:a100"), 1);
    assert_int_equal(slurm_time_limit_ns("infinite"), 0);
    assert_int_equal(slurm_time_limit_ns("30:00"), 30 * NS_PER_MIN);
    assert_int_equal(slurm_time_limit_ns("2-01:00:00"), 49 * NS_PER_H);
}

static struct strlist real_lines(const char *name)
{
    struct error err;
    struct strlist lines = {0};
    AUTO(drop_memory) char *path = shared_data(name);
    AUTO(drop_text) struct text file = {0};
    assert_works(file_read(path, MIB, &file, &err));
    strlist_split(&lines, text_str(&file), "\n");
    return lines;
}

static unsigned long gpus_in(const char *name)
{
    AUTO(drop_strlist) struct strlist lines = real_lines(name);
    unsigned long total = 0;
    for (size_t i = 0; i < lines.count; i++) {
        char *gres;
        unsigned long nodes = strtoul(lines.items[i], &gres, 10);
        total += nodes * slurm_gpu_count(str_trim(gres));
    }
    return total;
}

TEST(real_clusters_give_their_known_totals)
{
    assert_int_equal(gpus_in("outputs/slurm/sinfo_gres_20.11.8.txt"), 48);
    assert_int_equal(gpus_in("outputs/slurm/sinfo_gres_21.08.5.txt"), 16);
    assert_int_equal(gpus_in("outputs/slurm/sinfo_gres_23.11.10.txt"), 232);
    assert_int_equal(gpus_in("outputs/slurm/sinfo_gres_25.05.txt"), 4232);
    AUTO(drop_strlist) struct strlist lines = real_lines("outputs/slurm/sinfo_states_vpenso.txt");
    size_t usable = 0;
    for (size_t i = 0; i < lines.count; i++)
        usable += slurm_node_condition(strchr(lines.items[i], ',') + 1) == NODE_READY;
    assert_int_equal(usable, 9);
}

TEST(a_node_in_several_partitions_is_one_node)
{
    struct error err;
    AUTO(drop_inventory) struct inventory inventory = {0};
    assert_works(slurm_read_inventory("n10|cpu*|up|1:00:00|down*|8|(null)|(null)|a|b\nsecond line\n"
                                      "n2|cpu*|up|1:00:00|idle|8|gpu:2|ib,big|none\n"
                                      "n2|off|down|infinite|idle|8|gpu:2|ib,big|none\n",
                                      &inventory, &err));
    assert_int_equal(inventory.node_count, 2);
    assert_string_equal(inventory.nodes[0].name, "n2");
    assert_int_equal(inventory.nodes[0].partitions.count, 2);
    assert_int_equal(inventory.nodes[0].features.count, 2);
    assert_string_equal(inventory_node(&inventory, "n10")->state, "down, not responding (a|b)");
    assert_true(inventory_partition(&inventory, "cpu")->is_default);
    assert_false(inventory_partition(&inventory, "off")->up);
}

TEST(job_states_and_submission_failures)
{
    static const enum queue_state expected[] = {QUEUE_PENDING,   QUEUE_BLOCKED, QUEUE_RUNNING,
                                                QUEUE_CANCELLED, QUEUE_FAILED,  QUEUE_TIMED_OUT,
                                                QUEUE_RUNNING};
    AUTO(drop_queue) struct queue queue = {0};
    slurm_read_queue(
        "1|PENDING|a|ReqNodeNotAvail, "
        "UnavailableNodes:n4\n2|PENDING|b|QOSMaxWallDurationPerJobLimit\n"
        "3|COMPLETING|c|None\n4|CANCELLED by "
        "1000|d\n5|NODE_FAIL|e|NodeDown\n6|TIMEOUT|f|TimeLimit\n7|NOVEL|g|None\nnoise\n",
        &queue);
    assert_int_equal(queue.count, COUNT_OF(expected));
    for (size_t i = 0; i < queue.count; i++)
        assert_int_equal(queue.entries[i].state, expected[i]);
    assert_int_equal(slurm_submit_failure("failed: Socket timed out on send/recv operation"),
                     SUBMIT_UNKNOWN);
    assert_int_equal(slurm_submit_failure("Unable to contact slurm controller (connect failure)"),
                     SUBMIT_LATER);
    assert_int_equal(
        slurm_submit_failure("AssocMaxSubmitJobLimit\nJob violates accounting/QOS policy"),
        SUBMIT_LATER);
    assert_int_equal(
        slurm_submit_failure("QOSMaxWallDurationPerJobLimit\nJob violates accounting/QOS policy"),
        SUBMIT_REFUSED);
}

RUN_TESTS(CASE(node_states_are_read_with_their_suffixes), CASE(gpus_and_time_limits),
          CASE(real_clusters_give_their_known_totals),
          CASE(a_node_in_several_partitions_is_one_node), CASE(job_states_and_submission_failures))
