#include "fake_node.h"

#include <sys/stat.h>

#include "device/cmdline.h"
#include "device/error_counters.h"
#include "device/state.h"
#include "device/state_diff.h"

#define CPUS "sys/devices/system/cpu"
#define AMD "sys/devices/pci0/up/down/gpu"

/* A NULL `expected` means that the key is absent. */
static void assert_value(const json_t *values, const char *key, const char *expected)
{
    AUTO(drop_memory) char *text = state_value_text(json_object_get(values, key));
    if (!str_equal(text, expected) || (!expected && json_object_get(values, key)))
        fail_msg("%s is %s, not %s", key, text ? text : "absent", expected ? expected : "absent");
}

/* Each row is a file, its line, and optionally a key with the value that it must get. */
static void write_rows(const struct fake_node *node, const char *const rows[][4], size_t count)
{
    for (size_t i = 0; i < count; i++)
        fake_write(node, rows[i][1], "%s", rows[i][0]);
}

static void assert_rows(const json_t *values, const char *const rows[][4], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (rows[i][2])
            assert_value(values, rows[i][2], rows[i][3]);
}

static struct gpus listed_gpus(const struct fake_node *node)
{
    struct error err;
    struct gpus gpus = {0};
    assert_works(gpus_list(node->host, &gpus, &err));
    return gpus;
}

TEST(an_empty_tree_gives_nothing)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    AUTO(drop_json) json_t *found = state_capture(node.host, &(struct gpus){0});
    AUTO(drop_json) json_t *errors = error_counters_read(node.host, &(struct gpus){0}, false);
    assert_int_equal(json_object_size(found) + json_object_size(errors), 0);
}

TEST(the_node_is_read)
{
    static const char *const rows[][4] = {
        {"proc/cpuinfo", "model name\t: Xeon\nmicrocode\t: 0xd0003a5\nflags : x", "cpu.microcode",
         "0xd0003a5"},
        {"proc/meminfo", "MemTotal: 1024 kB", "memory.total_bytes", "1048576"},
        {CPUS "/smt/active", "0", "cpu.smt", "false"},
        {CPUS "/cpufreq/policy0/scaling_governor", "powersave"},
        {CPUS "/cpufreq/policy1/scaling_governor", "performance"},
        {CPUS "/cpufreq/policy2/scaling_governor", "performance", "cpu.governor",
         "performance,powersave"},
        {CPUS "/cpufreq/policy0/scaling_max_freq", "3500000"},
        {CPUS "/cpufreq/policy1/scaling_max_freq", "1200500", "cpu.max_mhz", "1200.5"},
        {CPUS "/cpufreq/policy0/scaling_min_freq", "<unknown>", "cpu.min_mhz", NULL},
        {"sys/class/powercap/intel-rapl:0/name", "package-1"},
        {"sys/class/powercap/intel-rapl:0/constraint_0_name", "long_term"},
        {"sys/class/powercap/intel-rapl:0/constraint_0_power_limit_uw", "185000000",
         "rapl.package-1.long_term_limit_w", "185"},
        {"sys/devices/system/node/node0/cpulist", "0-15", "numa.node0.cpus", "0-15"},
        {"sys/devices/system/node/node1/meminfo", "Node 1 MemTotal:   2048 kB",
         "numa.node1.memory_bytes", "2097152"},
        {"sys/devices/system/node/online", "0-1", "numa.nodes", "2"},
        {"proc/sys/kernel/numa_balancing", "1", "numa.balancing", "1"},
        {"sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never",
         "huge_pages.transparent", "madvise"},
        {"sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "512",
         "huge_pages.reserved_2048kB", "512"},
        {"sys/class/dmi/id/bios_version", "1.4\xff", "bios.vendor", NULL},
        {"sys/class/dmi/id/bios_date", "01/02/2024", "bios.date", "01/02/2024"},
        {"proc/sys/kernel/osrelease", "5.14.0", "kernel.release", "5.14.0"},
        {"proc/cmdline", "ro rootpw=x", "kernel.cmdline", "ro rootpw=***"},
        {"etc/os-release", "NAME=Rocky\nPRETTY_NAME=\"Rocky 9.4\"", "os.release", "Rocky 9.4"},
        {"sys/class/infiniband/mlx5_0/fw_ver", "20.39", "ib.mlx5_0.firmware", "20.39"},
        {"sys/class/infiniband/mlx5_0/ports/1/state", "4: ACTIVE", "ib.mlx5_0.port1.state",
         "ACTIVE"},
        {"sys/class/infiniband/mlx5_0/ports/1/rate", "200 Gb/sec (4X HDR)", "ib.mlx5_0.port1.rate",
         "200 Gb/sec (4X HDR)"},
    };
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    write_rows(&node, rows, COUNT_OF(rows));
    AUTO(drop_json) json_t *found = state_capture(node.host, &(struct gpus){0});
    assert_rows(found, rows, COUNT_OF(rows));
    assert_value(found, "cpu.model", "Xeon");
}

TEST(boost_is_read_from_every_interface)
{
    static const char *const rows[][4] = {
        {CPUS "/intel_pstate/no_turbo", "1", "cpu.boost", "false"},
        {CPUS "/intel_pstate/no_turbo", "0", "cpu.boost", "true"},
        {CPUS "/cpufreq/boost", "0", "cpu.boost", "false"},
        {CPUS "/cpufreq/boost", "1", "cpu.boost", "true"},
        {CPUS "/cpufreq/policy3/boost", "0", "cpu.boost", "false"},
    };
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        write_rows(&node, rows + i, 1);
        AUTO(drop_json) json_t *found = state_capture(node.host, &(struct gpus){0});
        assert_rows(found, rows + i, 1);
    }
}

TEST(an_amd_gpu_is_read_through_sysfs)
{
    static const char *const rows[][4] = {
        {AMD "/vendor", "0x1002", "nvidia.driver", NULL},
        {AMD "/vbios_version", "113-D65", "gpu5.vbios", "113-D65"},
        {AMD "/hwmon/hwmon3/power1_cap", "500000000", "gpu5.power_limit_w", "500"},
        {AMD "/pp_dpm_sclk", "S: 94Mhz *\n0: 500Mhz\n1: 1700Mhz", "gpu5.max_clock_mhz", "1700"},
        {AMD "/max_link_speed", "16.0 GT/s PCIe", "gpu5.pcie_max_generation", "4"},
        {AMD "/current_link_speed", "Unknown", "gpu5.pcie_generation", NULL},
        {AMD "/current_link_width", "16"},
        {"sys/devices/pci0/up/current_link_width", "8", "gpu5.pcie_width", "8"},
        {"sys/module/amdgpu/version", "6.7.0", "amdgpu.driver", "6.7.0"},
    };
    static const char *const counters[][4] = {
        {AMD "/ras/umc_err_count", "ue: 2\nce: 9", "gpu5.ecc_uncorrected", "2"},
        {AMD "/pcie_replay_count", "4", "gpu5.pcie_replays", "4"},
        {AMD "/aer_dev_nonfatal", "TLP 1\nTOTAL_ERR_NONFATAL 3", "gpu5.aer_nonfatal", "3"},
    };
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    write_rows(&node, rows, COUNT_OF(rows));
    write_rows(&node, counters, COUNT_OF(counters));
    fake_write(&node, "0x8086", "sys/bus/pci/devices/0000:00:00.0/vendor");
    AUTO(drop_memory) char *link = xformat("%s/sys/bus/pci/devices/0000:c1:00.0", node.folder);
    assert_int_equal(symlink("../../../../" AMD, link), 0);
    struct gpu gpu = {
        .vendor = GPU_AMD, .uuid = "GPU-1f", .pci_address = "0000:c1:00.0", .node_index = 5};
    struct gpus gpus = {.items = &gpu, .count = 1};
    AUTO(drop_json) json_t *found = state_capture(node.host, &gpus);
    AUTO(drop_json) json_t *errors = error_counters_read(node.host, &gpus, true);
    assert_rows(found, rows, COUNT_OF(rows));
    assert_rows(errors, counters, COUNT_OF(counters));
    assert_value(errors, "gpu5.ecc_corrected", "9");
}

TEST(counters_rise_between_readings)
{
    static const char *const rows[][4] = {
        {"sys/devices/system/edac/mc/mc1/ce_count", "7", "edac.mc1.ecc_corrected", "7"},
        {"sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error", "5",
         "ib.mlx5_0.port1.symbol_error", "5"},
    };
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    AUTO(drop_gpus) struct gpus gpus = listed_gpus(&node);
    AUTO(drop_memory) char *trigger = xformat("%s/errors", node.folder);
    setenv("FAKE_NVML_ERRORS_FILE", trigger, 1);
    setenv("FAKE_NVML_ECC_UNCORRECTED", "0,0,3,0", 1);
    setenv("FAKE_NVML_NVLINK_REPLAYS", "10", 1);
    setenv("FAKE_NVML_PER_LINK", "1", 1);
    setenv("FAKE_NVML_NO_ECC", "3", 1);
    write_rows(&node, rows, COUNT_OF(rows));
    AUTO(drop_json) json_t *before = error_counters_read(node.host, &gpus, false);
    AUTO(drop_json) json_t *gpus_only = error_counters_read(node.host, &gpus, true);
    assert_rows(before, rows, COUNT_OF(rows));
    assert_int_equal(json_object_size(gpus_only), json_object_size(before) - COUNT_OF(rows));

    scratch_write(node.folder, "errors", "x");
    fake_write(&node, "9", "%s", rows[0][0]);
    fake_write(&node, "0", "%s", rows[1][0]);
    fake_write(&node, "4", "sys/devices/system/edac/mc/mc2/ce_count");
    AUTO(drop_json) json_t *after = error_counters_read(node.host, &gpus, false);
    AUTO(drop_json) json_t *rise = error_counters_rise(before, after);
    assert_value(rise, "gpu1.ecc_uncorrected", "0");
    assert_value(rise, "gpu2.ecc_uncorrected", "3");
    assert_value(rise, "gpu3.ecc_uncorrected", NULL);
    assert_value(rise, "gpu0.nvlink_replays", "10");
    assert_value(rise, "gpu1.nvlink_replays", "20");
    assert_value(rise, "edac.mc1.ecc_corrected", "2");
    assert_value(rise, "edac.mc2.ecc_corrected", NULL);
    assert_true(json_is_null(json_object_get(rise, rows[1][2])));
}

TEST(what_hangs_is_left_out)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    AUTO(drop_gpus) struct gpus gpus = listed_gpus(&node);
    fake_write(&node, "5.14.0", "proc/sys/kernel/osrelease");
    fake_write(&node, "1: CA", "sys/class/infiniband/mlx5_0/node_type");
    AUTO(drop_memory) char *blocking =
        xformat("%s/sys/class/infiniband/mlx5_0/fw_ver", node.folder);
    assert_int_equal(mkfifo(blocking, 0600), 0);
    setenv("RACKDYNO_GPU_TIMEOUT", "1s", 1);
    setenv("FAKE_NVML_HANG", "3", 1);
    setenv("FAKE_NVML_LOST", "0", 1);
    AUTO(drop_json) json_t *found = state_capture(node.host, &gpus);
    assert_value(found, "kernel.release", "5.14.0");
    assert_value(found, "gpu0.power_limit_w", NULL);
    assert_value(found, "gpu1.power_limit_w", "400");
    assert_value(found, "gpu3.power_limit_w", NULL);
}

TEST(secrets_on_the_command_line_are_masked)
{
    static const char *const cases[][2] = {
        {"rd.iscsi.password=x quiet", "rd.iscsi.password=*** quiet"},
        {"sshkey=\"ssh-rsa AAA b\" ro", "sshkey=*** ro"},
        {"\"API_TOKEN=a b\" ro", "\"API_TOKEN=***\" ro"},
        {"systemd.setenv=DB_PASS=x", "systemd.setenv=DB_PASS=***"},
        {"root=live:https://me:x@host/image", "root=***"},
        {"ks=http://host/ks?sig=x", "ks=***"},
        {"netroot=iscsi:me:x@host::::iqn", "netroot=***"},
        {"iommu.passthrough=1 vconsole.keymap=us crashkernel=1G-4G:192M@16M", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_memory) char *masked = cmdline_masked(cases[i][0]);
        assert_string_equal(masked, cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

TEST(two_gpus_can_be_compared)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("FAKE_NVML_GPUS", "11", 1);
    setenv("FAKE_NVML_LIMIT_WATTS", "400,250,400", 1);
    AUTO(drop_gpus) struct gpus gpus = listed_gpus(&node);
    AUTO(drop_json) json_t *found = state_capture(node.host, &gpus);
    AUTO(drop_json) json_t *sound = state_for_gpu(found, 10);
    AUTO(drop_json) json_t *capped = state_for_gpu(found, 1);
    assert_value(capped, "nvidia.driver", "550.54.15");
    AUTO(drop_json) json_t *differences = state_diff(sound, capped);
    assert_int_equal(json_array_size(differences), 1);
    AUTO(drop_memory) char *phrase = state_difference_describe(json_array_get(differences, 0));
    assert_string_equal(phrase, "gpu.power_limit_w: 400 -> 250");
}

static void assert_checksum(const char *folder, size_t length)
{
    AUTO(drop_memory) char *path = xformat("%s/xhpl", folder);
    AUTO(drop_memory) char *bytes = xcalloc(length + 1, 1);
    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)(1 + (i * i + i / 7) % 255);
    scratch_write(folder, "xhpl", bytes);
    AUTO(drop_json) json_t *found = json_object();
    state_add_program(found, path);
    AUTO(drop_memory) char *command = xformat("sha256sum < '%s'", path);
    FILE *output = popen(command, "r"); /* NOLINT(cert-env33-c): the reference */
    char expected[65] = "";
    assert_non_null(fgets(expected, sizeof expected, output));
    assert_int_equal(pclose(output), 0);
    assert_value(found, "program.xhpl.sha256", expected);
}

TEST(checksums_are_those_of_sha256sum)
{
    static const size_t lengths[] = {0, 1, 55, 56, 63, 64, 65, 65528, 65535, 65536, 65537, 300000};
    AUTO(drop_scratch) char *folder = scratch_new();
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        assert_checksum(folder, lengths[i]);
    AUTO(drop_json) json_t *found = json_object();
    state_add_program(found, folder);
    state_add_program(found, "/dev/zero");
    state_add_modules(found, NULL);
    assert_int_equal(json_object_size(found), 0);
}

RUN_TESTS(CASE(an_empty_tree_gives_nothing), CASE(the_node_is_read),
          CASE(boost_is_read_from_every_interface), CASE(an_amd_gpu_is_read_through_sysfs),
          CASE(counters_rise_between_readings), CASE(secrets_on_the_command_line_are_masked),
          CASE(two_gpus_can_be_compared), CASE(checksums_are_those_of_sha256sum),
          CASE(what_hangs_is_left_out))
