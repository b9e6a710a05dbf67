/* Values, ranges, and each back end on its fake device. */
#include <sys/inotify.h>
#include <sys/stat.h>

#include "fake_knobs.h"
#include "knob/change.h"

#define GPU_CLOCK (&knobs[KNOB_GPU_CLOCK])
#define GPU_CAP (&knobs[KNOB_GPU_POWER_CAP])
#define CPU_CLOCK (&knobs[KNOB_CPU_CLOCK])
#define BOOST (&knobs[KNOB_CPU_BOOST])
#define UNCORE FAKE_CPU "/intel_uncore_frequency/"
#define ZONE "sys/class/powercap/intel-rapl:"
#define CARD "sys/class/drm/card0/device/"

static void assert_values(struct knob_values values, const char *expected)
{
    AUTO(drop_text) struct text text = {0};
    for (size_t i = 0; i < values.count; i++)
        text_format(&text, "%s%g", i ? " " : "", values.items[i]);
    drop_knob_values(&values);
    assert_string_equal(text_str(&text), expected);
}

static void assert_file(const struct fake_node *node, const char *path, const char *expected)
{
    AUTO(drop_memory) char *line = host_line(node->host, "%s", path);
    assert_string_equal(line, expected);
}

static struct entry begin(const struct fake_node *node, enum knob_id id, const struct gpu *gpu)
{
    struct error err;
    struct entry entry = {0};
    assert_works(knob_journal_prepare(node->host, &err));
    assert_works(entry_begin(node->host, &knobs[id], gpu, &entry, &err));
    return entry;
}

static void set(const struct fake_node *node, struct entry *entry, double value)
{
    struct error err;
    assert_works(entry_check(node->host, entry, &value, &err));
    assert_works(entry_apply(node->host, entry, value, &err));
}

static void release(const struct fake_node *node, struct entry *entry)
{
    struct error err;
    assert_works(entry_release(node->host, entry, &err));
}

TEST(values_and_lists)
{
    struct error err;
    const struct {
        const struct knob *knob;
        const char *text, *values;
    } good[] = {
        {GPU_CLOCK, "1110, 1.11GHz,1110 mhz,900000kHz", "900 1110"},
        {GPU_CLOCK, "1005,900:1000:30", "900 930 960 990 1005"},
        {CPU_CLOCK, "1.1GHz:1.4GHz:0.1GHz", "1100 1200 1300 1400"},
        {GPU_CAP, "0.3kW,250W,100:100:5", "100 250 300"},
        {BOOST, "ON,0", "0 1"},
    };
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        struct knob_values values = {0};
        assert_works(knob_parse_list(good[i].knob, good[i].text, &values, &err));
        assert_values(values, good[i].values);
    }
    const char *bad[] = {"",      "900,",  "0",        "-5",      "250W",      "nan",
                         "1e300", "0x400", "900:1410", "9:1:1",   "1:2:3:4",   "900:1410:0",
                         "MHz",   "1 2",   "900::30",  "2400000", "1:99999:1", "900:1410:-30"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_fails(knob_parse_list(GPU_CLOCK, bad[i], &(struct knob_values){0}, &err), "'");
        assert_true(err.kind == ERR_INPUT && err.hint[0]);
    }
    assert_fails(knob_parse_list(BOOST, "0:1:1", &(struct knob_values){0}, &err), "not a range");
    const struct knob *knob;
    assert_fails(knob_find("gpu-clok", &knob, &err), "gpu-clok");
    assert_contains(err.hint, "gpu-clock");
}

TEST(values_in_json)
{
    AUTO(drop_json) json_t *list =
        json_pack("[ooo]", knob_value_to_json(GPU_CLOCK, 1110), knob_value_to_json(GPU_CAP, 2.5),
                  knob_value_to_json(BOOST, 0));
    AUTO(drop_memory) char *text = json_canonical(list);
    assert_string_equal(text, "[1110,2.5,\"off\"]");
    assert_near(knob_value_from_json(BOOST, json_array_get(list, 2)), 0, 0);
    assert_true(isnan(knob_value_from_json(GPU_CLOCK, json_array_get(list, 2))));
    assert_true(isnan(knob_value_from_json(BOOST, NULL)));
}

TEST(ranges_are_checked_and_spread)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();
    AUTO(drop_gpus) struct gpus gpus = fake_gpus(&node);
    AUTO(drop_knob_range) struct knob_range clocks = {0};
    assert_works(knob_range_read(node.host, GPU_CLOCK, gpus.items, &clocks, &err));
    assert_int_equal(clocks.steps.count, 81);
    assert_fails(knob_range_check(GPU_CLOCK, &clocks, 1425, &err), "210 MHz to 1410 MHz");
    assert_values(knob_range_spread(GPU_CLOCK, &clocks, 4), "210 615 1005 1410");
    assert_values(knob_range_spread(GPU_CLOCK, &clocks, 1), "1410");
    struct knob_range free_range = {.min = 1020, .max = 1340};
    assert_values(knob_range_spread(CPU_CLOCK, &free_range, 7), "1020 1100 1200 1300 1340");
    assert_works(knob_range_check(CPU_CLOCK, &free_range, 1234, &err));
    assert_fails(knob_range_check(CPU_CLOCK, &free_range, NAN, &err), "not on offer");
    for (int id = KNOB_CPU_UNCORE; id <= KNOB_CPU_POWER_CAP; id++) {
        assert_fails(knob_range_read(node.host, &knobs[id], NULL, &free_range, &err), "no such");
        assert_int_equal(err.kind, ERR_UNAVAILABLE);
    }
}

TEST(each_policy_gets_its_own_limits_back)
{
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();
    fake_write(&node, "1500000", FAKE_POLICY "1/scaling_max_freq");
    fake_write(&node, "3000000 2265600 1000000", FAKE_POLICY "0/scaling_available_frequencies");
    fake_write(&node, "", FAKE_POLICY "2/affected_cpus");
    AUTO(drop_entry) struct entry entry = begin(&node, KNOB_CPU_CLOCK, NULL);
    set(&node, &entry, 2266);
    assert_file(&node, FAKE_POLICY "1/scaling_min_freq", "2265600");
    assert_file(&node, FAKE_POLICY "1/scaling_max_freq", "2265600");
    release(&node, &entry);
    assert_file(&node, FAKE_POLICY "0/scaling_max_freq", "3000000");
    assert_file(&node, FAKE_POLICY "1/scaling_max_freq", "1500000");
    assert_file(&node, FAKE_POLICY "1/scaling_min_freq", "1000000");
}

/* Which of the watched limits were written since the last call, in order. */
static void assert_written(int watch_fd, const char *expected)
{
    _Alignas(struct inotify_event) char events[1024];
    AUTO(drop_text) struct text names = {0};
    ssize_t length = read(watch_fd, events, sizeof events);
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(events + at);
        text_format(&names, "%.3s ", event->name + strlen("scaling_"));
        at += (ssize_t)(sizeof *event + event->len);
    }
    assert_string_equal(text_str(&names), expected);
}

TEST(the_limits_never_cross)
{
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();
    AUTO(drop_entry) struct entry entry = begin(&node, KNOB_CPU_CLOCK, NULL);
    AUTO(drop_memory) char *folder = xformat("%s/" FAKE_POLICY "0", node.folder);
    AUTO(drop_fd) int watch_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    set(&node, &entry, 2000);
    assert_true(inotify_add_watch(watch_fd, folder, IN_CLOSE_WRITE) >= 0);
    set(&node, &entry, 2500);
    assert_written(watch_fd, "max min ");
    set(&node, &entry, 1200);
    assert_written(watch_fd, "min max ");
}

TEST(a_limit_that_does_not_take_rolls_all_back)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();
    AUTO(drop_entry) struct entry entry = begin(&node, KNOB_CPU_CLOCK, NULL);
    AUTO(drop_fd) int sealed_fd = fake_refuse(&node, FAKE_POLICY "1/scaling_min_freq");
    assert_true(sealed_fd >= 0);
    assert_fails(entry_apply(node.host, &entry, 2000, &err), "policy1/scaling_min_freq");
    assert_file(&node, FAKE_POLICY "0/scaling_min_freq", "1000000");
    assert_file(&node, FAKE_POLICY "0/scaling_max_freq", "3000000");
    assert_file(&node, FAKE_POLICY "1/scaling_max_freq", "3000000");

    /* This takes a write, and does not show it. */
    unlinkat(node.host->root_fd, FAKE_POLICY "1/scaling_min_freq", 0);
    assert_int_equal(symlinkat("/dev/null", node.host->root_fd, FAKE_POLICY "1/scaling_min_freq"),
                     0);
    assert_fails(entry_apply(node.host, &entry, 2000, &err), "policy1/scaling_min_freq");
    assert_true(isnan(entry.value));
    assert_file(&node, FAKE_POLICY "0/scaling_max_freq", "3000000");
}

TEST(a_change_that_could_not_begin_leaves_nothing_to_restore)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();
    AUTO(drop_fd) int sealed_fd = fake_refuse(&node, FAKE_POLICY "0/scaling_min_freq");
    assert_true(sealed_fd >= 0);
    AUTO(drop_entry) struct entry entry = begin(&node, KNOB_CPU_CLOCK, NULL);
    assert_fails(entry_apply(node.host, &entry, 2000, &err), "cannot write '2000000'");
    assert_true(isnan(entry.value));
    release(&node, &entry);
}

TEST(boost_in_its_three_spellings)
{
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();
    fake_write(&node, "1", FAKE_POLICY "0/boost");
    fake_write(&node, "0", FAKE_POLICY "1/boost");
    AUTO(drop_entry) struct entry entry = begin(&node, KNOB_CPU_BOOST, NULL);
    set(&node, &entry, 0);
    assert_file(&node, FAKE_CPU "/cpufreq/boost", "0");
    assert_file(&node, FAKE_POLICY "0/boost", "0");
    release(&node, &entry);
    assert_file(&node, FAKE_POLICY "0/boost", "1");
    assert_file(&node, FAKE_POLICY "1/boost", "0");

    fake_write(&node, "0", FAKE_CPU "/intel_pstate/no_turbo");
    AUTO(drop_entry) struct entry intel = begin(&node, KNOB_CPU_BOOST, NULL);
    set(&node, &intel, 0);
    assert_file(&node, FAKE_CPU "/intel_pstate/no_turbo", "1");
    assert_file(&node, FAKE_CPU "/cpufreq/boost", "1");
    release(&node, &intel);
    assert_file(&node, FAKE_CPU "/intel_pstate/no_turbo", "0");
}

TEST(a_limit_that_boost_has_lowered_is_not_taken_for_the_old_one)
{
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();
    AUTO(drop_entry) struct entry boost = begin(&node, KNOB_CPU_BOOST, NULL);
    set(&node, &boost, 0);
    fake_write(&node, "2400000", FAKE_POLICY "0/scaling_max_freq");
    AUTO(drop_entry) struct entry clock = begin(&node, KNOB_CPU_CLOCK, NULL);
    set(&node, &clock, 2000);
    release(&node, &boost);
    assert_file(&node, FAKE_POLICY "0/scaling_max_freq", "2000000");
    release(&node, &clock);
    assert_file(&node, FAKE_POLICY "0/scaling_max_freq", "3000000");
}

TEST(uncore_clusters_are_saved_one_by_one)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();
    const char *folders[] = {"package_00_die_00", "uncore00", "uncore01"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        fake_write(&node, "800000", UNCORE "%s/initial_min_freq_khz", folders[i]);
        fake_write(&node, "800000", UNCORE "%s/min_freq_khz", folders[i]);
        fake_write(&node, i == 2 ? "2200000" : "2500000", UNCORE "%s/initial_max_freq_khz",
                   folders[i]);
        fake_write(&node, i == 2 ? "1900000" : "2500000", UNCORE "%s/max_freq_khz", folders[i]);
    }
    AUTO(drop_entry) struct entry entry = begin(&node, KNOB_CPU_UNCORE, NULL);
    assert_fails(entry_check(node.host, &entry, &(double){2300}, &err), "800 MHz to 2200 MHz");
    set(&node, &entry, 2000);
    assert_file(&node, UNCORE "uncore01/min_freq_khz", "2000000");
    assert_file(&node, UNCORE "package_00_die_00/max_freq_khz", "2000000");
    release(&node, &entry);
    assert_file(&node, UNCORE "uncore00/max_freq_khz", "2500000");
    assert_file(&node, UNCORE "uncore01/max_freq_khz", "1900000");
}

TEST(a_packages_cap_is_shared_among_its_dies)
{
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();
    const char *names[] = {"package-0-die-0", "package-0-die-1", "psys"};
    for (int i = 0; i < 3; i++) {
        fake_write(&node, names[i], ZONE "%d/name", i);
        fake_write(&node, i ? "1" : "0", ZONE "%d/enabled", i);
        fake_write(&node, "short_term", ZONE "%d/constraint_0_name", i);
        fake_write(&node, "long_term", ZONE "%d/constraint_1_name", i);
        fake_write(&node, "175000000", ZONE "%d/constraint_1_power_limit_uw", i);
    }
    AUTO(drop_entry) struct entry entry = begin(&node, KNOB_CPU_POWER_CAP, NULL);
    set(&node, &entry, 200);
    /* With no rating to read, the top of the range is the limit that was found. */
    set(&node, &entry, 301);
    assert_file(&node, ZONE "1/constraint_1_power_limit_uw", "150500000");
    assert_file(&node, ZONE "2/constraint_1_power_limit_uw", "175000000");
    assert_file(&node, ZONE "0/enabled", "1");
    release(&node, &entry);
    assert_file(&node, ZONE "0/constraint_1_power_limit_uw", "175000000");
    assert_file(&node, ZONE "0/enabled", "0");
}

static struct gpus add_amd_gpu(const struct fake_node *node, const char *overdrive)
{
    setenv("RACKDYNO_NVML", "/nonexistent", 1);
    fake_write(node, "0x1002", CARD "vendor");
    fake_write(node, "0", CARD "gpu_busy_percent");
    fake_write(node, "PCI_SLOT_NAME=0000:c1:00.0", CARD "uevent");
    fake_write(node, "auto", CARD "power_dpm_force_performance_level");
    fake_write(node, "S: 95Mhz *\n0: 500Mhz\n1: 900Mhz\n2: 1700Mhz", CARD "pp_dpm_sclk");
    fake_write(node, overdrive, CARD "pp_od_clk_voltage");
    return fake_gpus(node);
}

TEST(an_amd_gpu_gets_a_ceiling_and_a_cap)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();
    AUTO(drop_gpus) struct gpus gpus = add_amd_gpu(&node, "OD_SCLK:\n0: 500Mhz\n1: 1600Mhz");
    AUTO(drop_entry) struct entry clock = begin(&node, KNOB_GPU_CLOCK, gpus.items);
    assert_fails(entry_check(node.host, &clock, &(double){1701}, &err), "501 MHz to 1700 MHz");
    set(&node, &clock, 1234);
    assert_file(&node, CARD "power_dpm_force_performance_level", "manual");
    release(&node, &clock);
    assert_file(&node, CARD "pp_od_clk_voltage",
                "OD_SCLK:\n0: 500Mhz\n1: 1600Mhz\ns 1 1234\nc\ns 1 1600\nc");
    assert_file(&node, CARD "power_dpm_force_performance_level", "auto");

    fake_write(&node, "280000000", CARD "hwmon/hwmon3/power1_cap");
    fake_write(&node, "300000000", CARD "hwmon/hwmon3/power1_cap_max");
    AUTO(drop_entry) struct entry cap = begin(&node, KNOB_GPU_POWER_CAP, gpus.items);
    set(&node, &cap, 200);
    assert_file(&node, CARD "hwmon/hwmon3/power1_cap", "200000000");
    release(&node, &cap);
    assert_file(&node, CARD "hwmon/hwmon3/power1_cap", "280000000");
}

TEST(an_older_amd_gpu_is_held_at_a_level)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();
    AUTO(drop_gpus) struct gpus gpus =
        add_amd_gpu(&node, "OD_SCLK:\n0: 500Mhz 800mV\n1: 900Mhz 900mV");
    AUTO(drop_entry) struct entry clock = begin(&node, KNOB_GPU_CLOCK, gpus.items);
    assert_fails(entry_check(node.host, &clock, &(double){95}, &err), "500 MHz to 1700 MHz");
    set(&node, &clock, 900);
    release(&node, &clock);
    assert_file(&node, CARD "pp_dpm_sclk",
                "S: 95Mhz *\n0: 500Mhz\n1: 900Mhz\n2: 1700Mhz\n1\n0 1 2");
    assert_file(&node, CARD "power_dpm_force_performance_level", "auto");
}

TEST(nothing_changes_unless_the_journal_has_it)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();
    AUTO(drop_entry) struct entry entry = begin(&node, KNOB_CPU_CLOCK, NULL);
    fake_write(&node, "", JOURNAL_FOLDER "/cpu-clock.json/in-the-way");
    assert_fails(entry_apply(node.host, &entry, 2000, &err), "cannot write the journal");
    assert_file(&node, FAKE_POLICY "0/scaling_max_freq", "3000000");

    node.host->faked = false;
    assert_works(knob_journal_prepare(node.host, &err));
    assert_int_equal(fchmodat(node.host->root_fd, JOURNAL_FOLDER, 0777, 0), 0);
    assert_fails(knob_journal_prepare(node.host, &err), "only this user can write");
}

RUN_TESTS(CASE(values_and_lists), CASE(values_in_json), CASE(ranges_are_checked_and_spread),
          CASE(each_policy_gets_its_own_limits_back), CASE(the_limits_never_cross),
          CASE(a_limit_that_does_not_take_rolls_all_back),
          CASE(a_change_that_could_not_begin_leaves_nothing_to_restore),
          CASE(boost_in_its_three_spellings),
          CASE(a_limit_that_boost_has_lowered_is_not_taken_for_the_old_one),
          CASE(uncore_clusters_are_saved_one_by_one), CASE(a_packages_cap_is_shared_among_its_dies),
          CASE(an_amd_gpu_gets_a_ceiling_and_a_cap), CASE(an_older_amd_gpu_is_held_at_a_level),
          CASE(nothing_changes_unless_the_journal_has_it))
