/* The disk probe's histogram, data, queue and choice of storage. */
#include "support.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "probe/disk_file.h"
#include "probe/disk_load.h"

enum { BLOCK_BYTES = 2 * DISK_PAGE_BYTES, BLOCKS = 16, FILE_BYTES = BLOCKS * BLOCK_BYTES };

TEST(quantiles_are_close_at_every_scale)
{
    for (int64_t step_ns = 1; step_ns < INT64_MAX / 7000; step_ns *= 7) {
        AUTO(drop_memory) struct histogram *histogram = xcalloc(1, sizeof *histogram);
        assert_true(isnan(histogram_quantile_us(histogram, 0.5)));
        for (int64_t i = 1000; i > 0; i--)
            histogram_add(histogram, i * step_ns);
        assert_int_equal(histogram->longest_ns, 1000 * step_ns);
        static const double fractions[] = {0.001, 0.5, 0.99, 1};
        for (size_t i = 0; i < COUNT_OF(fractions); i++) {
            double expected_us = fractions[i] * (double)step_ns;
            assert_near(histogram_quantile_us(histogram, fractions[i]) / expected_us, 1, 0.004);
        }
        histogram_add(histogram, INT64_MAX);
        assert_near(histogram_quantile_us(histogram, 1) / 9.223e15, 1, 0.005);
    }
}

TEST(data_from_another_place_or_time_or_with_one_wrong_bit_is_noticed)
{
    struct disk_data data;
    uint64_t block[BLOCK_BYTES / sizeof(uint64_t)];
    struct disk_extent extent = {BLOCK_BYTES, BLOCK_BYTES, 5};
    disk_data_init(&data, 1);
    disk_data_fill(&data, extent, block);
    assert_true(disk_data_matches(&data, extent, block));
    assert_false(disk_data_matches(&data, (struct disk_extent){0, BLOCK_BYTES, 5}, block));
    assert_false(
        disk_data_matches(&data, (struct disk_extent){BLOCK_BYTES, BLOCK_BYTES, 4}, block));
    for (size_t i = 0; i < COUNT_OF(block); i++) {
        block[i] ^= UINT64_C(1) << i % 64;
        assert_false(disk_data_matches(&data, extent, block));
        block[i] ^= UINT64_C(1) << i % 64;
    }
}

TEST(only_local_disks_pass)
{
    static const struct {
        uint32_t magic;
        const char *device, *words;
    } cases[] = {
        {0xef53, "nvme0n1p2", NULL},      {0x58465342, NULL, NULL},
        {0xef53, "zram0", "memory"},      {0x58465342, "rbd3", "network"},
        {0x01021994, NULL, "memory"},     {0x6969, NULL, "network"},
        {0x0bd00bd0, NULL, "network"},    {0x47504653, NULL, "network"},
        {0x19830326, NULL, "network"},    {0x00c36400, NULL, "network"},
        {0xff534d42, NULL, "network"},    {0x65735546, NULL, "network"},
        {0x12345678, "sda", "not known"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *objection = disk_storage_objection(cases[i].magic, cases[i].device);
        if (cases[i].words)
            assert_contains(objection, cases[i].words);
        else
            assert_null(objection);
    }
}

static void drop_load(struct disk_load *load)
{
    drop_fd(&load->fd);
}

static struct disk_load laid_out(const char *folder, unsigned read_pct)
{
    struct error err;
    AUTO(drop_memory) char *path = path_join(folder, "file");
    struct disk_load load = {.fd = open(path, O_CREAT | O_RDWR, 0600),
                             .block_bytes = BLOCK_BYTES,
                             .block_count = BLOCKS,
                             .depth = BLOCKS / 2,
                             .read_pct = read_pct,
                             .write_limit_bytes = UINT64_MAX};
    disk_data_init(&load.data, 2);
    assert_works(disk_load_lay_out(&load, &err));
    return load;
}

TEST(reads_and_writes_mix_as_asked_until_the_limit)
{
    struct error err;
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_load) struct disk_load load = laid_out(folder, 20);
    AUTO(drop_memory) struct disk_tally *tally = xcalloc(1, sizeof *tally);
    load.write_limit_bytes = 4001 * BLOCK_BYTES - 1;
    assert_works(disk_load_run(&load, NS_PER_H, tally, &err));
    assert_true(tally->capped && !tally->wrong);
    assert_int_equal(tally->writes, 4000);
    assert_in_range(tally->reads, 880, 1120);
    assert_int_equal(tally->latency.count, tally->reads + tally->writes);
    assert_int_equal(lseek(load.fd, 0, SEEK_END), FILE_BYTES);
}

TEST(sequential_writes_go_in_order_and_change_the_data)
{
    struct error err;
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_load) struct disk_load load = laid_out(folder, 0);
    AUTO(drop_memory) struct disk_tally *tally = xcalloc(1, sizeof *tally);
    load.sequential = true;
    load.write_limit_bytes = 11 * BLOCK_BYTES;
    assert_works(disk_load_run(&load, NS_PER_H, tally, &err));
    for (size_t i = 0; i < BLOCKS; i++) {
        uint64_t block[BLOCK_BYTES / sizeof(uint64_t)];
        struct disk_extent extent = {i * BLOCK_BYTES, BLOCK_BYTES, i < 11};
        assert_int_equal(pread(load.fd, block, BLOCK_BYTES, (off_t)(i * BLOCK_BYTES)), BLOCK_BYTES);
        assert_true(disk_data_matches(&load.data, extent, block));
    }
}

TEST(a_changed_block_is_a_result_and_a_failed_read_an_error)
{
    struct error err;
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_load) struct disk_load load = laid_out(folder, 100);
    AUTO(drop_memory) struct disk_tally *tally = xcalloc(1, sizeof *tally);
    assert_int_equal(pwrite(load.fd, "damage", 6, 8 * BLOCK_BYTES - 6), 6);
    assert_works(disk_load_run(&load, NS_PER_MIN, tally, &err));
    assert_true(tally->wrong);
    assert_int_equal(tally->wrong_offset_bytes, 7 * BLOCK_BYTES);

    memset(tally, 0, sizeof *tally);
    assert_int_equal(ftruncate(load.fd, 0), 0);
    assert_fails(disk_load_run(&load, NS_PER_MIN, tally, &err), "cannot read at byte");
}

RUN_TESTS(CASE(quantiles_are_close_at_every_scale),
          CASE(data_from_another_place_or_time_or_with_one_wrong_bit_is_noticed),
          CASE(only_local_disks_pass), CASE(reads_and_writes_mix_as_asked_until_the_limit),
          CASE(sequential_writes_go_in_order_and_change_the_data),
          CASE(a_changed_block_is_a_result_and_a_failed_read_an_error))
