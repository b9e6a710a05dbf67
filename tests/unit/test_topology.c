#include "support.h"

#include "device/numa.h"
#include "device/topology.h"

static struct cpus parsed(const char *text)
{
    struct error err;
    struct cpus cpus = {0};
    assert_works(cpus_parse(text, &cpus, &err));
    return cpus;
}

static void write_cpu(const char *root, unsigned cpu, const char *name, const char *contents)
{
    AUTO(drop_memory) char *path = xformat("sys/devices/system/cpu/cpu%u/%s", cpu, name);
    scratch_write(root, path, contents);
}

/* Two sockets of two cores. CPUs 2n and 2n+1 are siblings. */
static void write_machine(const char *root)
{
    static const char *const cores[] = {"0-1\n", "2-3\n", "4-5\n", "6-7\n"};
    for (unsigned cpu = 0; cpu < 8; cpu++) {
        write_cpu(root, cpu, "topology/thread_siblings_list", cores[cpu / 2]);
        write_cpu(root, cpu, "topology/physical_package_id", cpu < 4 ? "0\n" : "1\n");
        write_cpu(root, cpu, "cache/index0/level", "1\n");
        write_cpu(root, cpu, "cache/index0/size", "48K\n");
        write_cpu(root, cpu, "cache/index2/level", "2\n");
        write_cpu(root, cpu, "cache/index2/size", "1024K\n");
        write_cpu(root, cpu, "cache/index2/shared_cpu_list", cores[cpu / 2]);
        write_cpu(root, cpu, "cache/index3/level", "3\n");
        write_cpu(root, cpu, "cache/index3/size", "32768K\n");
        write_cpu(root, cpu, "cache/index3/shared_cpu_list", cpu < 4 ? "0-3\n" : "4-7\n");
    }
}

TEST(lists_survive_a_round_trip)
{
    static const char *const lists[] = {"", "0", "0-1", "0-3,8", "1,3,5-6", "1020-1030,8191"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        AUTO(drop_cpus) struct cpus cpus = parsed(lists[i]);
        AUTO(drop_memory) char *text = cpus_format(&cpus);
        assert_string_equal(text, lists[i]);
    }
}

TEST(bad_lists_are_refused)
{
    static const char *const lists[] = {"a", "3-1", "1,", ",1", "1-", "-1", "1 2", "0-99999999999"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct error err;
        AUTO(drop_cpus) struct cpus cpus = {0};
        assert_fails(cpus_parse(lists[i], &cpus, &err), "not a list of CPUs");
    }
}

TEST(threads_take_cores_before_siblings_and_sockets_in_turn)
{
    static const struct {
        const char *allowed;
        size_t cores;
        unsigned order[8];
    } cases[] = {
        {"0-7", 4, {0, 4, 2, 6, 1, 5, 3, 7}},
        {"1-3,7", 3, {1, 7, 2, 3}},
        {"2000-2002", 3, {2000, 2001, 2002}}, /* which sysfs does not describe */
    };
    AUTO(drop_scratch) char *root = scratch_new();
    AUTO(drop_host) struct host *host = scratch_host(root);
    write_machine(root);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_cpus) struct cpus allowed = parsed(cases[i].allowed);
        AUTO(drop_cpus) struct cpus order = {0};
        assert_int_equal(topology_spread(host, &allowed, &order), cases[i].cores);
        assert_int_equal(order.count, allowed.count);
        assert_memory_equal(order.ids, cases[i].order, order.count * sizeof *order.ids);
    }
}

TEST(a_shared_cache_counts_once)
{
    static const struct {
        const char *cpus;
        uint64_t mib;
    } cases[] = {{"0-7", 68}, {"0-1", 33}, {"1,3", 34}, {"3-4", 66}, {"9", 0}};
    AUTO(drop_scratch) char *root = scratch_new();
    AUTO(drop_host) struct host *host = scratch_host(root);
    write_machine(root);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_cpus) struct cpus cpus = parsed(cases[i].cpus);
        assert_int_equal(topology_cache_bytes(host, &cpus), cases[i].mib << 20);
    }
}

TEST(numa_binding_stays_inside_the_allowed_cpus)
{
    struct error err;
    AUTO(drop_scratch) char *root = scratch_new();
    AUTO(drop_host) struct host *host = scratch_host(root);
    AUTO(drop_cpus) struct cpus before = {0};
    assert_works(cpus_allowed(&before, &err));
    unsigned last = before.ids[before.count - 1];
    AUTO(drop_memory) char *list = xformat("%u,60000\n", last);
    scratch_write(root, "sys/devices/system/node/node0/cpulist", "60001-60003\n");
    scratch_write(root, "sys/devices/system/node/node1/cpulist", list);

    assert_fails(numa_bind(host, -1, &err), "unknown");
    assert_fails(numa_bind(host, 0, &err), "none of the allowed CPUs");
    assert_int_equal(err.kind, ERR_UNAVAILABLE);
    AUTO(drop_cpus) struct cpus unchanged = {0};
    assert_works(cpus_allowed(&unchanged, &err));
    assert_int_equal(unchanged.count, before.count);

    AUTO(drop_cpus) struct cpus after = {0};
    assert_works(numa_bind(host, 1, &err));
    assert_works(cpus_allowed(&after, &err));
    assert_int_equal(after.count, 1);
    assert_int_equal(after.ids[0], last);
    assert_works(cpus_bind(&before, &err));
}

RUN_TESTS(CASE(lists_survive_a_round_trip), CASE(bad_lists_are_refused),
          CASE(threads_take_cores_before_siblings_and_sockets_in_turn),
          CASE(a_shared_cache_counts_once), CASE(numa_binding_stays_inside_the_allowed_cpus))
