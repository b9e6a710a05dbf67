#include "fake_knobs.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "knob/journal.h"

struct fake_node fake_knobs_new(void)
{
    struct fake_node node = fake_node_new();
    scratch_write(node.folder, "cards/.keep", "");
    AUTO(drop_memory) char *cards = xformat("%s/cards", node.folder);
    setenv("FAKE_NVML_STATE", cards, 1);
    for (int i = 0; i < 2; i++) {
        fake_write(&node, "1000000", FAKE_POLICY "%d/cpuinfo_min_freq", i);
        fake_write(&node, "3000000", FAKE_POLICY "%d/cpuinfo_max_freq", i);
        fake_write(&node, "1000000", FAKE_POLICY "%d/scaling_min_freq", i);
        fake_write(&node, "3000000", FAKE_POLICY "%d/scaling_max_freq", i);
    }
    fake_write(&node, "1", FAKE_CPU "/cpufreq/boost");
    return node;
}

struct gpus fake_gpus(const struct fake_node *node)
{
    struct error err;
    struct gpus gpus = {0};
    assert_works(gpus_list(node->host, &gpus, &err));
    return gpus;
}

static double card_number(const struct fake_node *node, int index, int place)
{
    AUTO(drop_memory) char *line = host_line(node->host, "cards/GPU-local-%d", index);
    double number = NAN;
    for (char *cursor = line; cursor && place-- >= 0;)
        number = strtod(cursor, &cursor);
    return number;
}

double fake_lock_mhz(const struct fake_node *node, int index)
{
    return card_number(node, index, 3);
}

double fake_limit_w(const struct fake_node *node, int index)
{
    return card_number(node, index, 4);
}

int fake_refuse(const struct fake_node *node, const char *path)
{
    AUTO(drop_memory) char *line = host_line(node->host, "%s", path);
    int fd = memfd_create("sealed", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    assert_true(dprintf(fd, "%s\n", line) > 0);
    assert_int_equal(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW), 0);
    AUTO(drop_memory) char *target = xformat("/proc/self/fd/%d", fd);
    unlinkat(node->host->root_fd, path, 0);
    assert_int_equal(symlinkat(target, node->host->root_fd, path), 0);
    return fd;
}

size_t fake_journal_size(const struct fake_node *node)
{
    AUTO(drop_strlist) struct strlist keys = {0};
    knob_journal_list(node->host, &keys);
    return keys.count;
}
