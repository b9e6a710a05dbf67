#include "governor/policy_reactive.h"

#include "governor/policy_math.h"

struct temper {
    double floor_share;  /* of the free clock, where there is no profile */
    double decode_speed; /* the least, where there is one */
    double rise;         /* of the floor with the demand, as a busier server is slowed more */
    double headroom;     /* times the clock that keeps compute-bound work to its share */
};

/* A burst counts for less than a load that lasts. */
#define BURST_WEIGHT 0.85

static double floor_mhz(const struct policy_config *config, const struct regime_watch *watch,
                        const struct temper *temper)
{
    if (!config->trait_count)
        return temper->floor_share * watch->free_mhz;
    double lowest_mhz = INFINITY;
    for (size_t i = config->trait_count; i-- > 0;) {
        const struct clock_trait *trait = &config->traits[i];
        if (trait->decode_speed >= temper->decode_speed) {
            lowest_mhz = trait->clock_mhz;
            continue;
        }
        if (isinf(lowest_mhz) || isnan(trait->decode_speed))
            break;
        double part = (temper->decode_speed - trait->decode_speed) /
                      (trait[1].decode_speed - trait->decode_speed);
        return trait->clock_mhz + part * (lowest_mhz - trait->clock_mhz);
    }
    return lowest_mhz;
}

/* Of the time, for compute-bound work. The tighter the limits, the shorter the queue that breaks
 * them, and so the more time must be left spare. The figures suit a model that takes some 7 ms a
 * token on an empty server. */
static double share_most(const struct policy_config *config)
{
    double slack = fmin(config->ttft_limit_s / 0.5, config->tpot_limit_s / 0.03);
    return clamped(0.34 + 0.19 * log(slack), 0.2, 0.65);
}

static double clock_mhz(const struct policy_config *config, const struct regime_watch *watch,
                        const struct temper *temper)
{
    double demand_mhz = fmax(BURST_WEIGHT * watch->demand_mhz, watch->lasting_demand_mhz);
    return fmax(floor_mhz(config, watch, temper) + temper->rise * watch->lasting_demand_mhz,
                temper->headroom * demand_mhz / share_most(config));
}

double conservative_clock_mhz(const struct policy_config *config, const struct regime_watch *watch)
{
    struct temper temper = {.floor_share = 0.8, .decode_speed = 0.97, .rise = 0.2, .headroom = 1.1};
    return clock_mhz(config, watch, &temper);
}

double standard_clock_mhz(const struct policy_config *config, const struct regime_watch *watch)
{
    struct temper temper = {.floor_share = 0.58, .decode_speed = 0.9, .headroom = 1};
    return clock_mhz(config, watch, &temper);
}
