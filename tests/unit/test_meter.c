/* What every back end must do, and what is particular to each. */
#include "fake_node.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "device/topology.h"
#include "meter/meter.h"

#define RANGE "65532610987"
#define RANGE_UJ UINT64_C(65532610987)

enum { CHANNEL_LIMIT = 8 };

static int take(struct meter *meter, int64_t time_s, struct reading out[CHANNEL_LIMIT],
                struct error *err)
{
    assert_in_range(meter->channel_count, 1, CHANNEL_LIMIT);
    for (size_t i = 0; i < CHANNEL_LIMIT; i++)
        out[i] = reading_gap();
    return meter->ops->read(meter, time_s * NS_PER_S, out, err);
}

static void add_sensor(const struct fake_node *node, int device, const char *driver, int sensor,
                       const char *label, const char *temp_mc)
{
    fake_write(node, driver, "sys/class/hwmon/hwmon%d/name", device);
    fake_write(node, label, "sys/class/hwmon/hwmon%d/temp%d_label", device, sensor);
    fake_write(node, temp_mc, "sys/class/hwmon/hwmon%d/temp%d_input", device, sensor);
}

/* Gives every back end something to read; `value` goes into each of its files. */
static void equip(const struct fake_node *node, const char *value)
{
    fake_zone(node, ":0", "package-0", RANGE);
    fake_write(node, value, "sys/class/powercap/intel-rapl:0/energy_uj");
    add_sensor(node, 0, "coretemp", 1, "Package id 0", value);
    struct error err;
    AUTO(drop_cpus) struct cpus cpus = {0};
    assert_works(cpus_allowed(&cpus, &err));
    for (size_t i = 0; i < cpus.count; i++)
        fake_write(node, value, "sys/devices/system/cpu/cpu%u/cpufreq/scaling_cur_freq",
                   cpus.ids[i]);
}

TEST(every_backend_says_what_is_missing)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("FAKE_NVML_INIT_STATUS", "9", 1);
    for (const struct meter_ops *const *ops = meter_backends; *ops; ops++) {
        struct error err = {0};
        AUTO(drop_meters) struct meters meters = {0};
        assert_int_equal((*ops)->open(node.host, NULL, &meters, &err), -1);
        assert_int_equal(err.kind, ERR_UNAVAILABLE);
        assert_true(err.message[0] && !meters.count);
    }
}

TEST(every_backend_reads_fails_as_a_gap_and_recovers)
{
    for (const struct meter_ops *const *ops = meter_backends; *ops; ops++) {
        AUTO(drop_fake_node) struct fake_node node = fake_node_new();
        equip(&node, "50000");
        struct error err;
        AUTO(drop_meters) struct meters meters = {0};
        struct host *brief = scratch_host(node.folder);
        assert_works((*ops)->open(brief, NULL, &meters, &err));
        drop_host(&brief);
        struct meter *meter = &meters.items[0];
        assert_true(meter->ops == *ops && str_starts(meter->channels[0].id, (*ops)->name));
        assert_true(meter->max_period_ns > 0 && meter->max_period_ns >= meter->min_period_ns);

        struct reading first[CHANNEL_LIMIT];
        struct reading later[CHANNEL_LIMIT];
        assert_works(take(meter, 1, first, &err));
        assert_false(reading_is_gap(first));
        assert_int_equal((*ops)->metered, !isnan(first->energy_j) || !isnan(first->power_w));
        assert_true(isnan(first->energy_j) || first->energy_j == 0);

        equip(&node, "n/a");
        setenv("FAKE_NVML_LOST", "0", 1);
        assert_int_equal(take(meter, 2, later, &err), -1);
        assert_true(reading_is_gap(later));

        equip(&node, "60000");
        unsetenv("FAKE_NVML_LOST");
        clock_sleep_ns(NS_PER_MS);
        assert_works(take(meter, 3, later, &err));
        assert_false(reading_is_gap(later) || later->energy_j <= first->energy_j || later->breaks);
    }
}

TEST(rapl_counts_through_wraps_but_not_through_a_long_silence)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    fake_zone(&node, ":0", "package-0", RANGE);
    struct error err;
    struct reading out[CHANNEL_LIMIT];
    AUTO(drop_meters) struct meters meters = {0};
    assert_works(rapl_meter.open(node.host, NULL, &meters, &err));
    for (int64_t time_s = 0; time_s <= 1800; time_s += 30) { /* 400 W: ten wraps */
        fake_energy(&node, ":0", (uint64_t)time_s * 400000000 % RANGE_UJ);
        assert_works(take(meters.items, time_s, out, &err));
    }
    assert_near(out[0].energy_j, 720000, 1e-3);
    fake_energy(&node, ":0", UINT64_C(2000) * 400000000 % RANGE_UJ);
    assert_fails(take(meters.items, 2000, out, &err), "long enough to wrap");
    assert_near(out[0].energy_j, 720000, 1e-3);
    assert_int_equal(out[0].breaks, 1);
}

TEST(rapl_drops_mirrors_and_keeps_dies_that_differ)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    fake_zone(&node, ":0", "package-0-die-0", RANGE);
    fake_zone(&node, ":1", "package-0-die-1", RANGE);
    fake_zone(&node, ":2", "package-1-die-0", RANGE);
    fake_zone(&node, ":3", "package-1-die-1", RANGE);
    struct error err;
    struct reading out[CHANNEL_LIMIT];
    AUTO(drop_meters) struct meters meters = {0};
    assert_works(rapl_meter.open(node.host, NULL, &meters, &err));
    for (uint64_t step = 0; step < 3; step++) {
        fake_energy(&node, ":0", step * 1000);
        fake_energy(&node, ":1", step * 1000);
        fake_energy(&node, ":2", step * 1000);
        fake_energy(&node, ":3", step * 1001);
        assert_works(take(meters.items, (int64_t)step, out, &err));
    }
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(out[i].mirrored, i == 1);
}

TEST(rapl_names_a_closed_file_and_the_remedy)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    mode_t mask = umask(022);
    fake_zone(&node, ":0", "package-0", RANGE);
    umask(mask);
    AUTO(drop_memory) char *path =
        xformat("%s/sys/class/powercap/intel-rapl:0/energy_uj", node.folder);
    assert_int_equal(chmod(path, 0) | chmod(node.folder, 0755), 0);
    struct error err;
    AUTO(drop_meters) struct meters meters = {0};
    setfsuid(65534); /* root could read it anyway; for others this does nothing */
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    int result = rapl_meter.open(node.host, NULL, &meters, &err);
    setfsuid(geteuid());
    if (fd >= 0) {
        print_message("skipped: this user can read any file\n");
        return;
    }
    assert_fails(result, "intel-rapl:0/energy_uj");
    assert_int_equal(err.kind, ERR_DENIED);
    assert_contains(err.hint, "chmod g+r");
}

TEST(temperature_is_the_package_sensor)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    add_sensor(&node, 0, "nvme", 1, "Tctl", "30000");
    add_sensor(&node, 1, "k10temp", 1, "Tctl", "87000");
    add_sensor(&node, 1, "k10temp", 2, "Tdie", "60000");
    add_sensor(&node, 2, "coretemp", 1, "Core 0", "99000");
    add_sensor(&node, 2, "coretemp", 2, "Package id 1", "71500");
    struct error err;
    struct reading out[CHANNEL_LIMIT];
    AUTO(drop_meters) struct meters meters = {0};
    assert_works(cpu_temp_meter.open(node.host, NULL, &meters, &err));
    assert_works(take(meters.items, 0, out, &err));
    assert_int_equal(meters.items->channel_count, 2);
    assert_near(out[0].temp_c, 60, 0);
    assert_near(out[1].temp_c, 71.5, 0);
}

TEST(clock_is_of_our_cpus_only)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    equip(&node, "2400000");
    fake_write(&node, "800000", "sys/devices/system/cpu/cpu60000/cpufreq/scaling_cur_freq");
    struct error err;
    struct reading out[CHANNEL_LIMIT];
    AUTO(drop_meters) struct meters meters = {0};
    assert_works(cpu_clock_meter.open(node.host, NULL, &meters, &err));
    assert_works(take(meters.items, 0, out, &err));
    assert_near(out[0].clock_mhz, 2400, 0);
}

RUN_TESTS(CASE(every_backend_says_what_is_missing),
          CASE(every_backend_reads_fails_as_a_gap_and_recovers),
          CASE(rapl_counts_through_wraps_but_not_through_a_long_silence),
          CASE(rapl_drops_mirrors_and_keeps_dies_that_differ),
          CASE(rapl_names_a_closed_file_and_the_remedy), CASE(temperature_is_the_package_sensor),
          CASE(clock_is_of_our_cpus_only))
