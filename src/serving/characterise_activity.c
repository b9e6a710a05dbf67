#include "serving/characterise_activity.h"

#include <math.h>

#include "base/background.h"
#include "base/clock.h"
#include "device/nvml.h"

#define READINGS 100

struct activity_watch {
    struct nvml nvml;
    struct gpus gpus;
    pthread_t thread;
    struct bell end;
    int64_t from_mono_ns, duration_ns;
    double sum_pct, count;
};

static void *watch_activity(void *argument)
{
    struct activity_watch *watch = argument;
    for (int64_t n = 0; n < READINGS; n++) {
        if (bell_wait(&watch->end, 0, watch->from_mono_ns + watch->duration_ns / READINGS * n))
            break;
        for (size_t i = 0; i < watch->gpus.count; i++) {
            nv_device device;
            struct nv_utilization use;
            if (NV_TRY(&watch->nvml, by_uuid, watch->gpus.items[i].uuid, &device) != NV_OK ||
                NV_TRY(&watch->nvml, utilization, device, &use) != NV_OK)
                continue;
            watch->sum_pct += use.memory_pct;
            watch->count++;
        }
    }
    return NULL;
}

static void release(struct activity_watch *watch)
{
    nvml_close(&watch->nvml);
    drop_gpus(&watch->gpus);
    free(watch);
}

struct activity_watch *activity_watch_start(const struct gpus *gpus, int64_t delay_ns,
                                            int64_t duration_ns)
{
    struct error ignored;
    struct nvml nvml;
    if (nvml_open(&nvml, &ignored) < 0)
        return NULL;
    struct activity_watch *watch = xcalloc(1, sizeof *watch);
    watch->nvml = nvml;
    watch->from_mono_ns = clock_mono_ns() + delay_ns;
    watch->duration_ns = duration_ns;
    for (size_t i = 0; i < gpus->count; i++)
        *APPEND(watch->gpus.items, watch->gpus.count) = gpus->items[i];
    if (background_start(watch_activity, watch, &watch->thread, &ignored) == 0)
        return watch;
    release(watch);
    return NULL;
}

double activity_watch_end(struct activity_watch *watch)
{
    if (!watch)
        return NAN;
    bell_ring(&watch->end);
    if (!background_join(watch->thread, 5 * NS_PER_S))
        return NAN; /* the thread keeps the watch */
    double mean_pct = watch->count > 0 ? watch->sum_pct / watch->count : NAN;
    release(watch);
    return mean_pct;
}
