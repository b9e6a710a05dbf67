#include "serving/trial_cards.h"

#include <math.h>

static const struct knob *const clock_knob = &knobs[KNOB_GPU_CLOCK];

static int choose(const struct strlist *words, struct trial_cards *out, struct error *err)
{
    AUTO(drop_gpus) struct gpus visible = {0};
    if (gpus_list(out->host, &visible, err) < 0 ||
        engines_add(&out->engine, out->host, &visible, words, NULL, err) < 0)
        return -1;
    const struct gpu *first = out->engine.items->gpus;
    for (const struct gpu *gpu = first; gpu < first + out->engine.items->gpu_count; gpu++) {
        if (!str_equal(gpu->model, first->model)) {
            error_set(err, ERR_INPUT, "GPU %u (%s) is unlike GPU %u (%s)", gpu->node_index,
                      gpu->model, first->node_index, first->model);
            return error_hint(err, "name the engine's GPUs with --gpu");
        }
        *APPEND(out->gpus.items, out->gpus.count) = *gpu;
    }
    return 0;
}

int trial_cards_find(const struct strlist *words, const char *restore_clock,
                     struct trial_cards *out, struct error *err)
{
    AUTO(drop_knob_range) struct knob_range caps = {0};
    struct error ignored;
    out->restore_mhz = out->locked_mhz = out->power_limit_w = NAN;
    if (restore_clock && knob_parse_value(clock_knob, restore_clock, &out->restore_mhz, err) < 0)
        return error_wrap(err, "--restore-clock");
    if (host_open(&out->host, err) < 0 || choose(words, out, err) < 0)
        return -1;
    const struct gpu *first = out->gpus.items;
    if (knob_range_read(out->host, &knobs[KNOB_GPU_POWER_CAP], first, &caps, &ignored) == 0)
        out->power_limit_w = caps.current;
    if (knob_range_read(out->host, clock_knob, first, &out->clocks, err) < 0)
        return -1;
    if (restore_clock && knob_range_check(clock_knob, &out->clocks, out->restore_mhz, err) < 0)
        return error_wrap(err, "--restore-clock");
    return 0;
}

void drop_trial_cards(struct trial_cards *cards)
{
    drop_knob_hold(&cards->hold);
    drop_knob_range(&cards->clocks);
    drop_gpus(&cards->gpus);
    drop_engines(&cards->engine);
    drop_host(&cards->host);
}

int trial_cards_clocks(const struct trial_cards *cards, const char *list, double least_share,
                       size_t count, struct knob_values *out, struct error *err)
{
    if (list && knob_parse_list(clock_knob, list, out, err) < 0)
        return error_wrap(err, "--clocks");
    for (size_t i = 0; i < out->count; i++)
        if (knob_range_check(clock_knob, &cards->clocks, out->items[i], err) < 0)
            return error_wrap(err, "--clocks");
    for (size_t i = 0; !list && i < count; i++) {
        double share = 1 - (1 - least_share) * (double)i / (double)(count - 1);
        *APPEND(out->items, out->count) =
            knob_range_nearest(&cards->clocks, share * fmin(cards->clocks.max, cards->restore_mhz));
    }
    knob_values_sort(out);
    return 0;
}

static int take(struct trial_cards *cards, struct error *err)
{
    if (knob_hold_open(cards->host, "govern trial", &cards->hold, err) < 0 ||
        (!isnan(cards->restore_mhz) &&
         knob_hold_restore_clock(cards->hold, cards->restore_mhz, err) < 0))
        return -1;
    for (size_t i = 0; i < cards->gpus.count; i++)
        if (knob_hold_claim(cards->hold, clock_knob, &cards->gpus.items[i], err) < 0)
            return -1;
    return 0;
}

int trial_cards_lock(struct trial_cards *cards, double clock_mhz, struct error *err)
{
    if (!cards->hold && take(cards, err) < 0)
        return -1;
    for (size_t i = 0; i < cards->gpus.count; i++) {
        const struct gpu *gpu = &cards->gpus.items[i];
        if (!isnan(clock_mhz) && knob_hold_set(cards->hold, clock_knob, gpu, clock_mhz, err) < 0)
            return -1;
        if (isnan(clock_mhz) && !isnan(cards->locked_mhz) &&
            knob_hold_reset(cards->hold, clock_knob, gpu, err) < 0)
            return -1;
    }
    cards->locked_mhz = clock_mhz;
    return 0;
}

int trial_cards_release(struct trial_cards *cards, struct error *err)
{
    AUTO(drop_knob_hold) struct knob_hold *hold = TAKE(cards->hold);
    cards->locked_mhz = NAN;
    return hold ? knob_hold_close(hold, err) : 0;
}

int trial_cards_measure(const struct trial_cards *cards, struct load_client *client,
                        const struct load_step *step, struct load_result *out, struct error *err)
{
    struct load_meters meters = {cards->host, &cards->gpus};
    if (load_run(client, step, &meters, out, err) < 0)
        return -1;
    if (out->interrupted)
        return error_set(err, ERR_SYSTEM, "interrupted");
    if (isnan(out->energy_j))
        return error_set(err, ERR_UNAVAILABLE, "the GPUs' energy is unknown: %s",
                         out->energy_reason ? out->energy_reason : "no meter answered");
    double clock_mhz = json_get_number(out->meters, "clock_mhz");
    if (clock_mhz > cards->locked_mhz + fmax(15, 0.03 * cards->locked_mhz)) {
        error_set(err, ERR_SYSTEM, "the lock at %.0f MHz had no effect: the GPUs ran at %.0f MHz",
                  cards->locked_mhz, clock_mhz);
        return error_hint(err, "look for another program that sets the clocks");
    }
    return 0;
}

void trial_cards_describe(const struct trial_cards *cards, json_t *object)
{
    json_put_text(object, "card", cards->gpus.items[0].model);
    json_t *uuids = json_put_array(object, "gpus");
    for (size_t i = 0; i < cards->gpus.count; i++)
        json_array_append_new(uuids, json_text(cards->gpus.items[i].uuid));
    json_put_number(object, "power_limit_w", cards->power_limit_w);
}
