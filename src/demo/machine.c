#include "demo/machine.h"

#include <math.h>

#include "base/hash.h"
#include "demo/faults.h"

#define CPU_MODEL "Simulated CPU 32C"
#define GIB (INT64_C(1) << 30)
enum { GPU_LIMIT_W = 400, GPU_HOTTEST_C = 87 };

/* Racks differ a little, and the room changes from week to week. */
static double inlet_c(const struct demo *demo, const struct demo_node *node, int week)
{
    return 23 + 2 * demo_chance(demo, "inlet %s", node->rack) +
           2 * demo_chance(demo, "room %d", week);
}

struct operating_point machine_cpu(const struct demo *demo, const struct demo_node *node,
                                   enum demo_work work, int week)
{
    static const double load_w[] = {[WORK_FLOPS] = 188, [WORK_MEMORY] = 142, [WORK_NETWORK] = 24};
    double silicon = demo_chance(demo, "silicon %s", node->name);
    double air_c = inlet_c(demo, node, week);
    double pace = 1 + 0.018 * silicon - 0.0008 * (air_c - 23);
    if (work == WORK_FLOPS && fault_has_new_bios(demo, node, week))
        pace *= 0.89;
    struct operating_point point = {
        .idle_power_w = DEMO_CPU_IDLE_W,
        .power_w = DEMO_CPU_IDLE_W + load_w[work] * pace * pace * (1 - 0.06 * silicon),
        .clock_mhz = 2900 * pace,
        .util_pct = work == WORK_NETWORK ? 12 : 100,
    };
    point.temp_c = air_c + point.power_w * (0.18 + 0.015 * demo_chance(demo, "fan %s", node->name));
    double board = demo_chance(demo, "board %s", node->name);
    if (work == WORK_FLOPS)
        point.speed = DEMO_CORES * 32 * 0.92 * point.clock_mhz / 1000;
    else if (work == WORK_MEMORY)
        point.speed =
            322 * (1 + 0.005 * board) * (1 - 0.035 * fault_memory_decay(demo, node, week));
    else
        point.speed = 23.4 * (1 + 0.002 * board);
    return point;
}

/* Power goes with the clock and the square of the voltage, which is flat up to a threshold. */
static double gpu_power_w(double clock_mhz, double leakage)
{
    double voltage = 1 + fmax(0, clock_mhz - 1020) * 0.00085;
    return (92 + 0.13 * clock_mhz * voltage * voltage) * leakage;
}

struct operating_point machine_gpu(const struct demo *demo, const struct demo_node *node,
                                   unsigned gpu, double locked_mhz, int week)
{
    double silicon = demo_chance(demo, "silicon %s %u", node->name, gpu);
    double air_c = inlet_c(demo, node, week);
    double leakage = 0.955 - 0.025 * silicon;
    double c_per_w = 0.105 + 0.004 * gpu + 0.008 * demo_chance(demo, "fan %s %u", node->name, gpu);
    if (fault_has_hot_gpu(demo, node, gpu, week))
        c_per_w = 0.235;
    double top_mhz = DEMO_GPU_TOP_MHZ * (0.985 + 0.015 * silicon - 0.0008 * (air_c - 23));
    struct operating_point point = {
        .idle_power_w = DEMO_GPU_IDLE_W,
        .clock_mhz = locked_mhz > 0 ? locked_mhz : top_mhz,
        .util_pct = 100,
        .throttled = locked_mhz > 0 ? "clock_setting" : NULL,
    };
    while (air_c + c_per_w * gpu_power_w(point.clock_mhz, leakage) > GPU_HOTTEST_C) {
        point.clock_mhz -= 1;
        point.throttled = "sw_thermal";
    }
    point.power_w = gpu_power_w(point.clock_mhz, leakage);
    point.temp_c = air_c + c_per_w * point.power_w;
    point.speed = 13.4 * point.clock_mhz;
    return point;
}

double machine_wall_w(const struct demo_node *node, double extra_w)
{
    double parts_w = DEMO_SOCKETS * DEMO_CPU_IDLE_W + node->gpu_count * DEMO_GPU_IDLE_W + extra_w;
    double board_w = node->gpu_count ? 210 : 95;
    return (parts_w + board_w) / 0.94;
}

static int64_t memory_gib(const struct demo_node *node)
{
    return node->gpu_count ? 512 : 256;
}

json_t *machine_hardware(const struct demo_node *node)
{
    AUTO(drop_text) struct text class = {0};
    text_format(&class, "%d x " CPU_MODEL ", %d cores, %d GiB", DEMO_SOCKETS, DEMO_CORES,
                (int)memory_gib(node));
    if (node->gpu_count)
        text_format(&class, ", %u x " DEMO_GPU_MODEL, node->gpu_count);
    json_t *hardware = json_object();
    json_put_text(hardware, "cpu_model", CPU_MODEL);
    json_put_integer(hardware, "sockets", DEMO_SOCKETS);
    json_put_integer(hardware, "cores", DEMO_CORES);
    json_put_integer(hardware, "memory_bytes", memory_gib(node) * GIB);
    json_put_text(hardware, "gpu_model", node->gpu_count ? DEMO_GPU_MODEL : NULL);
    json_put_integer(hardware, "gpu_count", node->gpu_count);
    json_object_set_new(hardware, "gpu_memory_bytes",
                        node->gpu_count ? json_integer(80 * GIB) : json_null());
    json_put_text(hardware, "class", text_str(&class));
    return hardware;
}

char *machine_gpu_uuid(const struct demo *demo, const struct demo_node *node, unsigned gpu)
{
    return xformat("GPU-simulated-%s", hash_hex(demo_sequence(demo, node->name) + gpu, 12).text);
}

static void put_gpu_fact(json_t *state, unsigned gpu, const char *name, json_t *value)
{
    AUTO(drop_memory) char *key = xformat("gpu%u.%s", gpu, name);
    json_object_set_new(state, key, value);
}

json_t *machine_state(const struct demo *demo, const struct demo_node *node, int week)
{
    bool new_bios = fault_has_new_bios(demo, node, week);
    json_t *state = json_object();
    json_put_text(state, "cpu.model", CPU_MODEL);
    json_put_text(state, "cpu.governor", "performance");
    json_put_bool(state, "cpu.boost", !new_bios);
    json_put_integer(state, "memory.total_bytes", memory_gib(node) * GIB);
    json_put_text(state, "bios.version", new_bios ? "2.4.0" : "2.1.3");
    /* An update of every node, which harms none. */
    json_put_text(state, "kernel.release", week < demo->weeks / 3 ? "5.14.0-427" : "5.14.0-503");
    json_put_text(state, "ib.mlx5_0.port1.rate", "200 Gb/sec (4X HDR)");
    if (node->gpu_count)
        json_put_text(state, "nvidia.driver", "570.86.15");
    for (unsigned gpu = 0; gpu < node->gpu_count; gpu++) {
        AUTO(drop_memory) char *uuid = machine_gpu_uuid(demo, node, gpu);
        put_gpu_fact(state, gpu, "model", json_text(DEMO_GPU_MODEL));
        put_gpu_fact(state, gpu, "uuid", json_text(uuid));
        put_gpu_fact(state, gpu, "power_limit_w", json_integer(GPU_LIMIT_W));
        put_gpu_fact(state, gpu, "pcie_width", json_integer(16));
    }
    return state;
}
