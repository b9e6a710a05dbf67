#include "device/gpu_amd.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>

#include "base/env.h"
#include "base/file.h"

#define DRM "sys/class/drm"
#define KFD_NODES "sys/class/kfd/kfd/topology/nodes"

struct card {
    struct gpu gpu;
    char folder[64];
    bool two_dies;
    bool hidden; /* a cgroup or a container keeps it from us, so the runtime does not number it */
    bool chosen;
    size_t rank; /* in the runtime's order */
};

struct cards {
    struct card *items;
    size_t count;
};

static void drop_cards(struct cards *cards)
{
    free(cards->items);
}

static void read_address(const struct host *host, const char *name, struct card *card)
{
    static const char key[] = "PCI_SLOT_NAME=";
    AUTO(drop_memory) char *event = host_line(host, "%s/uevent", card->folder);
    const char *found = event ? strstr(event, key) : NULL;
    const char *address = found ? found + strlen(key) : name;
    snprintf(card->gpu.pci_address, sizeof card->gpu.pci_address, "%.*s",
             (int)strcspn(address, "\n"), address);
}

static int by_address(const void *a, const void *b)
{
    const char *left = ((const struct card *)a)->gpu.pci_address;
    const char *right = ((const struct card *)b)->gpu.pci_address;
    return strlen(left) != strlen(right) ? (int)strlen(left) - (int)strlen(right)
                                         : strcmp(left, right);
}

/* Fills in the folders and addresses. The older radeon driver has no gpu_busy_percent. */
static void find_cards(const struct host *host, struct cards *cards)
{
    AUTO(drop_strlist) struct strlist names = {0};
    host_list(host, DRM, "card", &names);
    for (size_t i = 0; i < names.count; i++) {
        struct card card = {.gpu.vendor = GPU_AMD};
        snprintf(card.folder, sizeof card.folder, DRM "/%s/device", names.items[i]);
        AUTO(drop_memory) char *vendor = host_line(host, "%s/vendor", card.folder);
        AUTO(drop_memory) char *busy = xformat("%s/gpu_busy_percent", card.folder);
        if (strchr(names.items[i], '-') || !str_equal(vendor, "0x1002") ||
            faccessat(host->root_fd, busy, F_OK, 0) < 0)
            continue;
        read_address(host, names.items[i], &card);
        *APPEND(cards->items, cards->count) = card;
    }
    array_sort(cards->items, cards->count, sizeof *cards->items, by_address);
}

size_t amd_gpus_installed(const struct host *host)
{
    AUTO(drop_cards) struct cards cards = {0};
    find_cards(host, &cards);
    return cards.count;
}

char *amd_gpu_folder(const struct host *host, const char *pci_address)
{
    AUTO(drop_cards) struct cards cards = {0};
    find_cards(host, &cards);
    for (size_t i = 0; i < cards.count; i++)
        if (str_equal(cards.items[i].gpu.pci_address, pci_address))
            return xstrdup(cards.items[i].folder);
    return NULL;
}

char *amd_gpu_hwmon(const struct host *host, const char *folder)
{
    if (!folder)
        return NULL;
    AUTO(drop_memory) char *parent = xformat("%s/hwmon", folder);
    AUTO(drop_strlist) struct strlist names = {0};
    host_list(host, parent, "hwmon", &names);
    return names.count ? path_join(parent, names.items[0]) : NULL;
}

static void describe(const struct host *host, struct card *card)
{
    struct gpu *gpu = &card->gpu;
    AUTO(drop_memory) char *id = host_line(host, "%s/unique_id", card->folder);
    AUTO(drop_memory) char *product = host_line(host, "%s/product_name", card->folder);
    AUTO(drop_memory) char *device = host_line(host, "%s/device", card->folder);
    /* The runtime spells a UUID with 16 digits. Not every card has one. */
    unsigned long long number = id ? strtoull(id, NULL, 16) : 0;
    if (number)
        snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-%016llx", number);
    else
        snprintf(gpu->uuid, sizeof gpu->uuid, "PCI-%s", gpu->pci_address);
    if (product && product[0])
        snprintf(gpu->model, sizeof gpu->model, "%s", product);
    else
        snprintf(gpu->model, sizeof gpu->model, "AMD GPU %s", device ? device : "of unknown type");
    gpu->numa_node = (int)host_integer(host, -1, "%s/numa_node", card->folder);
    gpu->memory_bytes = (uint64_t)host_integer(host, 0, "%s/mem_info_vram_total", card->folder);
    card->two_dies =
        str_equal(device, "0x7408") || str_equal(device, "0x740c") || strstr(gpu->model, "MI250");
    AUTO(drop_memory) char *mode = host_line(host, "%s/current_compute_partition", card->folder);
    gpu->partitioned = mode && str_ends(mode, "PX") && !str_equal(mode, "SPX");
    /* Only APUs have a north bridge voltage, but the MI300A is one without it. */
    AUTO(drop_memory) char *hwmon = amd_gpu_hwmon(host, card->folder);
    AUTO(drop_memory) char *rail = hwmon ? host_line(host, "%s/in1_label", hwmon) : NULL;
    gpu->includes_cpu = str_equal(rail, "vddnb") || str_equal(device, "0x74a0");
}

/* The runtime takes the GPUs in the order of the kernel's compute topology, which need not be
 * PCI's, and skips those whose render node it cannot open. */
static void find_rank(const struct host *host, const struct strlist *nodes, struct card *card)
{
    card->rank = nodes->count + card->gpu.node_index;
    AUTO(drop_memory) char *drm = xformat("%s/drm", card->folder);
    AUTO(drop_strlist) struct strlist render = {0};
    host_list(host, drm, "renderD", &render);
    if (!render.count)
        return;
    AUTO(drop_memory) char *device = xformat("dev/dri/%s", render.items[0]);
    card->hidden = faccessat(host->root_fd, device, R_OK | W_OK, 0) < 0 &&
                   (errno != ENOENT || faccessat(host->root_fd, "dev/dri", F_OK, 0) == 0);
    AUTO(drop_memory) char *line =
        xformat("drm_render_minor %s\n", render.items[0] + strlen("renderD"));
    for (size_t i = 0; i < nodes->count; i++) {
        AUTO(drop_memory) char *facts =
            host_line(host, KFD_NODES "/%s/properties", nodes->items[i]);
        AUTO(drop_memory) char *lines = xformat("%s\n", facts ? facts : "");
        if (strstr(lines, line))
            card->rank = i;
    }
}

static void survey(const struct host *host, struct cards *cards)
{
    find_cards(host, cards);
    AUTO(drop_strlist) struct strlist nodes = {0};
    host_list(host, KFD_NODES, "", &nodes);
    unsigned apus = 0;
    for (size_t i = 0; i < cards->count; i++) {
        struct card *card = &cards->items[i];
        card->gpu.node_index = (unsigned)i;
        describe(host, card);
        if (card->gpu.includes_cpu)
            card->gpu.socket = apus++;
        find_rank(host, &nodes, card);
        if (i && card->two_dies && card[-1].two_dies && !card[-1].gpu.second_die) {
            card->gpu.second_die = true;
            memcpy(card->gpu.twin_address, card[-1].gpu.pci_address, sizeof card->gpu.twin_address);
            memcpy(card[-1].gpu.twin_address, card->gpu.pci_address, sizeof card->gpu.twin_address);
        }
    }
    for (size_t i = 0; i < cards->count; i++)
        for (size_t k = 0; k < cards->count; k++)
            cards->items[i].gpu.runtime_index +=
                !cards->items[k].hidden && cards->items[k].rank < cards->items[i].rank;
}

static struct card *find_named(const struct cards *cards, const char *word)
{
    for (size_t i = 0; i < cards->count; i++) {
        struct card *card = &cards->items[i];
        AUTO(drop_memory) char *index = xformat("%u", card->gpu.runtime_index);
        if (!card->hidden && (str_equal(word, index) || strcasecmp(word, card->gpu.uuid) == 0))
            return card;
    }
    return NULL;
}

/* The runtime and Slurm number each partition as a GPU, and we cannot tell whose a number is. So
 * any number stands for all the cards that we can open. False if no card is partitioned. */
static bool choose_partitioned(struct cards *cards)
{
    bool any = false;
    for (size_t i = 0; i < cards->count; i++)
        any = any || cards->items[i].gpu.partitioned;
    for (size_t i = 0; any && i < cards->count; i++)
        cards->items[i].chosen = !cards->items[i].hidden;
    return any;
}

/* As in the runtime, the list ends at the first entry that names no GPU. */
static void choose_visible(struct cards *cards, const char *variable, struct gpus *out)
{
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, env_get(variable) ? env_get(variable) : "", ", ");
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (str_equal(word, "-1") || str_equal(word, "NoDevFiles") || choose_partitioned(cards))
            return;
        struct card *card = find_named(cards, word);
        if (!card) {
            strlist_adopt(
                &out->problems,
                xformat("%s has '%s', which does not name one of the GPUs that we may use",
                        variable, word));
            return;
        }
        card->chosen = true;
    }
}

/* Slurm's node-wide ids matter only where no cgroup has already hidden the other GPUs. */
static void choose_allocated(struct cards *cards, const char *slurm_ids)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    strlist_split(&ids, slurm_ids ? slurm_ids : "", ",");
    size_t usable = 0;
    for (size_t i = 0; i < cards->count; i++)
        usable += !cards->items[i].hidden;
    for (size_t i = 0; i < cards->count; i++) {
        AUTO(drop_memory) char *id = xformat("%zu", i);
        cards->items[i].chosen =
            !cards->items[i].hidden && (!ids.count || usable <= ids.count || strlist_has(&ids, id));
    }
}

void amd_gpus_list(const struct host *host, const char *slurm_ids, struct gpus *out)
{
    static const char *const variables[] = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                            "CUDA_VISIBLE_DEVICES", NULL};
    AUTO(drop_cards) struct cards cards = {0};
    survey(host, &cards);
    const char *const *variable = variables;
    while (*variable && !getenv(*variable))
        variable++;
    if (*variable)
        choose_visible(&cards, *variable, out);
    else if (!choose_partitioned(&cards))
        choose_allocated(&cards, slurm_ids);
    for (size_t i = 0; i < cards.count; i++)
        if (cards.items[i].chosen)
            *APPEND(out->items, out->count) = cards.items[i].gpu;
}

void amd_gpu_confine_env(const struct gpu *gpu, struct strlist *env)
{
    AUTO(drop_memory) char *index = xformat("%u", gpu->runtime_index);
    env_set(env, "ROCR_VISIBLE_DEVICES", str_starts(gpu->uuid, "GPU-") ? gpu->uuid : index);
    /* HIP and OpenCL apply these to what is left, and Slurm may have set them. */
    env_set(env, "HIP_VISIBLE_DEVICES", "0");
    env_set(env, "CUDA_VISIBLE_DEVICES", "0");
    env_set(env, "GPU_DEVICE_ORDINAL", "0");
}
