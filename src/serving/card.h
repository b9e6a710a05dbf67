/* What one step of a language model costs on one kind of card. */
#pragma once

#include "base/base.h"

enum { CARD_CLOCKS_MOST = 512 };

/* The places in `struct card`'s terms. A pass is one reading of the model's weights. */
enum card_term {
    TERM_PASS_S,          /* a pass, were the cores infinitely fast */
    TERM_PASS_MCYCLES,    /* the cores' share in it */
    TERM_OVERLAP,         /* of the two: 0 adds them, and more tends to the longer */
    TERM_STREAM_S,        /* for each request that is decoding */
    TERM_STREAM_MCYCLES,  /* likewise */
    TERM_PROMPT_S,        /* for each prompt token */
    TERM_PROMPT_MCYCLES,  /* likewise */
    TERM_ADMISSION_S,     /* the host's work on a request, before the GPU sees it */
    TERM_KNEE_MHZ,        /* the voltage rises from this clock on */
    TERM_RAMP_MHZ,        /* over this range */
    TERM_VOLTAGE_PER_GHZ, /* by this share of its floor */
    TERM_IDLE_W,          /* at the floor voltage */
    TERM_IDLE_RISE_W,     /* times the rise in the voltage's square */
    TERM_PASS_MEMORY_J,   /* the same at every voltage; the rest go with its square */
    TERM_PASS_CORE_J,
    TERM_STREAM_J,
    TERM_PROMPT_J,
    TERM_BUSY_W_PER_GHZ,
    TERM_COUNT,
};

/* It owns nothing, and may be copied. Power is that of one GPU. */
struct card {
    char name[96];
    const char *caveats[4]; /* a sentence for each doubt about this card in particular */
    size_t caveat_count;
    double terms[TERM_COUNT];
    double clocks_mhz[CARD_CLOCKS_MOST]; /* on offer, ascending */
    size_t clock_count;
    double boost_mhz;           /* where it runs with no lock, power allowing */
    double lowest_measured_mhz; /* below this the terms are extrapolated */
    double power_limit_w;
    size_t gpu_count;
    double kv_tokens; /* what the KV cache holds */
    /* As the driver shows them at the default clock, for one stream and for full prompt steps. */
    double decode_memory_util_pct, prefill_memory_util_pct;
    bool gpm;
    bool knows_prefill; /* else the terms for prompts mean nothing */
};

/* For a card that says nothing else: an 8B model in 80 GB, and what vLLM shows on an A100. */
#define USUAL_KV_TOKENS 360000.0
#define USUAL_DECODE_MEMORY_UTIL_PCT 52.0
#define USUAL_PREFILL_MEMORY_UTIL_PCT 15.0

/* The most that the engine puts into one step: vLLM's settings for chunked prefill. */
enum { STEP_TOKENS_MOST = 2048, STEP_STREAMS_MOST = 256 };

struct step {
    double streams;        /* requests that each get one output token */
    double context_tokens; /* what those hold in the KV cache */
    double prompt_tokens;
    double pause_s; /* idle time that counts as part of the step */
};

struct step_cost {
    double clock_mhz, time_s, power_w;
};

/* "h100-sxm", "h100-pcie" or "rtx3090". False for any other name. */
bool card_builtin(const char *name, struct card *out);

/* The terms' names in JSON. */
extern const char *const card_term_names[TERM_COUNT];

/* The place of the highest clock on offer up to `clock_mhz`, or else of the lowest. */
size_t card_clock_place(const struct card *card, double clock_mhz);
double card_idle_w(const struct card *card, double clock_mhz);
/* How many passes' worth of memory the step reads. */
double step_passes(const struct step *step);
struct step_cost card_step(const struct card *card, const struct step *step, double clock_mhz);
/* At the highest clock up to `ceiling_mhz` at which the step takes no more than the power limit
 * and `credit_j`, or else at the lowest on offer. */
struct step_cost card_step_within(const struct card *card, const struct step *step,
                                  double ceiling_mhz, double credit_j);
