/* What every back end must do. The kernel's side of perf and IPMI is played here. */
#include "fake_meters.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/ipmi.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "meter/perf.h"
#include "meter/sampler.h"

#define PMU "sys/bus/event_source/devices/power"

static struct {
    int feed_fd, open_error;
    uint64_t count;
} perf;

static struct {
    unsigned char reply[19];
    unsigned short length;
    long serial;
    bool late_reply_first;
} bmc;

static void feed_perf(void)
{
    assert_int_equal(write(perf.feed_fd, &perf.count, sizeof perf.count), sizeof perf.count);
}

static int open_perf_event(const struct perf_event_attr *attributes, int cpu)
{
    assert_true(attributes->type == 23 && attributes->config == 2 && (cpu == 4 || cpu == 12));
    assert_false(attributes->exclude_kernel || attributes->sample_period);
    int ends[2];
    if (perf.open_error || pipe2(ends, O_NONBLOCK) < 0)
        return errno = perf.open_error, -1;
    perf.feed_fd = ends[1];
    feed_perf();
    return ends[0];
}

/* Takes the place of the C library's in this program. */
int ioctl(int fd, unsigned long request, ...)
{
    (void)fd;
    va_list args;
    va_start(args, request);
    void *argument = va_arg(args, void *);
    va_end(args);
    if (request == IPMICTL_SEND_COMMAND) {
        const struct ipmi_req *sent = argument;
        const struct ipmi_system_interface_addr *to = (const void *)sent->addr;
        bmc.serial = sent->msgid;
        if (to->addr_type == 0x0c && to->channel == 0xf && sent->msg.netfn == 0x2c &&
            sent->msg.cmd == 2 && sent->msg.data_len == 4 && !memcmp(sent->msg.data, "\xdc\1\0", 4))
            return 0;
    }
    if (request != IPMICTL_RECEIVE_MSG_TRUNC)
        return errno = EINVAL, -1;
    struct ipmi_recv *answer = argument;
    answer->recv_type = IPMI_RESPONSE_RECV_TYPE;
    answer->msgid = bmc.serial - bmc.late_reply_first;
    answer->msg.data_len = bmc.length;
    memcpy(answer->msg.data, bmc.reply, bmc.length);
    answer->msg.data[2] ^= bmc.late_reply_first;
    bmc.late_reply_first = false;
    return 0;
}

/* Each of these sets its meter to 300 W or J times `step`, or breaks it if `step` is 0. */

static void put(const struct fake_node *node, int step, const char *suffix, const char *path)
{
    AUTO(drop_memory) char *text = step ? xformat("%d%s", 300 * step, suffix) : xstrdup("n/a");
    fake_write(node, text, "%s", path);
}

static void set_rapl(const struct fake_node *node, int step)
{
    fake_zone(node, ":0", "package-0", "65532610987");
    put(node, step, "000000", "sys/class/powercap/intel-rapl:0/energy_uj");
}

static void set_perf(const struct fake_node *node, int step)
{
    perf_open_stand_in = open_perf_event;
    fake_write(node, "23", PMU "/type");
    fake_write(node, "4", PMU "/cpumask");
    fake_write(node, "event=0x02", PMU "/events/energy-pkg");
    fake_write(node, "2.3283064365386962890625e-10", PMU "/events/energy-pkg.scale");
    perf.count = (uint64_t)(300 * step) << 32;
    if (step > 1)
        feed_perf();
}

static void set_nvml(const struct fake_node *node, int step)
{
    (void)node;
    setenv("FAKE_NVML_WATTS", step == 2 ? "600" : "300", 1);
    setenv("FAKE_NVML_NO_COUNTER", "0", 1);
    setenv("FAKE_NVML_LOST", step ? "9" : "0", 1);
}

static void set_amdgpu(const struct fake_node *node, int step)
{
    setenv("FAKE_NVML_INIT_STATUS", "9", 1);
    fake_amd_gpu(node, 0, "0x740f", NULL);
    put(node, step, "000000", "sys/class/drm/card8/device/hwmon/hwmon3/power1_average");
    put(node, step, "000000", "sys/class/drm/card8/device/hwmon/hwmon3/freq1_input");
    fake_write(node, step ? "50" : "n/a", "sys/class/drm/card8/device/gpu_busy_percent");
}

static void set_watts(const struct fake_node *node, int step)
{
    assert_int_equal(chdir(node->folder), 0);
    put(node, step, " W", "watts");
}

static void set_cray(const struct fake_node *node, int step)
{
    put(node, step, " J 7810213855886 us", "sys/cray/pm_counters/energy");
    put(node, step, " W", "sys/cray/pm_counters/power");
}

static void set_hwmon(const struct fake_node *node, int step)
{
    fake_write(node, "power_meter", "sys/class/hwmon/hwmon1/name");
    put(node, step, "000000", "sys/class/hwmon/hwmon1/device/power1_average");
}

static void set_ipmi(const struct fake_node *node, int step)
{
    fake_write(node, "", "dev/ipmi0");
    memset(bmc.reply, 0x11, sizeof bmc.reply);
    int power_w = step ? 300 * step : 360;
    memcpy(bmc.reply,
           (unsigned char[]){0, 0xdc, (unsigned char)power_w, (unsigned char)(power_w >> 8)}, 4);
    bmc.reply[18] = step ? 0x40 : 0;
    bmc.length = sizeof bmc.reply;
    bmc.late_reply_first = true;
}

/* A quarter busy since boot, then wholly. Waiting for I/O is idle, and guest time is in user time.
 */
static void set_stat(const struct fake_node *node, int step)
{
    static const char *const lines[] = {"n/a", "cpu  20 0 5 70 5 0 0 0 20 0",
                                        "cpu  90 0 9 70 5 0 1 0 20 0"};
    fake_write(node, lines[step], "proc/stat");
}

static void set_clock(const struct fake_node *node, int step)
{
    fake_clocks(node, step == 2 ? "600000" : step ? "300000" : "n/a");
}

static void set_temp(const struct fake_node *node, int step)
{
    fake_temperature(node, 0, "coretemp", 1, "Package id 0", "");
    put(node, step, "000", "sys/class/hwmon/hwmon0/temp1_input");
}

#define OF(field) offsetof(struct reading, field)
static const struct rig {
    const struct meter_ops *ops;
    void (*set)(const struct fake_node *node, int step);
    const char *argument;
    size_t offset;
    double first, later;
} rigs[] = {
    {&rapl_meter, set_rapl, NULL, OF(energy_j), 0, 300},
    {&perf_meter, set_perf, NULL, OF(energy_j), 0, 300},
    {&nvml_meter, set_nvml, NULL, OF(power_w), 300, 600},
    {&amdgpu_meter, set_amdgpu, NULL, OF(power_w), 300, 600},
    {&command_meter, set_watts, "cat watts", OF(power_w), 300, 600},
    {&file_meter, set_watts, "watts", OF(power_w), 300, 600},
    {&cray_meter, set_cray, NULL, OF(energy_j), 0, 300},
    {&hwmon_meter, set_hwmon, NULL, OF(power_w), 300, 600},
    {&ipmi_meter, set_ipmi, NULL, OF(power_w), 300, 600},
    {&estimate_meter, set_stat, "200,600", OF(power_w), 300, 600},
    {&cpu_clock_meter, set_clock, NULL, OF(clock_mhz), 300, 600},
    {&cpu_temp_meter, set_temp, NULL, OF(temp_c), 300, 600},
    {&cpu_util_meter, set_stat, NULL, OF(util_pct), 25, 100},
};

static double value_of(const struct rig *rig, const struct reading *reading)
{
    return *(const double *)((const char *)reading + rig->offset);
}

static void conform(const struct rig *rig)
{
    const struct meter_ops *ops = rig->ops;
    print_message("%s\n", ops->name);
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    rig->set(&node, 1);
    struct error err;
    AUTO(drop_meters) struct meters meters = {0};
    struct host *brief = scratch_host(node.folder);
    assert_works(meter_try(ops, brief, rig->argument, &meters, &err));
    drop_host(&brief);
    struct meter *meter = &meters.items[0];
    assert_true(meter->ops == ops && str_starts(meter->channels[0].id, ops->name));
    assert_true(meter->max_period_ns > 0 && meter->max_period_ns >= meter->min_period_ns);
    assert_int_equal(meter->channels[0].estimated, ops == &estimate_meter);
    assert_int_equal(meter->channels[0].scope == SCOPE_NODE, ops->whole_node);

    struct reading out[CHANNEL_LIMIT];
    assert_works(meter_take(meter, 1, out, &err));
    assert_int_equal(ops->metered, !isnan(out->energy_j) || !isnan(out->power_w));
    assert_near(value_of(rig, out), rig->first, 1e-6);

    rig->set(&node, 0);
    err.message[0] = '\0';
    assert_int_equal(meter_take(meter, 2, out, &err), -1);
    assert_true(reading_is_gap(out) && err.message[0]);

    rig->set(&node, 2);
    assert_works(meter_take(meter, 3, out, &err));
    assert_near(value_of(rig, out), rig->later, 1e-6);
    assert_int_equal(out->breaks, 0);
    assert_int_equal(chdir("/"), 0);
}

TEST(every_backend_reads_fails_as_a_gap_and_recovers)
{
    assert_null(meter_backends[COUNT_OF(rigs)]);
    for (size_t i = 0; i < COUNT_OF(rigs); i++) {
        assert_ptr_equal(rigs[i].ops, meter_backends[i]);
        conform(&rigs[i]);
    }
}

TEST(every_backend_says_what_is_missing)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("FAKE_NVML_INIT_STATUS", "9", 1);
    AUTO(drop_json) json_t *survey = meters_survey(node.host);
    size_t listed = 0;
    for (const struct meter_ops *const *ops = meter_backends; *ops; ops++) {
        if ((*ops)->argument_name)
            continue;
        struct error err;
        AUTO(drop_meters) struct meters meters = {0};
        assert_int_equal(meter_try(*ops, node.host, NULL, &meters, &err), -1);
        assert_true(err.kind == ERR_UNAVAILABLE && !meters.count);
        const json_t *item = json_array_get(survey, listed++);
        assert_string_equal(json_get_text(item, "name"), (*ops)->name);
        assert_true(json_is_false(json_object_get(item, "available")));
        assert_true(json_get_text(item, "problem") && json_get_text(item, "remedy"));
    }
    assert_int_equal(json_array_size(survey), listed);
}

TEST(the_survey_believes_only_a_reading)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    set_rapl(&node, 1);
    set_ipmi(&node, 0);
    AUTO(drop_json) json_t *survey = meters_survey(node.host);
    AUTO(drop_memory) char *text = json_canonical(survey);
    assert_contains(text, "\"available\":true,\"channels\":[\"rapl/package-0\"]");
    assert_contains(text,
                    "\"available\":false,\"channels\":[],\"gives_energy\":true,\"name\":\"ipmi\"");
    assert_contains(text, "deactivated");
}

static json_t *sample(const struct fake_node *node)
{
    struct error err;
    AUTO(drop_sampler) struct sampler *sampler = NULL;
    assert_works(sampler_open(node->host, &(struct sampler_config){.interval_ns = NS_PER_S},
                              &sampler, &err));
    sampler_start(sampler);
    clock_sleep_ns(20 * NS_PER_MS);
    return sampler_stop(sampler);
}

TEST(a_dead_bmc_leaves_the_total_to_the_parts)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("FAKE_NVML_GPUS", "1", 1);
    set_ipmi(&node, 1);
    AUTO(drop_json) json_t *whole = sample(&node);
    assert_near(json_get_number(whole, "mean_power_w"), 300, 1e-6);
    bmc.length = 18;
    AUTO(drop_json) json_t *parts = sample(&node);
    assert_string_equal(json_get_text(parts, "boundary"), "device");
    AUTO(drop_memory) char *text = json_canonical(parts);
    assert_contains(text, "ipmi is left out: the BMC's answer is not");
}

TEST(perf_stands_in_only_when_rapl_cannot_be_opened)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    set_perf(&node, 1);
    AUTO(drop_json) json_t *without = sample(&node);
    assert_string_equal(json_get_text(json_array_get(json_object_get(without, "meters"), 0), "id"),
                        "perf/package-0");
    set_rapl(&node, 1);
    AUTO(drop_json) json_t *with = sample(&node);
    AUTO(drop_memory) char *text = json_canonical(with);
    assert_null(strstr(text, "perf"));

    struct error err;
    AUTO(drop_meters) struct meters meters = {0};
    perf.open_error = EACCES;
    assert_fails(meter_try(&perf_meter, node.host, NULL, &meters, &err), "Permission denied");
    assert_contains(err.hint, "perf_event_paranoid=0");
    perf_open_stand_in = NULL;
    assert_fails(meter_try(&perf_meter, node.host, NULL, &meters, &err), "RACKDYNO_SYSROOT");
}

TEST(perf_reads_each_die_of_intels_but_an_amd_package_once)
{
    static const char *const vendors[] = {"vendor_id : AuthenticAMD", "vendor_id : GenuineIntel"};
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    set_perf(&node, 1);
    perf.open_error = 0;
    fake_write(&node, "4,12", PMU "/cpumask");
    for (int cpu = 4; cpu <= 12; cpu += 8)
        fake_write(&node, "0", "sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
    for (size_t i = 0; i < COUNT_OF(vendors); i++) {
        struct error err;
        AUTO(drop_meters) struct meters meters = {0};
        fake_write(&node, vendors[i], "proc/cpuinfo");
        assert_works(meter_try(&perf_meter, node.host, NULL, &meters, &err));
        assert_int_equal(meters.items[0].channel_count, i + 1);
    }
}

TEST(an_apu_holds_its_cpu_wherever_it_is_on_the_bus)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    set_rapl(&node, 1);
    set_amdgpu(&node, 1);
    fake_amd_gpu(&node, 1, "0x164e", "50000000");
    fake_write(&node, "vddnb", "sys/class/drm/card7/device/hwmon/hwmon3/in1_label");
    AUTO(drop_json) json_t *summary = sample(&node);
    AUTO(drop_memory) char *scopes = json_canonical(json_object_get(summary, "scopes"));
    assert_string_equal(scopes, "[\"module\",\"gpu\"]");
}

TEST(specs_are_checked_without_a_device)
{
    struct error err;
    assert_works(meter_spec_check("file:/absent", &err));
    assert_works(meter_spec_check("command:echo a:b", &err));
    assert_works(meter_spec_check("estimate:90.5, 400", &err));
    assert_fails(meter_spec_check("rapel", &err), "unknown meter");
    assert_fails(meter_spec_check("rapl:0", &err), "takes nothing");
    assert_fails(meter_spec_check("command: ", &err), "needs");
    assert_fails(meter_spec_check("estimate:400", &err), "two numbers");
    assert_fails(meter_spec_check("estimate:400,90", &err), "at most");
    assert_contains(err.hint, "estimate:IDLE_W,FULL_W");
}

RUN_TESTS(CASE(every_backend_reads_fails_as_a_gap_and_recovers),
          CASE(every_backend_says_what_is_missing), CASE(the_survey_believes_only_a_reading),
          CASE(a_dead_bmc_leaves_the_total_to_the_parts),
          CASE(perf_stands_in_only_when_rapl_cannot_be_opened),
          CASE(perf_reads_each_die_of_intels_but_an_amd_package_once),
          CASE(an_apu_holds_its_cpu_wherever_it_is_on_the_bus),
          CASE(specs_are_checked_without_a_device))
