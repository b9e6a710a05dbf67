/* What is particular to each back end. */
#include "fake_meters.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#define RANGE "65532610987"
#define RANGE_UJ UINT64_C(65532610987)

TEST(rapl_counts_through_wraps_but_not_through_a_long_silence)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    fake_zone(&node, ":0", "package-0", RANGE);
    struct error err;
    struct reading out[CHANNEL_LIMIT];
    AUTO(drop_meters) struct meters meters = {0};
    assert_works(meter_try(&rapl_meter, node.host, NULL, &meters, &err));
    for (int64_t time_s = 0; time_s <= 1800; time_s += 30) { /* 400 W: ten wraps */
        fake_energy(&node, ":0", (uint64_t)time_s * 400000000 % RANGE_UJ);
        assert_works(meter_take(meters.items, time_s, out, &err));
    }
    assert_near(out[0].energy_j, 720000, 1e-3);
    fake_energy(&node, ":0", UINT64_C(2000) * 400000000 % RANGE_UJ);
    assert_fails(meter_take(meters.items, 2000, out, &err), "long enough to wrap");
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
    assert_works(meter_try(&rapl_meter, node.host, NULL, &meters, &err));
    for (uint64_t step = 0; step < 3; step++) {
        fake_energy(&node, ":0", step * 1000);
        fake_energy(&node, ":1", step * 1000);
        fake_energy(&node, ":2", step * 1000);
        fake_energy(&node, ":3", step * 1001);
        assert_works(meter_take(meters.items, (int64_t)step, out, &err));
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
    int result = meter_try(&rapl_meter, node.host, NULL, &meters, &err);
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
    fake_temperature(&node, 0, "nvme", 1, "Tctl", "30000");
    fake_temperature(&node, 1, "k10temp", 1, "Tctl", "87000");
    fake_temperature(&node, 1, "k10temp", 2, "Tdie", "60000");
    fake_temperature(&node, 2, "coretemp", 1, "Core 0", "99000");
    fake_temperature(&node, 2, "coretemp", 2, "Package id 1", "71500");
    struct error err;
    struct reading out[CHANNEL_LIMIT];
    AUTO(drop_meters) struct meters meters = {0};
    assert_works(meter_try(&cpu_temp_meter, node.host, NULL, &meters, &err));
    assert_works(meter_take(meters.items, 0, out, &err));
    assert_int_equal(meters.items->channel_count, 2);
    assert_near(out[0].temp_c, 60, 0);
    assert_near(out[1].temp_c, 71.5, 0);
}

TEST(clock_is_of_our_cpus_only)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    fake_clocks(&node, "2400000");
    fake_write(&node, "800000", "sys/devices/system/cpu/cpu60000/cpufreq/scaling_cur_freq");
    struct error err;
    struct reading out[CHANNEL_LIMIT];
    AUTO(drop_meters) struct meters meters = {0};
    assert_works(meter_try(&cpu_clock_meter, node.host, NULL, &meters, &err));
    assert_works(meter_take(meters.items, 0, out, &err));
    assert_near(out[0].clock_mhz, 2400, 0);
}

TEST(cray_loses_the_step_across_a_restart)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    fake_write(&node, "100 J", "sys/cray/pm_counters/energy");
    fake_write(&node, "1", "sys/cray/pm_counters/startup");
    struct error err;
    struct reading out[CHANNEL_LIMIT];
    AUTO(drop_meters) struct meters meters = {0};
    assert_works(meter_try(&cray_meter, node.host, NULL, &meters, &err));
    assert_works(meter_take(meters.items, 0, out, &err));
    fake_write(&node, "9000 J", "sys/cray/pm_counters/energy");
    fake_write(&node, "2", "sys/cray/pm_counters/startup");
    assert_fails(meter_take(meters.items, 1, out, &err), "restarted");
    assert_true(out->energy_j == 0 && out->breaks == 1);
}

/* The watts of the metered channels, with a star after those that are shared. */
static void assert_amd_watts(const struct fake_node *node, const char *expected)
{
    struct error err;
    AUTO(drop_meters) struct meters meters = {0};
    AUTO(drop_text) struct text watts = {0};
    assert_works(meter_try(&amdgpu_meter, node->host, NULL, &meters, &err));
    for (size_t i = 0; i < meters.count; i++) {
        struct reading out[CHANNEL_LIMIT];
        assert_works(meter_take(&meters.items[i], 0, out, &err));
        assert_true(out->clock_mhz == 1700 && out->util_pct == 97);
        const struct channel *channel = meters.items[i].channels;
        if (channel->metered)
            text_format(&watts, "%g%s ", out->power_w, channel->shared ? "*" : "");
    }
    assert_string_equal(text_str(&watts), expected);
}

TEST(an_mi250_card_counts_once)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("FAKE_NVML_INIT_STATUS", "9", 1);
    fake_amd_gpu(&node, 0, "0x740c", "500000000");
    fake_amd_gpu(&node, 1, "0x740c", "0");
    fake_amd_gpu(&node, 2, "0x740c", "400000000");
    fake_amd_gpu(&node, 3, "0x740c", NULL);
    assert_amd_watts(&node, "500 400 ");
    setenv("ROCR_VISIBLE_DEVICES", "0,1,GPU-00000000000000a3", 1);
    assert_amd_watts(&node, "500 400* ");
}

TEST(amd_gpus_are_numbered_as_the_runtime_does)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("FAKE_NVML_INIT_STATUS", "9", 1);
    fake_amd_gpu(&node, 0, "0x740f", "100000000");
    fake_amd_gpu(&node, 1, "0x740f", "200000000");
    fake_amd_gpu(&node, 2, "0x740f", "300000000");
    setenv("SLURM_JOB_ID", "7", 1);
    setenv("SLURM_JOB_GPUS", "1", 1);
    assert_amd_watts(&node, "200 ");
    setenv("ROCR_VISIBLE_DEVICES", "0", 1);
    fake_write(&node, "", "dev/dri/renderD129");
    fake_write(&node, "", "dev/dri/renderD130");
    assert_amd_watts(&node, "200 ");
    fake_write(&node, "drm_render_minor 130", "sys/class/kfd/kfd/topology/nodes/1/properties");
    fake_write(&node, "drm_render_minor 129", "sys/class/kfd/kfd/topology/nodes/2/properties");
    assert_amd_watts(&node, "300 ");

    struct error err;
    AUTO(drop_gpus) struct gpus gpus = {0};
    AUTO(drop_strlist) struct strlist env = {0};
    assert_works(gpus_list(node.host, &gpus, &err));
    assert_int_equal(gpus.items[0].node_index, 2);
    gpu_confine_env(gpus.items, &env);
    assert_true(strlist_has(&env, "ROCR_VISIBLE_DEVICES=GPU-00000000000000a2"));
}

TEST(the_numbers_of_amd_partitions_are_not_those_of_cards)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("FAKE_NVML_INIT_STATUS", "9", 1);
    setenv("ROCR_VISIBLE_DEVICES", "1", 1);
    fake_amd_gpu(&node, 0, "0x74a1", "100000000");
    fake_amd_gpu(&node, 1, "0x74a1", "200000000");
    fake_write(&node, "SPX", "sys/class/drm/card8/device/current_compute_partition");
    assert_amd_watts(&node, "200 ");
    fake_write(&node, "CPX", "sys/class/drm/card8/device/current_compute_partition");
    fake_write(&node, "CPX", "sys/class/drm/card7/device/current_compute_partition");
    assert_amd_watts(&node, "100* 200* ");

    struct error err;
    AUTO(drop_gpus) struct gpus gpus = {0};
    setenv("ROCR_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", 1);
    assert_works(gpus_list(node.host, &gpus, &err));
    assert_false(gpus_fall_short(&gpus, 16));
}

RUN_TESTS(CASE(the_numbers_of_amd_partitions_are_not_those_of_cards),
          CASE(cray_loses_the_step_across_a_restart), CASE(an_mi250_card_counts_once),
          CASE(amd_gpus_are_numbered_as_the_runtime_does),
          CASE(rapl_counts_through_wraps_but_not_through_a_long_silence),
          CASE(rapl_drops_mirrors_and_keeps_dies_that_differ),
          CASE(rapl_names_a_closed_file_and_the_remedy), CASE(temperature_is_the_package_sensor),
          CASE(clock_is_of_our_cpus_only))
