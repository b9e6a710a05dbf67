/* The GPUs that this process may use, whoever made them. */
#pragma once

#include "device/host.h"

#define PCI_DEVICES "sys/bus/pci/devices"

enum gpu_vendor { GPU_NVIDIA, GPU_AMD };

struct gpu {
    enum gpu_vendor vendor;
    char uuid[96];
    char model[96];
    char pci_address[24]; /* "0000:3b:00.0", as sysfs spells it */
    /* Its place in the PCI order of all the node's GPUs, counting those that a cgroup hides or
     * that have stopped answering, as far as sysfs shows them. */
    unsigned node_index;
    int numa_node;          /* -1 if unknown */
    uint64_t memory_bytes;  /* 0 if unknown */
    bool partitioned;       /* by MIG or AMD's compute partitions, so its power is shared */
    char instance_uuid[96]; /* the first MIG instance that we were given by name, or "" */
    /* The rest is for AMD. */
    unsigned runtime_index; /* what ROCR_VISIBLE_DEVICES calls it, in this process */
    char twin_address[24];  /* of the other die of an MI250 card, or "" */
    bool second_die;        /* the twin's sensor gives the power of both */
    bool includes_cpu;      /* an APU, whose power sensor covers the whole socket */
    unsigned socket;        /* of an APU */
};

/* Starts as {0}. In PCI order. */
struct gpus {
    struct gpu *items;
    size_t count;
    struct strlist problems; /* a sentence for each GPU that is there but could not be listed */
    bool some_failed; /* a problem is a GPU's own, and not just a wrong name in the environment */
    bool order_in_doubt; /* chosen by index among unlike GPUs, which CUDA may number otherwise */
};

void drop_gpus(struct gpus *gpus);

/* Lists the GPUs, narrowed by CUDA_VISIBLE_DEVICES (indices, GPU UUIDs or MIG UUIDs) if it is set.
 * A node with no NVIDIA driver gives its AMD GPUs, narrowed by ROCR_VISIBLE_DEVICES.
 * Inside a Slurm job that was given no GPU there are none. ERR_UNAVAILABLE means that the node has
 * no GPU driver; the message says what was missing. A driver that hangs is given up on. */
MUST_CHECK int gpus_list(const struct host *host, struct gpus *out, struct error *err);

/* For when gpus_list() has failed with `err`. Returns how many GPUs should have had a driver: the
 * `promised` ones of the scheduler, else those on the PCI bus. If there are any, ERR_UNAVAILABLE
 * becomes ERR_SYSTEM. GPUs of other makers, or hidden by an empty CUDA_VISIBLE_DEVICES, need none.
 * Nor do promised ones of which there is no other sign, neither a card nor a library. */
size_t gpus_blame_driver(const struct host *host, size_t promised, struct error *err);

bool gpus_any_partitioned(const struct gpus *gpus);
/* Whether some of the `promised` GPUs of a scheduler are missing from the list. A scheduler counts
 * each instance of a partitioned GPU, so there only a GPU that fails shows it. */
bool gpus_fall_short(const struct gpus *gpus, size_t promised);

/* How many GPUs sysfs shows, ours or not. It asks no driver. */
size_t gpus_installed(const struct host *host);

/* Finds the GPU that a user means by --gpu: a UUID, the start of one, or a `node_index`. */
MUST_CHECK int gpus_find(const struct gpus *gpus, const char *word, const struct gpu **out,
                         struct error *err);

/* The GPUs that `words` name, as gpus_find() reads them, each once. */
MUST_CHECK int gpus_choose(const struct host *host, const struct strlist *words, struct gpus *out,
                           struct error *err);

/* Changes `env` so that a child sees this GPU alone, named by its UUID or its instance's. */
void gpu_confine_env(const struct gpu *gpu, struct strlist *env);
