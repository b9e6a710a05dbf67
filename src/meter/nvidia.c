/* NVIDIA GPUs through NVML. Each GPU is a meter, so that one that hangs costs only its own data. */
#include <string.h>

#include "base/clock.h"
#include "device/nvml.h"
#include "meter/counter.h"
#include "meter/meter.h"

/* About how often A100 and H100 update their power, and so how often it must be integrated. */
#define REFRESH_NS (100 * NS_PER_MS)

struct card {
    struct nvml nvml;
    char uuid[NV_UUID_SIZE];
    nv_device device; /* found by the first reading, since finding it can hang */
    bool in_module;   /* as on GH200, where the energy counter covers the CPU and memory too */
    bool no_instant_power, no_memory_power;
    struct counter counter;
};

static void card_close(struct meter *meter)
{
    struct card *card = meter->state;
    nvml_close(&card->nvml);
    free(card);
}

static int add_card(const struct gpu *gpu, struct meters *out, struct error *err)
{
    AUTO(drop_memory) struct card *card = xcalloc(1, sizeof *card);
    if (nvml_open(&card->nvml, err) < 0)
        return -1;
    memcpy(card->uuid, gpu->uuid, sizeof card->uuid);
    card->in_module = strstr(gpu->model, "GH200") != NULL;
    struct meter *meter = meters_add(out, &nvml_meter, TAKE(card));
    meter->max_period_ns = REFRESH_NS;
    struct channel *channel = meter_add_channel(meter, gpu->uuid, SCOPE_GPU, gpu->node_index);
    channel->shared = gpu->partitioned;
    channel->refresh_ns = REFRESH_NS;
    return 0;
}

static int cards_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    const struct host *host = request->host;
    const struct gpus *gpus = request->gpus;
    AUTO(drop_gpus) struct gpus listed = {0};
    if (!gpus && gpus_list(host, &listed, err) < 0)
        return err->hint[0]
                   ? -1
                   : error_hint(err, "if there is an NVIDIA GPU, check its driver with nvidia-smi");
    gpus = gpus ? gpus : &listed;
    if (gpus->count && gpus->items[0].vendor != GPU_NVIDIA)
        return error_set(err, ERR_UNAVAILABLE, "this node's GPUs are not NVIDIA's");
    if (gpus->order_in_doubt)
        strlist_add(
            &out->warnings,
            "CUDA_VISIBLE_DEVICES picks by index among GPUs of different models, so CUDA may "
            "use others than were measured; set CUDA_DEVICE_ORDER=PCI_BUS_ID, or use UUIDs");
    if (meters_note_gpus(out, gpus, err) < 0)
        return -1;
    for (size_t i = 0; i < gpus->count; i++)
        if (add_card(&gpus->items[i], out, err) < 0)
            return -1;
    return 0;
}

static unsigned read_power_field(struct card *card, unsigned id, unsigned scope, unsigned *out_mw)
{
    struct nv_field field = {.id = id, .scope = scope};
    unsigned status = NV_TRY(&card->nvml, fields, card->device, 1, &field);
    if (status != NV_OK)
        return status;
    *out_mw = field.value.u32;
    /* Drivers that predate the field refuse it in various ways. */
    return field.status == NV_OK && field.type == NV_VALUE_U32 && *out_mw ? NV_OK
                                                                          : NV_NOT_SUPPORTED;
}

static unsigned read_instant_power(struct card *card, unsigned scope, unsigned *out_mw)
{
    return read_power_field(card, NV_FIELD_POWER_INSTANT, scope, out_mw);
}

static unsigned read_memory_power(struct card *card, unsigned *out_mw)
{
    return read_power_field(card, NV_FIELD_POWER_AVERAGE, NV_SCOPE_MEMORY, out_mw);
}

static unsigned attach(struct card *card)
{
    nv_device device;
    unsigned status = NV_TRY(&card->nvml, by_uuid, card->uuid, &device);
    if (status != NV_OK)
        return status;
    card->device = device;
    unsigned gpu_mw;
    unsigned module_mw;
    card->no_instant_power = read_instant_power(card, NV_SCOPE_GPU, &gpu_mw) != NV_OK;
    if (!card->no_instant_power && read_instant_power(card, NV_SCOPE_MODULE, &module_mw) == NV_OK)
        card->in_module = card->in_module || module_mw > gpu_mw;
    unsigned memory_mw;
    card->no_memory_power = read_memory_power(card, &memory_mw) != NV_OK;
    return NV_OK;
}

/* True if the call gave a value. A GPU may lack any value; other causes are kept in `*failure`. */
static bool gave(unsigned status, unsigned *failure)
{
    if (status != NV_OK && status != NV_NOT_SUPPORTED)
        *failure = status;
    return status == NV_OK;
}

static void read_throttling(struct card *card, struct reading *out, unsigned *failure)
{
    /* In the order of `throttle_names`. Being idle is no throttling. */
    static const unsigned bits[] = {
        NV_REASON_CLOCK_SETTING, NV_REASON_POWER_CAP,  NV_REASON_HW_SLOWDOWN, NV_REASON_SYNC_BOOST,
        NV_REASON_SW_THERMAL,    NV_REASON_HW_THERMAL, NV_REASON_POWER_BRAKE};
    unsigned long long reasons = 0;
    unsigned status = NV_TRY(&card->nvml, event_reasons, card->device, &reasons);
    if (status == NV_NOT_SUPPORTED)
        status = NV_TRY(&card->nvml, throttle_reasons, card->device, &reasons);
    if (!gave(status, failure))
        return;
    for (unsigned i = 0; i < COUNT_OF(bits); i++)
        out->throttled |= reasons & bits[i] ? 1U << i : 0;
}

static void read_sensors(struct card *card, struct reading *out, unsigned *failure)
{
    const struct nvml *nvml = &card->nvml;
    unsigned value = 0;
    /* The ordinary call gives a mean over the last second on most GPUs since Ampere. */
    out->power_source = card->no_instant_power ? "driver" : "instant";
    if (gave(card->no_instant_power ? NV_TRY(nvml, power, card->device, &value)
                                    : read_instant_power(card, NV_SCOPE_GPU, &value),
             failure) &&
        value)
        out->power_w = value / 1e3;
    if (gave(NV_TRY(nvml, clock, card->device, NV_CLOCK_SM, &value), failure))
        out->clock_mhz = value;
    if (gave(NV_TRY(nvml, temperature, card->device, NV_TEMPERATURE_GPU, &value), failure))
        out->temp_c = value;
    struct nv_utilization utilization;
    if (gave(NV_TRY(nvml, utilization, card->device, &utilization), failure))
        out->util_pct = utilization.gpu_pct;
    if (!card->no_memory_power && gave(read_memory_power(card, &value), failure))
        out->memory_power_w = value / 1e3;
    read_throttling(card, out, failure);
}

static int card_read(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                     struct error *err)
{
    struct card *card = meter->state;
    unsigned failure = card->device ? NV_OK : attach(card);
    if (failure != NV_OK)
        return nvml_error(err, failure, "reach the GPU");
    int result = 0;
    unsigned long long energy_mj;
    if (!card->in_module && gave(NV_TRY(&card->nvml, energy, card->device, &energy_mj), &failure)) {
        result = counter_advance(&card->counter, energy_mj, now_mono_ns, err);
        out->energy_j = (double)card->counter.total / 1e3;
    }
    out->breaks = card->counter.breaks;
    read_sensors(card, out, &failure);
    return failure == NV_OK ? result : nvml_error(err, failure, "read the GPU");
}

const struct meter_ops nvml_meter = {
    .name = "nvml",
    .metered = true,
    .reads_gpus = true,
    .open = cards_open,
    .read = card_read,
    .close = card_close,
};
