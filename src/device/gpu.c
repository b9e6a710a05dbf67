#include "device/gpu.h"

#include <string.h>

#include "base/env.h"
#include "base/quantity.h"
#include "device/gpu_amd.h"
#include "device/gpu_nvidia.h"
#include "device/nvml.h"

/* Every GPU that the driver counts, and which of them are ours. */
struct survey {
    struct nvidia_gpu *items;
    size_t count;
    bool *chosen;
};

static void drop_survey(struct survey *survey)
{
    free(survey->items);
    free(survey->chosen);
}

void drop_gpus(struct gpus *gpus)
{
    free(gpus->items);
    drop_strlist(&gpus->problems);
    *gpus = (struct gpus){0};
}

/* Addresses are hexadecimal, and only the domain varies in width. */
static bool pci_before(const char *a, const char *b)
{
    return strlen(a) != strlen(b) ? strlen(a) < strlen(b) : strcmp(a, b) < 0;
}

/* A GPU that did not tell its address keeps its place, since NVML's order is normally PCI's. */
static void sort_by_address(struct survey *survey)
{
    struct nvidia_gpu *items = survey->items;
    for (size_t i = 0; i < survey->count; i++) {
        for (size_t k = i + 1; items[i].gpu.pci_address[0] && k < survey->count; k++) {
            if (items[k].gpu.pci_address[0] &&
                pci_before(items[k].gpu.pci_address, items[i].gpu.pci_address)) {
                struct nvidia_gpu later = items[i];
                items[i] = items[k];
                items[k] = later;
            }
        }
    }
}

/* Class 03 is a display controller, which leaves out NVSwitches and the cards' audio. */
static void list_cards(const struct host *host, struct strlist *cards)
{
    AUTO(drop_strlist) struct strlist devices = {0};
    host_list(host, PCI_DEVICES, "", &devices);
    for (size_t i = 0; i < devices.count; i++) {
        const char *address = devices.items[i];
        AUTO(drop_memory) char *vendor = host_line(host, PCI_DEVICES "/%s/vendor", address);
        if (!str_equal(vendor, "0x10de"))
            continue;
        AUTO(drop_memory) char *class = host_line(host, PCI_DEVICES "/%s/class", address);
        AUTO(drop_memory) char *parent = host_line(host, PCI_DEVICES "/%s/physfn/vendor", address);
        if (class && str_starts(class, "0x03") && !parent)
            strlist_add(cards, address);
    }
}

static void place_in_node(const struct host *host, struct survey *survey)
{
    AUTO(drop_strlist) struct strlist cards = {0};
    list_cards(host, &cards);
    bool all_shown = true;
    for (size_t i = 0; i < survey->count; i++)
        if (!survey->items[i].failed && !strlist_has(&cards, survey->items[i].gpu.pci_address))
            all_shown = false;
    for (size_t i = 0; i < survey->count; i++) {
        struct gpu *gpu = &survey->items[i].gpu;
        gpu->node_index = all_shown ? 0 : (unsigned)i;
        for (size_t k = 0; all_shown && k < cards.count; k++)
            gpu->node_index += pci_before(cards.items[k], gpu->pci_address);
        gpu->numa_node = (int)host_integer(host, -1, PCI_DEVICES "/%s/numa_node", gpu->pci_address);
    }
}

/* 2 if `word` is the UUID, 1 if it is the start of it, else 0. */
static int uuid_match(const char *uuid, const char *word)
{
    return !word[0] || !str_starts(uuid, word) ? 0 : str_equal(uuid, word) ? 2 : 1;
}

static struct nvidia_gpu *find_by_uuid(const struct survey *survey, const char *word)
{
    /* Drivers before 470 name an instance MIG-GPU-<its GPU's UUID>/<number>/<number>. */
    AUTO(drop_memory) char *uuid = str_starts(word, "MIG-GPU-")
                                       ? xstrndup(word + 4, strcspn(word + 4, "/"))
                                       : xformat("%s", word);
    struct nvidia_gpu *found = NULL;
    size_t matches = 0;
    for (size_t i = 0; i < survey->count; i++) {
        struct nvidia_gpu *item = &survey->items[i];
        int match = uuid_match(item->gpu.uuid, uuid);
        for (size_t k = 0; !match && k < MIG_INSTANCE_LIMIT; k++)
            match = uuid_match(item->instance_uuids[k], uuid);
        if (match == 2)
            return item;
        found = match ? item : found;
        matches += match != 0;
    }
    return matches == 1 ? found : NULL;
}

/* CUDA numbers the GPUs that it can open, so inside a cgroup 0 is the job's first. */
static struct nvidia_gpu *find_by_index(const struct survey *survey, int64_t index)
{
    for (size_t i = 0; i < survey->count; i++)
        if (!survey->items[i].hidden && index-- == 0)
            return &survey->items[i];
    return NULL;
}

/* Unless told otherwise CUDA puts the fastest first, and keeps PCI order only among equals. */
static bool cuda_may_reorder(const struct survey *survey)
{
    if (str_equal(env_get("CUDA_DEVICE_ORDER"), "PCI_BUS_ID"))
        return false;
    const char *model = NULL;
    bool mixed = false;
    bool all_chosen = true;
    for (size_t i = 0; i < survey->count; i++) {
        if (survey->items[i].failed)
            continue;
        mixed = mixed || (model && !str_equal(model, survey->items[i].gpu.model));
        model = survey->items[i].gpu.model;
        all_chosen = all_chosen && survey->chosen[i];
    }
    return mixed && !all_chosen;
}

/* As in CUDA, the list ends at the first entry that names no GPU. */
static void choose_visible(struct survey *survey, const char *visible, struct gpus *out)
{
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, visible, ", ");
    bool by_index = false;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        struct error not_a_number;
        int64_t index = -1;
        bool number = parse_integer(word, &index, &not_a_number) == 0;
        /* "-1" and Slurm's "NoDevFiles" are ways of saying "none". */
        if (index < 0 && !str_starts(word, "GPU-") && !str_starts(word, "MIG-"))
            break;
        struct nvidia_gpu *item =
            number ? find_by_index(survey, index) : find_by_uuid(survey, word);
        if (!item) {
            strlist_adopt(&out->problems, xformat("CUDA_VISIBLE_DEVICES has '%s', which does not "
                                                  "name one of the GPUs that answer",
                                                  word));
            break;
        }
        by_index = by_index || number;
        survey->chosen[item - survey->items] = true;
        if (str_starts(word, "MIG-") && !item->gpu.instance_uuid[0])
            snprintf(item->gpu.instance_uuid, sizeof item->gpu.instance_uuid, "%s", word);
    }
    out->order_in_doubt = by_index && cuda_may_reorder(survey);
}

static const char *slurm_gpu_ids(void)
{
    return env_get("SLURM_STEP_GPUS") ? env_get("SLURM_STEP_GPUS") : env_get("SLURM_JOB_GPUS");
}

/* Slurm's node-wide ids matter only where no cgroup has already hidden the other GPUs. */
static void choose_allocated(struct survey *survey)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    strlist_split(&ids, slurm_gpu_ids() ? slurm_gpu_ids() : "", ",");
    bool narrow = ids.count && find_by_index(survey, (int64_t)ids.count);
    for (size_t i = 0; i < survey->count; i++) {
        AUTO(drop_memory) char *id = xformat("%u", survey->items[i].gpu.node_index);
        survey->chosen[i] = !survey->items[i].hidden && (!narrow || strlist_has(&ids, id));
    }
}

int gpus_list(const struct host *host, struct gpus *out, struct error *err)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    bool given_none = !visible && env_get("SLURM_JOB_ID") && !slurm_gpu_ids();
    if (given_none && !getenv("ROCR_VISIBLE_DEVICES"))
        return 0;
    AUTO(drop_survey) struct survey survey = {0};
    if (nvidia_gpus_query(&survey.items, &survey.count, err) < 0) {
        if (err->kind != ERR_UNAVAILABLE || !amd_gpus_installed(host))
            return -1;
        amd_gpus_list(host, slurm_gpu_ids(), out);
        return 0;
    }
    if (given_none)
        return 0;
    survey.chosen = xcalloc(survey.count, sizeof *survey.chosen);
    sort_by_address(&survey);
    place_in_node(host, &survey);
    if (visible)
        choose_visible(&survey, visible, out);
    else
        choose_allocated(&survey);
    for (size_t i = 0; i < survey.count; i++) {
        if (survey.chosen[i] && survey.items[i].failed) {
            strlist_adopt(&out->problems, error_sentence(&survey.items[i].error));
            out->some_failed = true;
        } else if (survey.chosen[i]) {
            *APPEND(out->items, out->count) = survey.items[i].gpu;
        }
    }
    return 0;
}

/* Cards that are made for computing, unlike the VGA chip of a BMC or a desktop. */
static void count_accelerators(const struct host *host, size_t *amd, size_t *others)
{
    AUTO(drop_strlist) struct strlist devices = {0};
    host_list(host, PCI_DEVICES, "", &devices);
    for (size_t i = 0; i < devices.count; i++) {
        AUTO(drop_memory) char *class = host_line(host, PCI_DEVICES "/%s/class", devices.items[i]);
        if (!class || !(str_starts(class, "0x0302") || str_starts(class, "0x0380") ||
                        str_starts(class, "0x1200")))
            continue;
        AUTO(drop_memory) char *vendor =
            host_line(host, PCI_DEVICES "/%s/vendor", devices.items[i]);
        *amd += str_equal(vendor, "0x1002");
        *others += !str_equal(vendor, "0x1002") && !str_equal(vendor, "0x10de");
    }
}

size_t gpus_blame_driver(const struct host *host, size_t promised, struct error *err)
{
    AUTO(drop_strlist) struct strlist cards = {0};
    size_t amd = 0;
    size_t others = 0;
    list_cards(host, &cards);
    count_accelerators(host, &amd, &others);
    size_t count = cards.count ? cards.count : amd;
    if (promised && (count || (!others && nvml_installed())))
        count = promised;
    else if (str_equal(getenv("CUDA_VISIBLE_DEVICES"), ""))
        count = 0;
    if (!count || err->kind != ERR_UNAVAILABLE)
        return count;
    if (amd && !cards.count)
        error_set(err, ERR_SYSTEM, "the amdgpu driver shows none");
    err->kind = ERR_SYSTEM;
    error_wrap(err, "the node has %zu GPU%s", count, plural(count));
    error_hint(err, "load the driver, and see the kernel log%s",
               promised ? "" : "; to leave the GPUs out, set CUDA_VISIBLE_DEVICES to nothing");
    return count;
}

bool gpus_any_partitioned(const struct gpus *gpus)
{
    for (size_t i = 0; i < gpus->count; i++)
        if (gpus->items[i].partitioned)
            return true;
    return false;
}

bool gpus_fall_short(const struct gpus *gpus, size_t promised)
{
    return gpus->count < promised && (gpus->some_failed || !gpus_any_partitioned(gpus));
}

size_t gpus_installed(const struct host *host)
{
    AUTO(drop_strlist) struct strlist cards = {0};
    list_cards(host, &cards);
    return cards.count ? cards.count : amd_gpus_installed(host);
}

int gpus_find(const struct gpus *gpus, const char *word, const struct gpu **out, struct error *err)
{
    AUTO(drop_text) struct text choices = {0};
    size_t matches = 0;
    for (size_t i = 0; i < gpus->count; i++) {
        const struct gpu *gpu = &gpus->items[i];
        AUTO(drop_memory) char *index = xformat("%u", gpu->node_index);
        int match = str_equal(word, index) ? 2 : uuid_match(gpu->uuid, word);
        if (!match)
            match = uuid_match(gpu->instance_uuid, word);
        if (match)
            *out = gpu;
        if (match == 2)
            return 0;
        matches += match != 0;
        text_format(&choices, "%s%s (%.12s)", i ? ", " : "", index, gpu->uuid);
    }
    if (matches == 1)
        return 0;
    error_set(err, ERR_INPUT, matches ? "'%s' matches several GPUs" : "there is no GPU '%s' here",
              word);
    if (!gpus->count)
        return error_hint(err, "this process sees none: check CUDA_VISIBLE_DEVICES and --gres");
    return error_hint(err, "choose from %s", text_str(&choices));
}

void gpu_confine_env(const struct gpu *gpu, struct strlist *env)
{
    if (gpu->vendor == GPU_AMD)
        amd_gpu_confine_env(gpu, env);
    else
        env_set(env, "CUDA_VISIBLE_DEVICES",
                gpu->instance_uuid[0] ? gpu->instance_uuid : gpu->uuid);
}

int gpus_choose(const struct host *host, const struct strlist *words, struct gpus *out,
                struct error *err)
{
    AUTO(drop_gpus) struct gpus all = {0};
    if (gpus_list(host, &all, err) < 0)
        return -1;
    AUTO(drop_memory) bool *chosen = xcalloc(all.count, sizeof *chosen);
    for (size_t i = 0; i < words->count; i++) {
        const struct gpu *gpu;
        if (gpus_find(&all, words->items[i], &gpu, err) < 0)
            return all.problems.count ? error_hint(err, "%s", all.problems.items[0]) : -1;
        chosen[gpu - all.items] = true;
    }
    for (size_t i = 0; i < all.count; i++)
        if (chosen[i])
            *APPEND(out->items, out->count) = all.items[i];
    return 0;
}
