#include "governor/gpu_watch.h"

#include <math.h>
#include <string.h>

#include "base/background.h"
#include "base/clock.h"
#include "device/nvml.h"

#define MW_PER_W 1e3
/* NVML wants over 100 ms between two samples. */
#define GPM_SPAN_NS (110 * NS_PER_MS)
#define LIMIT_PERIOD_NS NS_PER_S
#define DISTRESS                                                                                   \
    (NV_REASON_HW_SLOWDOWN | NV_REASON_SW_THERMAL | NV_REASON_HW_THERMAL | NV_REASON_POWER_BRAKE)

struct card {
    nv_device device;
    nv_gpm_sample earlier, later; /* NULL without GPM */
    bool lacks_instant_power;
    int64_t answered_ns, sampled_ns, limit_read_ns; /* monotonic; 0 for never */
};

struct gpu_watch {
    struct nvml nvml;
    size_t count;
    struct card *cards;
    struct gpu_signals *signals;
    nv_gpm_request *request;
};

static const struct gpu_signals unknown = {.age_s = NAN,
                                           .clock_mhz = NAN,
                                           .power_w = NAN,
                                           .power_limit_w = NAN,
                                           .util_pct = NAN,
                                           .memory_util_pct = NAN,
                                           .sm_active_pct = NAN,
                                           .tensor_active_pct = NAN,
                                           .dram_bandwidth_pct = NAN};

struct greeting {
    struct nvml nvml;
    char uuid[NV_UUID_SIZE];
    struct card card;
    unsigned status;
};

static void free_samples(const struct nvml *nvml, struct card *card)
{
    if (card->earlier)
        NV_TRY(nvml, gpm_free, TAKE(card->earlier));
    if (card->later)
        NV_TRY(nvml, gpm_free, TAKE(card->later));
}

static void greet(void *data)
{
    struct greeting *call = data;
    const struct nvml *nvml = &call->nvml;
    struct card *card = &call->card;
    struct nv_utilization busy;
    nv_gpm_support gpm = {.version = NV_GPM_SUPPORT_VERSION};
    call->status = NV_TRY(nvml, by_uuid, call->uuid, &card->device);
    if (call->status == NV_OK)
        call->status = NV_TRY(nvml, utilization, card->device, &busy);
    if (call->status != NV_OK || NV_TRY(nvml, gpm_support, card->device, &gpm) != NV_OK ||
        !gpm.supported)
        return;
    if (NV_TRY(nvml, gpm_new, &card->earlier) != NV_OK ||
        NV_TRY(nvml, gpm_new, &card->later) != NV_OK)
        free_samples(nvml, card);
}

int gpu_watch_open(const struct gpu *gpus, size_t count, struct gpu_watch **out, struct error *err)
{
    AUTO(drop_gpu_watch) struct gpu_watch *self = xcalloc(1, sizeof *self);
    self->cards = xcalloc(count, sizeof *self->cards);
    self->signals = xcalloc(count, sizeof *self->signals);
    if (nvml_open(&self->nvml, err) < 0)
        return -1;
    for (; self->count < count; self->count++) {
        const struct gpu *gpu = &gpus[self->count];
        struct greeting call = {.nvml = self->nvml};
        memcpy(call.uuid, gpu->uuid, sizeof call.uuid);
        if (background_call(greet, &call, sizeof call, nvml_timeout_ns(), err) < 0) {
            /* Shutting down under a call that is still running could crash it. */
            self->nvml.init = NULL;
            error_wrap(err, "GPU %u", gpu->node_index);
            return error_hint(err, "look for Xid messages in the kernel log");
        }
        if (call.status != NV_OK) {
            nvml_error(err, call.status, "read how busy it is");
            return error_wrap(err, "GPU %u", gpu->node_index);
        }
        self->cards[self->count] = call.card;
        self->signals[self->count] = unknown;
        if (call.card.later && !self->request)
            self->request = xcalloc(1, sizeof *self->request);
    }
    *out = TAKE(self);
    return 0;
}

/* The plain reading is a mean over a second on most cards. */
static double read_power_w(const struct nvml *nvml, struct card *card)
{
    struct nv_field field = {.id = NV_FIELD_POWER_INSTANT, .scope = NV_SCOPE_GPU};
    unsigned power_mw;
    if (!card->lacks_instant_power && NV_TRY(nvml, fields, card->device, 1, &field) == NV_OK &&
        field.status == NV_OK && field.type == NV_VALUE_U32)
        return field.value.u32 / MW_PER_W;
    card->lacks_instant_power = true;
    return NV_TRY(nvml, power, card->device, &power_mw) == NV_OK ? power_mw / MW_PER_W : NAN;
}

static void read_gpm(const struct gpu_watch *self, struct card *card, struct gpu_signals *out)
{
    static const unsigned ids[] = {NV_GPM_SM_ACTIVE, NV_GPM_TENSOR_ACTIVE, NV_GPM_DRAM_BANDWIDTH};
    double *shares[] = {&out->sm_active_pct, &out->tensor_active_pct, &out->dram_bandwidth_pct};
    nv_gpm_request *request = self->request;
    request->version = NV_GPM_REQUEST_VERSION;
    request->count = COUNT_OF(ids);
    request->earlier = card->earlier;
    request->later = card->later;
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        request->metrics[i] = (nv_gpm_metric){.id = ids[i]};
    bool sampled = NV_TRY(&self->nvml, gpm_sample, card->device, card->later) == NV_OK;
    bool known = sampled && card->sampled_ns && NV_TRY(&self->nvml, gpm_metrics, request) == NV_OK;
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        *shares[i] = known && request->metrics[i].status == NV_OK ? request->metrics[i].value : NAN;
    card->sampled_ns = sampled ? clock_mono_ns() : 0;
    card->earlier = request->later;
    card->later = request->earlier;
}

static void read_card(const struct gpu_watch *self, struct card *card, struct gpu_signals *out)
{
    const struct nvml *nvml = &self->nvml;
    int64_t now_ns = clock_mono_ns();
    struct nv_utilization busy;
    unsigned value;
    unsigned long long reasons;
    if (NV_TRY(nvml, utilization, card->device, &busy) != NV_OK) {
        *out = unknown;
        card->sampled_ns = card->limit_read_ns = 0;
        return;
    }
    card->answered_ns = now_ns;
    out->util_pct = busy.gpu_pct;
    out->memory_util_pct = busy.memory_pct;
    bool has_clock = NV_TRY(nvml, clock, card->device, NV_CLOCK_SM, &value) == NV_OK;
    out->clock_mhz = has_clock ? (double)value : NAN;
    out->power_w = read_power_w(nvml, card);
    if (NV_TRY(nvml, event_reasons, card->device, &reasons) != NV_OK &&
        NV_TRY(nvml, throttle_reasons, card->device, &reasons) != NV_OK)
        reasons = 0;
    out->power_capped = reasons & NV_REASON_POWER_CAP;
    out->distressed = reasons & DISTRESS;
    if (!card->limit_read_ns || now_ns - card->limit_read_ns >= LIMIT_PERIOD_NS) {
        bool has_limit = NV_TRY(nvml, power_limit, card->device, &value) == NV_OK;
        out->power_limit_w = has_limit ? value / MW_PER_W : NAN;
        card->limit_read_ns = now_ns;
    }
    if (card->later && now_ns - card->sampled_ns >= GPM_SPAN_NS)
        read_gpm(self, card, out);
}

const struct gpu_signals *gpu_watch_read(struct gpu_watch *watch)
{
    for (size_t i = 0; i < watch->count; i++)
        read_card(watch, &watch->cards[i], &watch->signals[i]);
    /* A slow answer for one GPU ages those that were read before it. */
    int64_t now_ns = clock_mono_ns();
    for (size_t i = 0; i < watch->count; i++)
        if (watch->cards[i].answered_ns)
            watch->signals[i].age_s = ns_to_s(now_ns - watch->cards[i].answered_ns);
    return watch->signals;
}

bool gpu_watch_has_gpm(const struct gpu_watch *watch)
{
    for (size_t i = 0; i < watch->count; i++)
        if (!watch->cards[i].later)
            return false;
    return true;
}

void drop_gpu_watch(struct gpu_watch **watch)
{
    AUTO(drop_memory) struct gpu_watch *self = TAKE(*watch);
    if (!self)
        return;
    for (size_t i = 0; i < self->count; i++)
        free_samples(&self->nvml, &self->cards[i]);
    if (self->nvml.init)
        nvml_close(&self->nvml);
    free(self->cards);
    free(self->signals);
    free(self->request);
}
