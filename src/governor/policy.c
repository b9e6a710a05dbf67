/* Puts the parts together: whatever calls for the default clock comes first, then the mode's clock,
 * which rises at once and falls only after a wait. */
#include "governor/policy.h"

#include "governor/policy_follow.h"
#include "governor/policy_math.h"
#include "governor/policy_predictive.h"
#include "governor/policy_reactive.h"

const char *const governor_mode_names[] = {"conservative", "standard", "predictive", NULL};
const char *const regime_names[] = {"unknown", "idle", "memory-bound", "compute-bound", NULL};

/* A longer gap between decisions leaves the averages out of date. */
#define STEP_MOST_S 1.0
#define LATE_S (1.5 * CONTROL_PERIOD_S)
/* A change of clock can take this long to show. */
#define SWITCH_S 0.5
/* How long a lower clock must have been safe, and by how much it must be lower. */
#define DWELL_S 0.6
/* A plan has already paid for its switches. */
#define PLANNED_DWELL_S 0.25
#define FIRST_DWELL_S 1.5
#define DEAD_BAND 0.03
/* The same within the dead band. */
#define SLIGHT_DWELL_S 4.0
#define OVERSHOOT 0.015

/* A time for which a lower clock would have done. */
struct lull {
    double since_s, most_mhz;
};
static const struct lull no_lull = {INFINITY, 0};

struct policy {
    struct policy_config config;
    double top_mhz;
    bool follows_by_profile;
    struct regime_watch regime;
    struct follow_watch follow;
    struct engine_watch engine;
    struct speed_model speed;
    double started_at_s, decided_at_s, locked_at_s;
    struct plan plan;
    double held_mhz; /* the top clock stands for no lock */
    struct lull deep, slight;
};

struct policy *policy_new(const struct policy_config *config)
{
    struct policy *policy = xcalloc(1, sizeof *policy);
    double top_mhz = config->clock_count ? config->clocks_mhz[config->clock_count - 1] : NAN;
    *policy = (struct policy){
        .config = *config,
        .top_mhz = top_mhz,
        .follows_by_profile = follow_in_traits(config->traits, config->trait_count),
        .regime = regime_start(top_mhz),
        .follow = follow_start(),
        .engine = engine_start(),
        .speed = speed_start(top_mhz),
        .started_at_s = NAN,
        .decided_at_s = NAN,
        .locked_at_s = -INFINITY,
        .plan = {.clock_mhz = INFINITY},
        .held_mhz = top_mhz,
        .deep = no_lull,
        .slight = no_lull,
    };
    return policy;
}

void drop_policy(struct policy **policy)
{
    free(TAKE(*policy));
}

static void move_to(struct policy *policy, double clock_mhz)
{
    policy->held_mhz = clock_mhz;
    policy->deep = policy->slight = no_lull;
}

static struct decision release(struct policy *policy, enum regime regime, const char *reason)
{
    move_to(policy, policy->top_mhz);
    return (struct decision){NAN, regime, reason};
}

static bool plans(const struct policy *policy)
{
    return policy->config.mode == MODE_PREDICTIVE && policy->engine.live &&
           speed_known(&policy->speed);
}

/* NULL, or the reason that the engine gives for the default clock. */
static const char *watch_engine(struct policy *policy, const struct signals *signals)
{
    const struct engine_signals *engine = signals->engine;
    if (!engine)
        return policy->config.mode == MODE_PREDICTIVE ? "metrics-lost" : NULL;
    const char *fault = signals_engine_fault(engine);
    if (fault)
        return fault;
    struct engine_interval interval;
    if (engine_update(&policy->engine, &policy->config, engine, signals->now_s, &interval)) {
        speed_learn(&policy->speed, &interval);
        if (plans(policy))
            plan_update(&policy->plan, interval.time_s,
                        &(struct plan_input){&policy->config, &policy->speed, &policy->engine,
                                             &policy->regime, policy->held_mhz});
    }
    if (policy->engine.restarted) { /* perhaps with another model */
        policy->speed = speed_start(policy->top_mhz);
        policy->follow = follow_start();
        return "engine-restarted";
    }
    return engine_pressed(&policy->engine, &policy->config, engine, plans(policy))
               ? "latency-pressure"
               : NULL;
}

/* The lowest on offer that is no lower than `wanted_mhz`, or else the top. */
static double offered_mhz(const struct policy_config *config, double wanted_mhz)
{
    size_t at = config->clock_count - 1;
    while (at > 0 && config->clocks_mhz[at - 1] >= wanted_mhz)
        at--;
    return config->clocks_mhz[at];
}

/* Whether what is wanted has now been under `below_mhz` for `dwell_s`. */
static bool lull_lasts(struct lull *lull, double wanted_mhz, double below_mhz, double dwell_s,
                       double now_s)
{
    if (wanted_mhz >= below_mhz) {
        *lull = no_lull;
        return false;
    }
    lull->since_s = fmin(lull->since_s, now_s);
    lull->most_mhz = fmax(lull->most_mhz, wanted_mhz);
    return now_s - lull->since_s >= dwell_s;
}

static void hold(struct policy *policy, double wanted_mhz, double now_s)
{
    const struct policy_config *config = &policy->config;
    double held_mhz = policy->held_mhz, dwell_s = plans(policy) ? PLANNED_DWELL_S : DWELL_S;
    bool deep = lull_lasts(&policy->deep, wanted_mhz, (1 - DEAD_BAND) * held_mhz, dwell_s, now_s);
    bool slight = lull_lasts(&policy->slight, offered_mhz(config, wanted_mhz), held_mhz,
                             SLIGHT_DWELL_S, now_s);
    /* Overshooting spares a slowly rising load a switch at every step. */
    if (wanted_mhz > held_mhz)
        move_to(policy, offered_mhz(config, fmax(wanted_mhz, (1 + OVERSHOOT) * held_mhz)));
    else if ((deep || slight) && now_s - policy->started_at_s >= FIRST_DWELL_S)
        move_to(policy,
                offered_mhz(config, deep ? policy->deep.most_mhz : policy->slight.most_mhz));
}

static struct decision follow_mode(struct policy *policy, double now_s)
{
    const struct regime_watch *watch = &policy->regime;
    bool planned = plans(policy);
    double wanted_mhz = planned ? policy->plan.clock_mhz
                        : policy->config.mode == MODE_CONSERVATIVE
                            ? conservative_clock_mhz(&policy->config, watch)
                            : standard_clock_mhz(&policy->config, watch);
    if (!(wanted_mhz < (1 - DEAD_BAND) * watch->free_mhz) ||
        offered_mhz(&policy->config, wanted_mhz) == policy->top_mhz)
        return release(policy, watch->regime, planned ? "latency-risk" : "high-load");
    /* A trial at the top clock would be no lock, and would never end. */
    double trial_mhz = fmin(follow_trial_mhz(&policy->follow, now_s),
                            policy->config.clocks_mhz[policy->config.clock_count - 2]);
    hold(policy, fmax(wanted_mhz, trial_mhz), now_s);
    if (policy->held_mhz >= policy->top_mhz)
        return (struct decision){NAN, watch->regime, "settling"};
    policy->locked_at_s = now_s;
    return (struct decision){policy->held_mhz, watch->regime,
                             planned ? "planned" : regime_names[watch->regime]};
}

struct decision policy_decide(struct policy *policy, const struct signals *signals)
{
    /* A lock lasts until the next decision, however late that is. Else the clock of the lock would
     * be learnt as the default, and each late period would lower the floor. */
    if (policy->held_mhz < policy->top_mhz && signals->now_s - policy->locked_at_s > LATE_S)
        policy->locked_at_s = signals->now_s;
    struct gpu_view view;
    const char *fault = signals_view(signals, &view);
    if (fault || !policy->config.clock_count)
        return release(policy, REGIME_UNKNOWN, fault ? fault : "ambiguous-telemetry");
    double now_s = signals->now_s, step_s = now_s - policy->decided_at_s;
    policy->decided_at_s = now_s;
    if (!(step_s >= 0 && step_s <= STEP_MOST_S)) {
        policy->started_at_s = now_s;
        return release(policy, REGIME_UNKNOWN, "settling");
    }

    bool unlocked = now_s - policy->locked_at_s > SWITCH_S;
    regime_update(&policy->regime, &view, unlocked, step_s);
    speed_tick(&policy->speed, &view, &policy->regime, step_s);
    const char *by_card =
        follow_update(&policy->follow, &view, policy->regime.share, unlocked, now_s);
    const char *by_engine = watch_engine(policy, signals);
    enum regime regime = policy->regime.regime;
    if (by_engine)
        return release(policy, regime, by_engine);
    if (engine_prompts_only(&policy->engine) ||
        (policy->regime.halting && !engine_decodes(&policy->engine)))
        return release(policy, REGIME_COMPUTE_BOUND, "compute-bound");
    /* A plan allows for bursts of prompts. */
    if (plans(policy) ? policy->regime.prompts_only : regime == REGIME_COMPUTE_BOUND)
        return release(policy, regime, "compute-bound");
    if (policy->follows_by_profile || by_card)
        return release(policy, regime,
                       policy->follows_by_profile ? "decode-follows-clock" : by_card);
    return follow_mode(policy, now_s);
}
