/* What a trial's measurements prove. No I/O. */
#pragma once

#include "base/json.h"

enum trial_arm { ARM_DEFAULT, ARM_FIXED, ARM_GOVERNOR, ARM_COUNT };
/* "default", "fixed", "governor", NULL. */
extern const char *const trial_arm_names[];

/* Which arm has this place in this round, both counted from 0. Every second round reverses the one
 * before, which cancels a steady drift, and in six rounds each arm has each place twice. */
enum trial_arm trial_order(size_t round, size_t place);

/* One step of one run. */
struct trial_reading {
    double power_w, tokens_per_s;
    double requests, late;
    double ttft_p99_s, tpot_p50_s;
    bool client_bound;
};

struct trial_margins {
    double min_saving_pct, max_slowdown_pct, max_late_points;
};

/* Whole rounds only. */
struct trial_readings {
    struct trial_reading *items; /* by round, then arm, then step */
    size_t rounds, steps;
};

static inline struct trial_reading *trial_reading_at(const struct trial_readings *readings,
                                                     size_t round, size_t arm, size_t step)
{
    return &readings->items[(round * ARM_COUNT + arm) * readings->steps + step];
}

/* It gave tokens, and at most 1 % of its requests were late. */
bool trial_served(const struct trial_reading *reading);
/* Whether one reading is within the margins of another, taking both at face value. */
bool trial_keeps_service(const struct trial_reading *reading, const struct trial_reading *base,
                         const struct trial_margins *margins);
/* Puts "verdict", "reason", "recommended", "rounds", "arms", "governor_over_fixed_points" and
 * "warnings" in `answer`; see docs/govern-trial.md. */
void trial_judge(const struct trial_readings *readings, const struct trial_margins *margins,
                 json_t *answer);
