#include "serving/sim_gpu.h"

#include <math.h>

#include "base/hash.h"
#include "governor/policy.h"

/* The range that Velicka et al. (arXiv 2502.20075) measured. */
#define CHANGE_LEAST_S 0.005
#define CHANGE_MOST_S 0.5
/* The limiter holds a mean: a pause between two prompts buys clock for the second. */
#define CREDIT_MOST_S 0.02

static double ceiling_for(const struct card *card, double locked_mhz)
{
    if (!(locked_mhz < card->boost_mhz))
        return card->boost_mhz;
    return card->clocks_mhz[card_clock_place(card, locked_mhz)];
}

void sim_gpu_start(struct sim_gpu *gpu, const struct sim_setup *setup)
{
    double ceiling_mhz = ceiling_for(setup->card, setup->locked_mhz);
    *gpu = (struct sim_gpu){.setup = setup,
                            .next_tick_s = setup->controller.decide ? CONTROL_PERIOD_S : INFINITY,
                            .ceiling_mhz = ceiling_mhz,
                            .wanted_mhz = ceiling_mhz,
                            .change_at_s = INFINITY,
                            .random = setup->seed};
    sim_telemetry_start(&gpu->telemetry, setup->card, setup->engine);
}

static double draw_change_s(struct sim_gpu *gpu)
{
    if (gpu->setup->clock_change_s > 0)
        return gpu->setup->clock_change_s;
    double share = ldexp((double)(random_next(&gpu->random) >> 11), -53);
    return CHANGE_LEAST_S * pow(CHANGE_MOST_S / CHANGE_LEAST_S, share);
}

/* A change cannot be called back: the next starts when it is over. */
static void handle_events(struct sim_gpu *gpu, double clock_mhz, bool capped)
{
    if (gpu->now_s >= gpu->change_at_s) {
        gpu->ceiling_mhz = gpu->coming_mhz;
        gpu->change_at_s = INFINITY;
    }
    if (gpu->setup->controller.decide && gpu->now_s >= gpu->next_tick_s) {
        const struct sim_controller *controller = &gpu->setup->controller;
        struct signals signals = sim_telemetry_tick(&gpu->telemetry, gpu->now_s, clock_mhz, capped);
        if (!controller->watches_engine)
            signals.engine = NULL;
        gpu->wanted_mhz =
            ceiling_for(gpu->setup->card, controller->decide(controller->context, &signals));
        gpu->next_tick_s = (double)(gpu->telemetry.ticks + 1) * CONTROL_PERIOD_S;
    }
    if (isinf(gpu->change_at_s) && gpu->wanted_mhz != gpu->ceiling_mhz) {
        gpu->coming_mhz = gpu->wanted_mhz;
        gpu->change_at_s = gpu->now_s + draw_change_s(gpu);
        gpu->clock_changes++;
    }
}

/* Goes on at this cost until `until_s`, or until the ceiling changes. `step` is NULL when idle. */
static void advance(struct sim_gpu *gpu, const struct step *step, struct step_cost cost,
                    double until_s)
{
    double ceiling_mhz = gpu->ceiling_mhz, limit_w = gpu->setup->card->power_limit_w;
    bool capped = cost.clock_mhz < ceiling_mhz;
    while (gpu->now_s < until_s && gpu->ceiling_mhz == ceiling_mhz) {
        double event_s = gpu->next_tick_s < gpu->change_at_s ? gpu->next_tick_s : gpu->change_at_s;
        double end_s = event_s < until_s ? event_s : until_s, span_s = end_s - gpu->now_s;
        gpu->now_s = end_s;
        gpu->energy_j += cost.power_w * span_s;
        gpu->megacycles += cost.clock_mhz * span_s;
        gpu->capped_s += capped ? span_s : 0;
        if (isfinite(limit_w)) {
            double credit_j = gpu->credit_j + (limit_w - cost.power_w) * span_s;
            gpu->credit_j = fmax(0, fmin(credit_j, limit_w * CREDIT_MOST_S));
        }
        if (gpu->setup->controller.decide)
            sim_telemetry_add(&gpu->telemetry, step, cost, span_s);
        if (event_s <= end_s)
            handle_events(gpu, cost.clock_mhz, capped);
    }
}

void sim_gpu_idle(struct sim_gpu *gpu, double until_s)
{
    while (gpu->now_s < until_s) {
        struct step_cost cost = {.clock_mhz = gpu->ceiling_mhz,
                                 .power_w = card_idle_w(gpu->setup->card, gpu->ceiling_mhz)};
        advance(gpu, NULL, cost, until_s);
    }
}

void sim_gpu_work(struct sim_gpu *gpu, const struct step *step)
{
    for (double left = 1; left > 0;) {
        struct step_cost cost =
            card_step_within(gpu->setup->card, step, gpu->ceiling_mhz, gpu->credit_j / left);
        double end_s = gpu->now_s + left * cost.time_s;
        advance(gpu, step, cost, end_s);
        left = (end_s - gpu->now_s) / cost.time_s;
    }
}
