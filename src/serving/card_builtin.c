/* What calibrate() makes of published measurements, which docs/govern-simulate.md credits.
 * tests/e2e/test_govern_simulate.py fits them afresh and compares. */
#include "base/text.h"
#include "serving/card.h"

#define CLOCK_STEP_MHZ 15.0
/* The two H100s are one chip, with so many of its multiprocessors enabled. */
#define SXM_MULTIPROCESSORS 132.0
#define PCIE_MULTIPROCESSORS 114.0

static const double sxm_terms[TERM_COUNT] = {
    [TERM_PASS_S] = 0.0056348,        [TERM_PASS_MCYCLES] = 2.3196,
    [TERM_OVERLAP] = 0.13714,         [TERM_STREAM_S] = 1.1676e-06,
    [TERM_STREAM_MCYCLES] = 0.025197, [TERM_PROMPT_S] = 2.2404e-07,
    [TERM_PROMPT_MCYCLES] = 0.031124, [TERM_ADMISSION_S] = 0.011127,
    [TERM_KNEE_MHZ] = 1110,           [TERM_RAMP_MHZ] = 740.49,
    [TERM_VOLTAGE_PER_GHZ] = 0.45766, [TERM_IDLE_W] = 72.643,
    [TERM_IDLE_RISE_W] = 61.305,      [TERM_PASS_MEMORY_J] = 0.62193,
    [TERM_PASS_CORE_J] = 0.72041,     [TERM_STREAM_J] = 0.013157,
    [TERM_PROMPT_J] = 0.010391,       [TERM_BUSY_W_PER_GHZ] = 4.4874};

static const double pcie_terms[TERM_COUNT] = {
    [TERM_PASS_S] = 0.0094959,    [TERM_PASS_MCYCLES] = 7.2881,     [TERM_OVERLAP] = 1.19,
    [TERM_STREAM_S] = 1.0877e-05, [TERM_STREAM_MCYCLES] = 0.048531, [TERM_KNEE_MHZ] = 1013,
    [TERM_RAMP_MHZ] = 560.12,     [TERM_VOLTAGE_PER_GHZ] = 0.38199, [TERM_IDLE_W] = 59.128,
    [TERM_IDLE_RISE_W] = 39.392,  [TERM_PASS_MEMORY_J] = 0.16859,   [TERM_PASS_CORE_J] = 1.189,
    [TERM_STREAM_J] = 0.01751,    [TERM_BUSY_W_PER_GHZ] = 4.2487};

static const double rtx3090_terms[TERM_COUNT] = {
    [TERM_PASS_S] = 0.019084,         [TERM_PASS_MCYCLES] = 34.217,
    [TERM_OVERLAP] = 1.2795,          [TERM_STREAM_S] = 5.4839e-05,
    [TERM_STREAM_MCYCLES] = 1.4153,   [TERM_PROMPT_S] = 0.00020691,
    [TERM_PROMPT_MCYCLES] = 1.1791,   [TERM_ADMISSION_S] = 0.010502,
    [TERM_KNEE_MHZ] = 1507.8,         [TERM_RAMP_MHZ] = 412.44,
    [TERM_VOLTAGE_PER_GHZ] = 0.72797, [TERM_IDLE_W] = 69.667,
    [TERM_IDLE_RISE_W] = 45.53,       [TERM_PASS_MEMORY_J] = 2.9594,
    [TERM_PASS_CORE_J] = 3.8311,      [TERM_STREAM_J] = 0.20657,
    [TERM_PROMPT_J] = 0.19666,        [TERM_BUSY_W_PER_GHZ] = 3.1329};

static const struct builtin {
    const char *key, *name, *caveat;
    const double *terms;
    double lowest_mhz, lowest_measured_mhz, boost_mhz, highest_mhz;
    double power_limit_w, kv_tokens;
    bool gpm;
} builtins[] = {
    {"h100-sxm", "H100 SXM", NULL, sxm_terms, 345, 345, 1980, 1980, 700, USUAL_KV_TOKENS, true},
    {"h100-pcie", "H100 PCIe",
     "This card was measured only in decode. Its prefill is the H100 SXM's, scaled by their cores, "
     "and its idle power is estimated.",
     pcie_terms, 210, 705, 1755, 1755, 350, USUAL_KV_TOKENS, true},
    {"rtx3090", "RTX 3090",
     "This card was measured with one request at a time. What batching costs, and its idle power, "
     "are estimated.",
     rtx3090_terms, 210, 540, 1710, 2100, 350, 65536, false},
};

static void borrow_prefill(double *terms)
{
    terms[TERM_PROMPT_S] = sxm_terms[TERM_PROMPT_S];
    terms[TERM_PROMPT_MCYCLES] =
        sxm_terms[TERM_PROMPT_MCYCLES] * SXM_MULTIPROCESSORS / PCIE_MULTIPROCESSORS;
    terms[TERM_PROMPT_J] = sxm_terms[TERM_PROMPT_J];
    terms[TERM_ADMISSION_S] = sxm_terms[TERM_ADMISSION_S];
}

bool card_builtin(const char *name, struct card *out)
{
    for (const struct builtin *card = builtins; card < builtins + COUNT_OF(builtins); card++) {
        if (!str_equal(card->key, name))
            continue;
        *out = (struct card){
            .caveats = {card->caveat},
            .caveat_count = card->caveat ? 1 : 0,
            .clock_count = (size_t)((card->highest_mhz - card->lowest_mhz) / CLOCK_STEP_MHZ) + 1,
            .boost_mhz = card->boost_mhz,
            .lowest_measured_mhz = card->lowest_measured_mhz,
            .power_limit_w = card->power_limit_w,
            .gpu_count = 1,
            .kv_tokens = card->kv_tokens,
            .decode_memory_util_pct = USUAL_DECODE_MEMORY_UTIL_PCT,
            .prefill_memory_util_pct = USUAL_PREFILL_MEMORY_UTIL_PCT,
            .gpm = card->gpm,
            .knows_prefill = true};
        snprintf(out->name, sizeof out->name, "%s", card->name);
        for (size_t i = 0; i < out->clock_count; i++)
            out->clocks_mhz[i] = card->lowest_mhz + CLOCK_STEP_MHZ * (double)i;
        for (size_t i = 0; i < TERM_COUNT; i++)
            out->terms[i] = card->terms[i];
        if (card->terms == pcie_terms)
            borrow_prefill(out->terms);
        return true;
    }
    return false;
}
