/* The GPUs that serve one model, as a trial or a characterisation run holds them. */
#pragma once

#include "governor/engines.h"
#include "knob/hold.h"
#include "serving/load.h"

/* Starts as {0}. */
struct trial_cards {
    struct host *host;
    struct engines engine; /* one, as the governor would take it */
    struct gpus gpus;      /* the same GPUs, all of one model */
    struct knob_range clocks;
    double power_limit_w; /* NaN if unknown */
    double restore_mhz;   /* the site's own lock, or NaN */
    struct knob_hold *hold;
    double locked_mhz; /* while they are held; NaN for no lock */
};

/* `words` are the values of --gpu, and none means all; `restore_clock` may be NULL. It changes
 * nothing, and needs no root. */
MUST_CHECK int trial_cards_find(const struct strlist *words, const char *restore_clock,
                                struct trial_cards *out, struct error *err);
void drop_trial_cards(struct trial_cards *cards);

/* The clocks in `list`, which must be on offer; if it is NULL, `count` from `least_share` of the
 * top clock up to that. The site's own lock counts as the top. Ascending. */
MUST_CHECK int trial_cards_clocks(const struct trial_cards *cards, const char *list,
                                  double least_share, size_t count, struct knob_values *out,
                                  struct error *err);
/* Takes the clocks if need be, so that nobody else sets them, and locks them; NaN is no lock. */
MUST_CHECK int trial_cards_lock(struct trial_cards *cards, double clock_mhz, struct error *err);
/* Restores the clocks and gives them up. */
MUST_CHECK int trial_cards_release(struct trial_cards *cards, struct error *err);
/* load_run(), counting these GPUs. It also fails if it was interrupted, if there is no energy,
 * or if the GPUs ran above their lock. */
MUST_CHECK int trial_cards_measure(const struct trial_cards *cards, struct load_client *client,
                                   const struct load_step *step, struct load_result *out,
                                   struct error *err);
/* Adds "card", "gpus" and "power_limit_w". */
void trial_cards_describe(const struct trial_cards *cards, json_t *object);
