#include "knob/backend.h"

#include <math.h>

#include "knob/journal.h"

const struct knob_ops *knob_backend(const struct knob *knob, const struct gpu *gpu)
{
    static const struct knob_ops *const backends[KNOB_COUNT][2] = {
        [KNOB_GPU_CLOCK] = {[GPU_NVIDIA] = &nvidia_clock_knob, [GPU_AMD] = &amdgpu_clock_knob},
        [KNOB_GPU_POWER_CAP] =
            {[GPU_NVIDIA] = &nvidia_power_cap_knob, [GPU_AMD] = &amdgpu_power_cap_knob},
        [KNOB_CPU_CLOCK] = {&cpu_clock_knob},
        [KNOB_CPU_BOOST] = {&cpu_boost_knob},
        [KNOB_CPU_UNCORE] = {&cpu_uncore_knob},
        [KNOB_CPU_POWER_CAP] = {&cpu_power_cap_knob},
    };
    return backends[knob->id][knob->per_gpu && gpu ? gpu->vendor : 0];
}

struct knob_label knob_label(const struct knob *knob, const struct gpu *gpu)
{
    struct knob_label out;
    if (knob->per_gpu && gpu)
        snprintf(out.text, sizeof out.text, "%s of GPU %u", knob->name, gpu->node_index);
    else
        snprintf(out.text, sizeof out.text, "%s", knob->name);
    return out;
}

/* Some devices show only what is left of their range while they are set. */
static void widen(const struct host *host, const struct knob *knob, const struct gpu *gpu,
                  struct knob_range *range)
{
    AUTO(drop_entry) struct entry entry = {0};
    struct error reported_by_a_claim;
    if (knob_journal_read(host, knob_journal_key(knob, gpu).text, &entry, &reported_by_a_claim) <=
        0)
        return;
    range->min = fmin(range->min, entry.min);
    range->max = fmax(range->max, entry.max);
}

int knob_range_read(const struct host *host, const struct knob *knob, const struct gpu *gpu,
                    struct knob_range *out, struct error *err)
{
    if (knob->per_gpu && !gpu)
        return error_set(err, ERR_INPUT, "%s needs a GPU", knob->name);
    if (knob->per_gpu && gpu->partitioned) {
        error_set(err, ERR_UNAVAILABLE,
                  "%s: the GPU is partitioned (MIG or compute partitions), so a setting would "
                  "reach every instance",
                  knob_label(knob, gpu).text);
        return error_hint(err, "use a whole GPU, with MIG off or in SPX mode");
    }
    AUTO(drop_knob_range) struct knob_range range = {.current = NAN, .standard = NAN};
    if (knob_backend(knob, gpu)->range(&(struct knob_device){host, gpu}, &range, err) < 0)
        return error_wrap(err, "%s", knob_label(knob, gpu).text);
    knob_values_sort(&range.steps);
    if (range.steps.count) {
        range.min = range.steps.items[0];
        range.max = range.steps.items[range.steps.count - 1];
    } else {
        widen(host, knob, gpu, &range);
    }
    if (!(range.max > 0 && range.min <= range.max)) {
        error_set(err, ERR_UNAVAILABLE, "%s: no value is on offer for all its parts",
                  knob_label(knob, gpu).text);
        return error_hint(err, "look in the firmware's settings for one that locks it");
    }
    *out = range;
    range = (struct knob_range){0};
    return 0;
}
