/* Sizing the triad's arrays by the caches and by the memory that is left. */
#include "support.h"

#include "base/file.h"
#include "probe/headroom.h"
#include "probe/triad_size.h"

TEST(the_size_follows_caches_and_memory)
{
    static const struct {
        uint64_t asked_mib, cache_mib, headroom_mib; /* 0 for none */
        size_t threads;
        uint64_t size_mib; /* 0 for an error */
        const char *words; /* of the warning or error */
    } cases[] = {
        {0, 100, 0, 8, 1600, NULL},
        {0, 2, 0, 4, 512, NULL},
        {0, 0, 0, 2, 512, "caches is unknown"},
        {0, 0, 0, 64, 4096, "caches is unknown"},
        {0, 100, 1000, 8, 768, "memory is short"},
        {0, 100, 500, 8, 0, "at least 400 MiB"},
        {0, 100, 1, 8, 0, "only 0 MiB"},
        {400, 100, 1000, 8, 400, NULL},
        {399, 100, 1000, 8, 399, "not the bandwidth of memory"},
        {8, 0, 0, 2, 8, "assumed 32 MiB"},
        {900, 100, 1000, 8, 0, "only 768 MiB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct triad_limits limits = {
            cases[i].asked_mib * MIB, cases[i].cache_mib * MIB,
            cases[i].headroom_mib ? cases[i].headroom_mib * MIB : UINT64_MAX, cases[i].threads};
        struct error err;
        AUTO(drop_strlist) struct strlist warnings = {0};
        size_t count = 0;
        if (!cases[i].size_mib) {
            assert_fails(triad_size(&limits, &count, &warnings, &err), cases[i].words);
            continue;
        }
        assert_works(triad_size(&limits, &count, &warnings, &err));
        assert_int_equal(count * 32 * cases[i].threads, cases[i].size_mib * MIB);
        assert_int_equal(warnings.count, cases[i].words != NULL);
        if (cases[i].words)
            assert_contains(warnings.items[0], cases[i].words);
    }
}

TEST(the_tightest_version_2_ancestor_sets_the_headroom)
{
    AUTO(drop_scratch) char *root = scratch_new();
    AUTO(drop_host) struct host *host = scratch_host(root);
    assert_int_equal(headroom_bytes(host), UINT64_MAX);
    scratch_write(root, "proc/meminfo", "MemTotal:  9000 kB\nMemAvailable:    8000 kB\n");
    scratch_write(root, "proc/self/cgroup", "0::/job/step\n");
    scratch_write(root, "sys/fs/cgroup/job/step/memory.max", "max\n");
    assert_int_equal(headroom_bytes(host), 8000 * 1024);

    scratch_write(root, "sys/fs/cgroup/job/memory.max", "5000\n");
    scratch_write(root, "sys/fs/cgroup/job/memory.current", "3000\n");
    scratch_write(root, "sys/fs/cgroup/job/memory.stat", "inactive_file 700\nactive_file 300\n");
    assert_int_equal(headroom_bytes(host), 3000);
    scratch_write(root, "sys/fs/cgroup/job/memory.high", "1500\n");
    assert_int_equal(headroom_bytes(host), 0);
}

TEST(a_container_finds_its_version_1_limit_at_the_mount)
{
    AUTO(drop_scratch) char *root = scratch_new();
    AUTO(drop_host) struct host *host = scratch_host(root);
    scratch_write(root, "proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc\nodd\n");
    scratch_write(root, "sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1\n");
    scratch_write(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
    scratch_write(root, "sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n");
    assert_int_equal(headroom_bytes(host), 4000);
}

RUN_TESTS(CASE(the_size_follows_caches_and_memory),
          CASE(the_tightest_version_2_ancestor_sets_the_headroom),
          CASE(a_container_finds_its_version_1_limit_at_the_mount))
