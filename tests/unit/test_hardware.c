#include "fake_node.h"

#include "device/hardware.h"

static void assert_class(const struct fake_node *node, const struct gpus *gpus, const char *class)
{
    AUTO(drop_json) json_t *hardware = hardware_describe(node->host, gpus);
    assert_string_equal(json_get_text(hardware, "class"), class);
}

TEST(cores_are_physical)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    fake_write(&node, "model\t\t: 106\nmodel name\t: Intel(R) Xeon(R) Gold 6326 CPU @ 2.90GHz",
               "proc/cpuinfo");
    fake_write(&node, "MemTotal:       263717412 kB", "proc/meminfo");
    for (int cpu = 0; cpu < 8; cpu++) {
        AUTO(drop_memory) char *siblings = xformat("%d,%d", cpu % 4, cpu % 4 + 4);
        fake_write(&node, siblings, "sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
                   cpu);
        fake_write(&node, cpu % 2 ? "1" : "0",
                   "sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
    }
    struct error err;
    AUTO(drop_gpus) struct gpus gpus = {0};
    assert_works(gpus_list(node.host, &gpus, &err));
    assert_class(&node, &gpus, "2 x Xeon Gold 6326, 4 cores, 256 GiB, 4 x NVIDIA A100-SXM4-40GB");
}

TEST(memory_rounds_up_to_its_nominal_size)
{
    static const char *const cases[][2] = {
        {"268435456", "256"}, {"263717412", "256"}, {"247200000", "256"}, {"268435460", "384"},
        {"196600000", "192"}, {"1400000", "1.5"},   {"500000", "1"},
    };
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_memory) char *line = xformat("MemTotal: %s kB", cases[i][0]);
        AUTO(drop_memory) char *class = xformat("unknown CPU, %s GiB", cases[i][1]);
        fake_write(&node, line, "proc/meminfo");
        assert_class(&node, &(struct gpus){0}, class);
    }
}

TEST(cpuinfo_alone_will_do)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    fake_write(&node, "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: 0xd4f",
               "proc/cpuinfo");
    assert_class(&node, &(struct gpus){0}, "Arm 0x41:0xd4f");
    fake_write(&node,
               "model name : AMD EPYC 7763 64-Core Processor\nphysical id : 0\ncore id : 0\n\n"
               "physical id : 1\ncore id : 0\n\nphysical id : 1\ncore id : 0",
               "proc/cpuinfo");
    assert_class(&node, &(struct gpus){0}, "2 x EPYC 7763 64-Core, 2 cores");
}

TEST(unknown_is_null)
{
    static const char *const keys[] = {"cpu_model",    "sockets",   "cores",
                                       "memory_bytes", "gpu_model", "gpu_memory_bytes"};
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    AUTO(drop_json) json_t *hardware = hardware_describe(node.host, &(struct gpus){0});
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_true(json_is_null(json_object_get(hardware, keys[i])));
}

RUN_TESTS(CASE(cores_are_physical), CASE(memory_rounds_up_to_its_nominal_size),
          CASE(cpuinfo_alone_will_do), CASE(unknown_is_null))
