#include "fake_node.h"

#include "base/env.h"
#include "device/gpu.h"

/* "UUID=node_index" for each GPU, then "!" for each problem. */
static void assert_listing(const struct fake_node *node, const char *expected)
{
    struct error err;
    AUTO(drop_gpus) struct gpus gpus = {0};
    assert_works(gpus_list(node->host, &gpus, &err));
    AUTO(drop_strlist) struct strlist words = {0};
    for (size_t i = 0; i < gpus.count; i++)
        strlist_adopt(&words, xformat("%s=%u", gpus.items[i].uuid + strlen("GPU-local-"),
                                      gpus.items[i].node_index));
    for (size_t i = 0; i < gpus.problems.count; i++)
        strlist_add(&words, "!");
    AUTO(drop_memory) char *listing = strlist_join(&words, " ");
    assert_string_equal(listing, expected);
}

static void add_pci(const struct fake_node *node, unsigned bus, const char *vendor,
                    const char *class)
{
    fake_write(node, vendor, "sys/bus/pci/devices/0000:%02x:00.0/vendor", bus);
    fake_write(node, class, "sys/bus/pci/devices/0000:%02x:00.0/class", bus);
    fake_write(node, bus < 0x30 ? "0" : "1", "sys/bus/pci/devices/0000:%02x:00.0/numa_node", bus);
}

TEST(order_is_pci_whatever_nvml_says)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("FAKE_NVML_REVERSED", "1", 1);
    assert_listing(&node, "0=0 1=1 2=2 3=3");
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);
    assert_listing(&node, "0=0");
}

TEST(visible_devices_narrow_the_list)
{
    static const char *const cases[][2] = {
        {"3,1", "1=1 3=3"},
        {"GPU-local-2", "2=2"},
        {"MIG-local-1-1,MIG-local-1-0", "1=1"},
        {"MIG-GPU-local-1/3/0", "1=1"},
        {"", ""},
        {"NoDevFiles", ""},
        {"0,-1,2", "0=0"},
        {"2,7,1", "2=2 !"},
        {"GPU-local", "!"},
        {"1,1", "1=1"},
    };
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("FAKE_NVML_MIG", "1", 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv("CUDA_VISIBLE_DEVICES", cases[i][0], 1);
        assert_listing(&node, cases[i][1]);
    }
}

TEST(a_cgroup_does_not_renumber_the_node)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    add_pci(&node, 0x03, "0x1a03", "0x030000"); /* the BMC's display */
    add_pci(&node, 0x05, "0x10de", "0x068000"); /* an NVSwitch */
    for (unsigned k = 0; k < 4; k++)
        add_pci(&node, 0x1a + 0x10 * k, "0x10de", "0x030200");
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);
    setenv("FAKE_NVML_DENIED", "0", 1);
    assert_listing(&node, "1=1");
    setenv("FAKE_NVML_CGROUP", "2,3", 1);
    assert_listing(&node, "2=2");

    struct error err;
    AUTO(drop_gpus) struct gpus gpus = {0};
    assert_works(gpus_list(node.host, &gpus, &err));
    assert_string_equal(gpus.items[0].pci_address, "0000:3a:00.0");
    assert_int_equal(gpus.items[0].numa_node, 1);
}

TEST(a_job_has_only_the_gpus_that_it_was_given)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("SLURM_JOB_ID", "7", 1);
    assert_listing(&node, "");
    setenv("SLURM_JOB_GPUS", "1,3", 1);
    assert_listing(&node, "1=1 3=3");
}

TEST(a_lost_gpu_is_a_problem_and_keeps_its_number)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("FAKE_NVML_LOST", "1", 1);
    assert_listing(&node, "0=0 2=2 3=3 !");
    setenv("CUDA_VISIBLE_DEVICES", "2", 1);
    assert_listing(&node, "2=2");
}

TEST(no_driver_is_unavailable_and_a_broken_one_is_not)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    struct error err;
    AUTO(drop_gpus) struct gpus gpus = {0};
    setenv("FAKE_NVML_INIT_STATUS", "9", 1);
    assert_fails(gpus_list(node.host, &gpus, &err), "not loaded");
    assert_int_equal(err.kind, ERR_UNAVAILABLE);
    setenv("FAKE_NVML_INIT_STATUS", "18", 1);
    assert_fails(gpus_list(node.host, &gpus, &err), "differ in version");
    assert_int_equal(err.kind, ERR_SYSTEM);
    setenv("RACKDYNO_NVML", "libm.so.6", 1);
    assert_fails(gpus_list(node.host, &gpus, &err), "has no nvmlInit_v2");
    setenv("RACKDYNO_NVML", "/absent/nvml.so", 1);
    assert_fails(gpus_list(node.host, &gpus, &err), "/absent/nvml.so");
    assert_int_equal(err.kind, ERR_UNAVAILABLE);
}

TEST(find_takes_an_index_or_a_uuid)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("FAKE_NVML_GPUS", "12", 1);
    setenv("CUDA_VISIBLE_DEVICES", "1,10,11", 1);
    struct error err;
    AUTO(drop_gpus) struct gpus gpus = {0};
    assert_works(gpus_list(node.host, &gpus, &err));
    const struct gpu *gpu;
    assert_works(gpus_find(&gpus, "10", &gpu, &err));
    assert_string_equal(gpu->uuid, "GPU-local-10");
    assert_works(gpus_find(&gpus, "GPU-local-1", &gpu, &err));
    assert_int_equal(gpu->node_index, 1);
    assert_fails(gpus_find(&gpus, "GPU-", &gpu, &err), "several");
    assert_fails(gpus_find(&gpus, "0", &gpu, &err), "no GPU '0'");
}

TEST(a_child_stays_in_our_mig_instance)
{
    AUTO(drop_fake_node) struct fake_node node = fake_node_new();
    setenv("FAKE_NVML_MIG", "2", 1);
    setenv("CUDA_VISIBLE_DEVICES", "0,MIG-local-2-1", 1);
    struct error err;
    AUTO(drop_gpus) struct gpus gpus = {0};
    AUTO(drop_strlist) struct strlist env = {0};
    assert_works(gpus_list(node.host, &gpus, &err));
    assert_true(gpus.items[1].partitioned && !gpus.items[0].partitioned);
    gpu_confine_env(&gpus.items[0], &env);
    assert_true(strlist_has(&env, "CUDA_VISIBLE_DEVICES=GPU-local-0"));
    gpu_confine_env(&gpus.items[1], &env);
    assert_true(strlist_has(&env, "CUDA_VISIBLE_DEVICES=MIG-local-2-1"));
}

RUN_TESTS(CASE(order_is_pci_whatever_nvml_says), CASE(visible_devices_narrow_the_list),
          CASE(a_cgroup_does_not_renumber_the_node),
          CASE(a_job_has_only_the_gpus_that_it_was_given),
          CASE(a_lost_gpu_is_a_problem_and_keeps_its_number),
          CASE(no_driver_is_unavailable_and_a_broken_one_is_not),
          CASE(find_takes_an_index_or_a_uuid), CASE(a_child_stays_in_our_mig_instance))
