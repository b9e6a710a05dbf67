/* What a characterisation run measured of one model on one kind of card. docs/govern-trial.md has
 * the file's format. */
#pragma once

#include "base/json.h"
#include "governor/policy.h"

enum phase { PHASE_IDLE, PHASE_DECODE, PHASE_PREFILL };

/* A steady load of one phase. Power is that of one GPU. What is unknown is NaN. */
struct profile_point {
    enum phase phase;
    double locked_mhz; /* NaN for no lock */
    double power_limit_w;
    double concurrency;
    double prompt_tokens; /* of each request */
    double tokens_per_s;  /* output tokens in decode, prompt tokens in prefill */
    double power_w, clock_mhz;
    double util_pct, memory_util_pct;
};

/* Starts as {0}, and owns all that it points to. */
struct profile {
    char *card, *model; /* `model` may be NULL */
    size_t gpu_count;   /* that served the model together */
    double power_limit_w;
    double *clocks_mhz; /* all that the card offers, ascending */
    size_t clock_count;
    struct profile_point *points;
    size_t point_count;
};

void drop_profile(struct profile *profile);
MUST_CHECK int profile_load(const char *path, struct profile *out, struct error *err);
MUST_CHECK int profile_save(const struct profile *profile, const char *path, struct error *err);
/* What profile_save() writes, for the caller to release. */
NEVER_NULL json_t *profile_json(const struct profile *profile);
/* One for each locked clock at which it has both phases, ascending; NULL if there is none. A point
 * counts only beside one of the same load with no lock, at the profile's power limit. The caller
 * frees them. */
struct clock_trait *profile_traits(const struct profile *profile, size_t *count);
