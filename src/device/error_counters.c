#include "device/error_counters.h"

#include "device/survey.h"

#define MEMORY_CONTROLLERS "sys/devices/system/edac/mc"

/* Newer GPUs count NVLink errors per link and not in total. Where both answer, the later wins. */
static const struct {
    const char *key;
    unsigned field;
    bool per_link;
} nvidia_counters[] = {
    {"ecc_corrected", NV_FIELD_ECC_CORRECTED, false},
    {"ecc_uncorrected", NV_FIELD_ECC_UNCORRECTED, false},
    {"row_remaps_corrected", NV_FIELD_REMAPS_CORRECTED, false},
    {"row_remaps_uncorrected", NV_FIELD_REMAPS_UNCORRECTED, false},
    {"row_remap_failed", NV_FIELD_REMAP_FAILED, false},
    {"pcie_replays", NV_FIELD_PCIE_REPLAYS, false},
    {"nvlink_flit_crc", NV_FIELD_NVLINK_FLIT_CRC, false},
    {"nvlink_data_crc", NV_FIELD_NVLINK_DATA_CRC, false},
    {"nvlink_replays", NV_FIELD_NVLINK_REPLAYS, false},
    {"nvlink_recoveries", NV_FIELD_NVLINK_RECOVERIES, false},
    {"nvlink_crc", NV_FIELD_LINK_CRC, true},
    {"nvlink_replays", NV_FIELD_LINK_REPLAYS, true},
    {"nvlink_recoveries", NV_FIELD_LINK_RECOVERIES, true},
};

/* Discards and waits are left out: congestion raises them on a sound link. */
static const struct {
    const char *name;
    int64_t top; /* where it stops, and does not wrap */
} port_counters[] = {
    {"symbol_error", 0xffff},
    {"link_downed", 0xff},
    {"link_error_recovery", 0xff},
    {"port_rcv_errors", 0xffff},
    {"local_link_integrity_errors", 0xf},
    {"excessive_buffer_overrun_errors", 0xf},
};

/* The sum over the first `scopes`, or -1. A sum that lacks a link for a passing reason would make
 * the next reading look like a rise, so any failure but "no such link" spoils it. */
static int64_t read_field(const struct survey *survey, unsigned id, unsigned scopes)
{
    struct nv_field fields[NV_LINK_LIMIT] = {0};
    for (unsigned i = 0; i < scopes; i++)
        fields[i] = (struct nv_field){.id = id, .scope = i};
    if (NV_TRY(survey->nvml, fields, survey->device, (int)scopes, fields) != NV_OK)
        return -1;
    int64_t sum = -1;
    for (const struct nv_field *field = fields; field < fields + scopes; field++) {
        if (field->status == NV_NOT_SUPPORTED || field->status == NV_INVALID_ARGUMENT)
            continue;
        bool wide = field->type == NV_VALUE_U64 || field->type == NV_VALUE_ULONG;
        uint64_t count = wide ? field->value.u64 : field->value.u32;
        if (field->status != NV_OK || !(wide || field->type == NV_VALUE_U32) ||
            count > INT64_MAX / NV_LINK_LIMIT)
            return -1;
        sum = (sum < 0 ? 0 : sum) + (int64_t)count;
    }
    return sum;
}

static void read_nvidia(struct survey *survey)
{
    for (size_t i = 0; i < COUNT_OF(nvidia_counters); i++)
        survey_count(survey, nvidia_counters[i].key,
                     read_field(survey, nvidia_counters[i].field,
                                nvidia_counters[i].per_link ? NV_LINK_LIMIT : 1));
}

static void read_amd(struct survey *survey, const char *folder)
{
    survey_count(survey, "ecc_corrected",
                 survey_labelled(survey, folder, "ras/umc_err_count", "ce:"));
    survey_count(survey, "ecc_uncorrected",
                 survey_labelled(survey, folder, "ras/umc_err_count", "ue:"));
    survey_count(survey, "pcie_replays",
                 host_integer(survey->host, -1, "%s/pcie_replay_count", folder));
}

static void read_aer(struct survey *survey, const char *folder)
{
    static const struct {
        const char *key, *file, *label;
    } totals[] = {
        {"aer_corrected", "aer_dev_correctable", "TOTAL_ERR_COR"},
        {"aer_nonfatal", "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL"},
        {"aer_fatal", "aer_dev_fatal", "TOTAL_ERR_FATAL"},
    };
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        survey_count(survey, totals[i].key,
                     survey_labelled(survey, folder, totals[i].file, totals[i].label));
}

static void read_gpu(struct survey *survey)
{
    AUTO(drop_memory) char *folder = xformat(PCI_DEVICES "/%s", survey->gpu->pci_address);
    if (survey->nvml)
        read_nvidia(survey);
    else if (survey->gpu->vendor == GPU_AMD)
        read_amd(survey, folder);
    read_aer(survey, folder);
}

static void read_ib_card(struct survey *survey, const char *card)
{
    AUTO(drop_memory) char *device = xformat(IB_DEVICES "/%s/device", card);
    AUTO(drop_memory) char *folder = xformat(IB_DEVICES "/%s/ports", card);
    AUTO(drop_strlist) struct strlist ports = {0};
    survey_prefix(survey, "ib.%s.", card);
    read_aer(survey, device);
    host_list(survey->host, folder, "", &ports);
    for (size_t i = 0; i < ports.count; i++) {
        survey_prefix(survey, "ib.%s.port%s.", card, ports.items[i]);
        for (size_t k = 0; k < COUNT_OF(port_counters); k++)
            survey_count(survey, port_counters[k].name,
                         host_integer(survey->host, -1, "%s/%s/counters/%s", folder, ports.items[i],
                                      port_counters[k].name));
    }
}

static void read_infiniband(struct survey *survey)
{
    AUTO(drop_strlist) struct strlist cards = {0};
    host_list(survey->host, IB_DEVICES, "", &cards);
    for (size_t i = 0; i < cards.count; i++)
        read_ib_card(survey, cards.items[i]);
}

static void read_edac(struct survey *survey)
{
    AUTO(drop_strlist) struct strlist controllers = {0};
    host_list(survey->host, MEMORY_CONTROLLERS, "mc", &controllers);
    for (size_t i = 0; i < controllers.count; i++) {
        const char *name = controllers.items[i];
        survey_prefix(survey, "edac.%s.", name);
        survey_count(survey, "ecc_corrected",
                     host_integer(survey->host, -1, MEMORY_CONTROLLERS "/%s/ce_count", name));
        survey_count(survey, "ecc_uncorrected",
                     host_integer(survey->host, -1, MEMORY_CONTROLLERS "/%s/ue_count", name));
    }
}

json_t *error_counters_read(const struct host *host, const struct gpus *gpus, bool gpus_only)
{
    json_t *counters = json_object();
    survey_gpus(host, gpus, read_gpu, counters);
    if (!gpus_only) {
        survey_node(host, read_infiniband, counters);
        survey_node(host, read_edac, counters);
    }
    return counters;
}

json_t *error_counters_rise(json_t *before, json_t *after)
{
    json_t *rises = json_object();
    const char *key;
    json_t *last;
    json_object_foreach (after, key, last) {
        const json_t *first = json_object_get(before, key);
        if (!json_is_integer(first) || !json_is_integer(last))
            continue;
        int64_t rise = json_integer_value(last) - json_integer_value(first);
        bool unknown = rise < 0 || error_counter_is_full(key, json_integer_value(first));
        json_object_set_new(rises, key, unknown ? json_null() : json_integer(rise));
    }
    return rises;
}

bool error_counter_is_full(const char *key, int64_t count)
{
    for (size_t i = 0; i < COUNT_OF(port_counters); i++)
        if (str_ends(key, port_counters[i].name))
            return count == port_counters[i].top;
    return false;
}

bool error_counter_is_grave(const char *key)
{
    return str_ends(key, "_uncorrected") || str_ends(key, ".aer_fatal") ||
           str_ends(key, ".link_downed") || error_counter_is_lasting(key);
}

bool error_counter_is_lasting(const char *key)
{
    return str_ends(key, ".row_remap_failed");
}
