#include "serving/card.h"

#include <math.h>

/* An 8B model with grouped-query attention reads 15 GB of weights, and 144 KiB for each token. */
#define CONTEXT_TOKENS_PER_PASS 105000.0
/* The voltage curve's corners are rounded over this range, which lets a fit move them. */
#define CORNER_MHZ 60.0

const char *const card_term_names[TERM_COUNT] = {
    "pass_s",          "pass_mcycles",   "overlap",        "stream_s",      "stream_mcycles",
    "prompt_s",        "prompt_mcycles", "admission_s",    "knee_mhz",      "ramp_mhz",
    "voltage_per_ghz", "idle_w",         "idle_rise_w",    "pass_memory_j", "pass_core_j",
    "stream_j",        "prompt_j",       "busy_w_per_ghz",
};

size_t card_clock_place(const struct card *card, double clock_mhz)
{
    size_t low = 0, high = card->clock_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(card->clocks_mhz[middle] <= clock_mhz ? &low : &high) = middle;
    }
    return low;
}

static double beyond_mhz(double excess_mhz)
{
    return (excess_mhz + sqrt(excess_mhz * excess_mhz + CORNER_MHZ * CORNER_MHZ)) / 2;
}

/* Against that at the floor. */
static double voltage_squared(const double *terms, double clock_mhz)
{
    double excess_mhz = clock_mhz - terms[TERM_KNEE_MHZ];
    double ramp_mhz = beyond_mhz(excess_mhz) - beyond_mhz(excess_mhz - terms[TERM_RAMP_MHZ]);
    double voltage = 1 + terms[TERM_VOLTAGE_PER_GHZ] * ramp_mhz / 1000;
    return voltage * voltage;
}

static double idle_w(const double *terms, double square)
{
    return terms[TERM_IDLE_W] + terms[TERM_IDLE_RISE_W] * (square - 1);
}

double card_idle_w(const struct card *card, double clock_mhz)
{
    return idle_w(card->terms, voltage_squared(card->terms, clock_mhz));
}

double step_passes(const struct step *step)
{
    return 1 + step->context_tokens / CONTEXT_TOKENS_PER_PASS;
}

struct step_cost card_step(const struct card *card, const struct step *step, double clock_mhz)
{
    const double *terms = card->terms;
    double passes = step_passes(step), order = 1 + terms[TERM_OVERLAP];
    double memory_s = terms[TERM_PASS_S];
    double core_s =
        (terms[TERM_PASS_MCYCLES] + step->prompt_tokens * terms[TERM_PROMPT_MCYCLES]) / clock_mhz;
    /* A roofline with a rounded ridge. Attention runs in kernels of its own, so it adds. */
    double longer_s = memory_s > core_s ? memory_s : core_s;
    double ratio = (memory_s + core_s - longer_s) / longer_s;
    double busy_s =
        longer_s * pow(1 + pow(ratio, order), 1 / order) + (passes - 1) * memory_s +
        step->streams * (terms[TERM_STREAM_S] + terms[TERM_STREAM_MCYCLES] / clock_mhz) +
        step->prompt_tokens * terms[TERM_PROMPT_S];

    double square = voltage_squared(terms, clock_mhz);
    double core_j = passes * terms[TERM_PASS_CORE_J] + step->streams * terms[TERM_STREAM_J] +
                    step->prompt_tokens * terms[TERM_PROMPT_J] +
                    busy_s * terms[TERM_BUSY_W_PER_GHZ] * clock_mhz / 1000;
    double time_s = busy_s + step->pause_s;
    double work_j = passes * terms[TERM_PASS_MEMORY_J] + square * core_j;
    return (struct step_cost){clock_mhz, time_s, idle_w(terms, square) + work_j / time_s};
}

static bool affordable(const struct card *card, struct step_cost cost, double credit_j)
{
    return (cost.power_w - card->power_limit_w) * cost.time_s <= credit_j;
}

struct step_cost card_step_within(const struct card *card, const struct step *step,
                                  double ceiling_mhz, double credit_j)
{
    struct step_cost cost = card_step(card, step, ceiling_mhz);
    if (affordable(card, cost, credit_j))
        return cost;
    size_t low = 0, high = card_clock_place(card, ceiling_mhz) + 1;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        cost = card_step(card, step, card->clocks_mhz[middle]);
        *(affordable(card, cost, credit_j) ? &low : &high) = middle;
    }
    return card_step(card, step, card->clocks_mhz[low]);
}
