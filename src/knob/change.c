#include "knob/change.h"

#include <math.h>

/* See SAVED_POLICIES. */
static void share_policies(const struct host *host, struct entry *entry)
{
    enum knob_id id = entry->knob->id;
    if (id != KNOB_CPU_CLOCK && id != KNOB_CPU_BOOST)
        return;
    const struct knob *partner = &knobs[id == KNOB_CPU_CLOCK ? KNOB_CPU_BOOST : KNOB_CPU_CLOCK];
    AUTO(drop_entry) struct entry other = {0};
    struct error reported_elsewhere;
    if (knob_journal_read(host, knob_journal_key(partner, NULL).text, &other, &reported_elsewhere) >
            0 &&
        !isnan(other.value) && json_object_get(other.saved, SAVED_POLICIES))
        json_object_set(entry->saved, SAVED_POLICIES, json_object_get(other.saved, SAVED_POLICIES));
}

int entry_begin(const struct host *host, const struct knob *knob, const struct gpu *gpu,
                struct entry *out, struct error *err)
{
    AUTO(drop_knob_range) struct knob_range range = {0};
    AUTO(drop_json) json_t *saved = json_object();
    if (knob_range_read(host, knob, gpu, &range, err) < 0)
        return -1;
    if (knob_backend(knob, gpu)->save(&(struct knob_device){host, gpu}, saved, err) < 0)
        return error_wrap(err, "%s", knob_label(knob, gpu).text);
    *out = (struct entry){.knob = knob,
                          .gpu = gpu ? *gpu : (struct gpu){0},
                          .saved = TAKE(saved),
                          .min = range.min,
                          .max = range.max,
                          .value = NAN,
                          .restore_mhz = NAN,
                          .left_value = NAN};
    share_policies(host, out);
    return 0;
}

int entry_check(const struct host *host, const struct entry *entry, double *value,
                struct error *err)
{
    const struct gpu *gpu = entry_gpu(entry);
    AUTO(drop_knob_range) struct knob_range range = {0};
    if (knob_range_read(host, entry->knob, gpu, &range, err) < 0)
        return -1;
    if (knob_range_check(entry->knob, &range, *value, err) < 0)
        return gpu ? error_wrap(err, "GPU %u", gpu->node_index) : -1;
    *value = knob_range_nearest(&range, *value);
    return 0;
}

/* NaN stands for what was there at first. */
static int put(const struct host *host, const struct entry *entry, double value, struct error *err)
{
    struct knob_device device = {host, entry_gpu(entry)};
    const struct knob_ops *ops = knob_backend(entry->knob, device.gpu);
    value = isnan(value) ? entry->restore_mhz : value;
    return isnan(value) ? ops->restore(&device, entry->saved, err)
                        : ops->set(&device, entry->saved, value, err);
}

/* The device is right by now. An entry that still names the other value only has it put again. */
static void note_value(const struct host *host, struct entry *entry, double value)
{
    struct error harmless;
    entry->value = value;
    int result = knob_journal_write(host, entry, &harmless);
    (void)result;
}

int entry_apply(const struct host *host, struct entry *entry, double value, struct error *err)
{
    double before = entry->value;
    entry->value = value;
    if (knob_journal_write(host, entry, err) < 0) {
        entry->value = before;
        return -1;
    }
    if (put(host, entry, value, err) == 0)
        return 0;
    /* A driver that turns a whole request down has changed nothing, and would turn this down too.
     * Only a GPU's knob is one request. */
    bool turned_down = entry->gpu.vendor == GPU_NVIDIA && entry->knob->per_gpu &&
                       (err->kind == ERR_DENIED || err->kind == ERR_UNAVAILABLE);
    struct error second;
    if (turned_down || put(host, entry, before, &second) == 0)
        note_value(host, entry, before);
    else
        error_wrap(err, "the change could not be undone either");
    return error_wrap(err, "cannot set %s to %s", knob_label(entry->knob, entry_gpu(entry)).text,
                      knob_format(entry->knob, value).text);
}

static int go_back(const struct host *host, struct entry *entry, double value, struct error *err)
{
    bool there = isnan(value) ? isnan(entry->value) : entry->value == value;
    if (!there && put(host, entry, value, err) < 0)
        return error_wrap(err, "cannot restore %s", knob_label(entry->knob, entry_gpu(entry)).text);
    return 0;
}

int entry_undo(const struct host *host, struct entry *entry, struct error *err)
{
    if (go_back(host, entry, NAN, err) < 0)
        return -1;
    note_value(host, entry, NAN);
    return 0;
}

int entry_release(const struct host *host, struct entry *entry, struct error *err)
{
    if (go_back(host, entry, entry->left_value, err) < 0)
        return -1;
    if (isnan(entry->left_value)) {
        knob_journal_remove(host, knob_journal_key(entry->knob, &entry->gpu).text);
        return 0;
    }
    entry->holder = (struct party){0};
    entry->value = entry->left_value;
    return knob_journal_write(host, entry, err);
}
