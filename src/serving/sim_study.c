#include "serving/sim_study.h"

#include <math.h>

#include "base/quantity.h"

/* Capacity is found to within this ratio. */
#define CAPACITY_RATIO 1.002
/* Capacity is looked for between these shares of the rate that saturates the server. */
#define SATURATION_LEAST (1.0 / 256)
#define SATURATION_MOST 16.0
/* Fixed clocks are tried so far apart, and then every one near the best. */
#define COARSE_MHZ 60.0
/* Under a fixed concurrency, a fixed clock may lose this much throughput. */
#define THROUGHPUT_LOSS_MOST 0.015
/* No lower clock is tried after one with so many late requests, or such a loss. */
#define HOPELESS_PCT 50.0

/* The governor decides 20 times in each simulated second, busy or not. */
#define SIMULATED_MOST_DAYS 30.0
#define SECONDS_PER_DAY 86400.0

enum { NO_MODE = -1 };

struct contender {
    const char *name;
    int mode;
    double locked_mhz;
};

static const struct contender default_clocks = {"default", NO_MODE, NAN};

/* One load. A speed multiplies the trace's own rate. */
struct trial {
    const struct sim_study *study;
    double load_pct, speed, capacity_speed;
    struct sim_result baseline;
};

static double ask_policy(void *policy, const struct signals *signals)
{
    return policy_decide(policy, signals).clock_mhz;
}

static struct sim_result run(const struct sim_study *study, struct contender who, double speed)
{
    struct sim_setup setup = study->setup;
    setup.traffic.speed = speed;
    setup.locked_mhz = who.locked_mhz;
    setup.controller = (struct sim_controller){0};
    if (who.mode == NO_MODE)
        return sim_run(&setup);
    struct policy_config config = {.mode = (enum governor_mode)who.mode,
                                   .clocks_mhz = setup.card->clocks_mhz,
                                   .clock_count = setup.card->clock_count,
                                   .ttft_limit_s = setup.ttft_limit_s,
                                   .tpot_limit_s = setup.tpot_limit_s,
                                   .traits = study->traits,
                                   .trait_count = study->trait_count};
    AUTO(drop_policy) struct policy *policy = policy_new(&config);
    setup.controller = (struct sim_controller){ask_policy, policy, who.mode == MODE_PREDICTIVE};
    return sim_run(&setup);
}

static double span_s(const struct sim_traffic *traffic)
{
    return traffic->requests[traffic->count - 1].arrival_s - traffic->requests[0].arrival_s;
}

static double rate_per_s(const struct sim_study *study, double speed)
{
    return (double)study->setup.traffic.count / span_s(&study->setup.traffic) * speed;
}

/* Steps away from `start` in growing strides until the verdict turns, then bisects. Gives 0 if the
 * limits are missed even at `least`, and infinity if they are kept even at `most`. */
static double find_capacity(const struct sim_study *study, struct contender who, double start,
                            double least, double most)
{
    double kept = 0, missed = INFINITY, speed = start, stride = CAPACITY_RATIO;
    while (missed > kept * CAPACITY_RATIO * (1 + 1e-9) && missed > least && kept < most) {
        *(run(study, who, speed).within_limits ? &kept : &missed) = speed;
        if (kept > 0 && isfinite(missed))
            speed = sqrt(kept * missed);
        else
            speed = kept > 0 ? fmin(kept * stride, most) : fmax(missed / stride, least);
        stride = fmin(pow(stride, 4), 2);
    }
    return kept >= most ? INFINITY : kept;
}

static int find_default_capacity(const struct sim_study *study, double *out, struct error *err)
{
    double saturated =
        span_s(&study->setup.traffic) / run(study, default_clocks, INFINITY).elapsed_s;
    double least = saturated * SATURATION_LEAST;
    *out = find_capacity(study, default_clocks, saturated / 2, least, saturated * SATURATION_MOST);
    if (isinf(*out)) {
        error_set(err, ERR_INPUT,
                  "%zu requests are too few to find a capacity: they keep the limits even if they "
                  "come almost at once",
                  study->setup.traffic.count);
        return error_hint(err, "give a longer trace, or tighter --ttft and --tpot");
    }
    if (*out > 0)
        return 0;
    struct sim_study alone = *study;
    alone.setup.traffic.concurrency = 1;
    struct sim_result quiet = run(&alone, default_clocks, 1);
    if (quiet.within_limits) {
        error_set(err, ERR_INPUT,
                  "the trace's bursts miss the limits even if the server is otherwise idle");
        return error_hint(err, "look for stray or coarsely rounded arrival times, or ignore them "
                               "with --concurrency N");
    }
    error_set(err, ERR_INPUT,
              "default clocks miss the limits even with one request at a time: P99 TTFT is %s "
              "s and P99 TPOT %s s",
              format_number(quiet.ttft_p99_s).text, format_number(quiet.tpot_p99_s).text);
    return error_hint(err, "raise --ttft or --tpot, or choose a faster --profile");
}

/* NaN where there is none, or it was not asked for. */
static double capacity_of(const struct trial *trial, struct contender who)
{
    double usual = trial->capacity_speed;
    if (!trial->study->capacities || isnan(usual))
        return NAN;
    double speed = find_capacity(trial->study, who, usual, usual / 16, usual * 4);
    return speed > 0 && isfinite(speed) ? speed : NAN;
}

static json_t *add_row(json_t *rows, const struct trial *trial, struct contender who,
                       const struct sim_result *result)
{
    json_t *row = json_append_object(rows);
    bool paced = !trial->study->setup.traffic.concurrency;
    double tokens = result->prompt_tokens + result->output_tokens;
    json_put_text(row, "name", who.name);
    json_put_number(row, "load_pct", trial->load_pct);
    json_put_number(row, "clock_mhz", who.locked_mhz);
    json_put_number(row, "energy_j", result->energy_j);
    json_put_number(row, "saving_pct", 100 * (1 - result->energy_j / trial->baseline.energy_j));
    json_put_number(row, "mean_power_w", result->energy_j / result->elapsed_s);
    json_put_number(row, "late_pct", result->late_pct);
    json_put_bool(row, "within_limits", result->within_limits);
    json_put_number(row, "ttft_p50_s", result->ttft_p50_s);
    json_put_number(row, "ttft_p99_s", result->ttft_p99_s);
    json_put_number(row, "tpot_p50_s", result->tpot_p50_s);
    json_put_number(row, "tpot_p99_s", result->tpot_p99_s);
    json_put_number(row, "tokens_per_s", tokens / result->elapsed_s);
    json_put_number(row, "throughput_pct",
                    paced ? NAN : 100 * trial->baseline.elapsed_s / result->elapsed_s);
    json_put_number(row, "mean_clock_mhz", result->mean_clock_mhz);
    json_put_number(row, "power_capped_pct", result->capped_pct);
    json_put_integer(row, "clock_changes", (int64_t)result->clock_changes);
    return row;
}

static void put_capacity(json_t *row, const struct trial *trial, double speed)
{
    json_put_number(row, "capacity_per_s", rate_per_s(trial->study, speed));
    json_put_number(row, "capacity_pct", 100 * speed / trial->capacity_speed);
}

/* The fixed clocks that have been tried at one load, by their place among the card's. */
struct ladder {
    struct sim_result results[CARD_CLOCKS_MOST];
    bool tried[CARD_CLOCKS_MOST];
    size_t best;
    bool found;
};

static struct contender fixed_at(const struct trial *trial, size_t place)
{
    return (struct contender){"fixed", NO_MODE, trial->study->setup.card->clocks_mhz[place]};
}

/* False if lower clocks are not worth trying. */
static bool try_clock(const struct trial *trial, struct ladder *ladder, size_t place)
{
    struct sim_result *result = &ladder->results[place];
    *result = run(trial->study, fixed_at(trial, place), trial->speed);
    ladder->tried[place] = true;
    bool paced = !trial->study->setup.traffic.concurrency;
    double loss = 1 - trial->baseline.elapsed_s / result->elapsed_s;
    if ((paced ? result->within_limits : loss <= THROUGHPUT_LOSS_MOST) &&
        (!ladder->found || result->energy_j < ladder->results[ladder->best].energy_j)) {
        ladder->best = place;
        ladder->found = true;
    }
    return (paced ? result->late_pct : 100 * loss) < HOPELESS_PCT;
}

/* Where no clock will do, as above capacity, the highest stands for them. */
static void add_fixed(const struct trial *trial, json_t *policies, json_t *fixed_clocks)
{
    const struct card *card = trial->study->setup.card;
    const double *clocks_mhz = card->clocks_mhz;
    AUTO(drop_memory) struct ladder *ladder = xcalloc(1, sizeof *ladder);
    size_t top = ladder->best = card_clock_place(card, card->boost_mhz);
    for (size_t place = top; try_clock(trial, ladder, place) && place;)
        place = card_clock_place(card, clocks_mhz[place] - COARSE_MHZ);
    double centre_mhz = clocks_mhz[ladder->best];
    for (size_t place = 0; place < top; place++)
        if (!ladder->tried[place] &&
            (trial->study->every_clock || fabs(clocks_mhz[place] - centre_mhz) < COARSE_MHZ))
            try_clock(trial, ladder, place);
    for (size_t place = 0; place <= top; place++)
        if (ladder->tried[place])
            add_row(fixed_clocks, trial, fixed_at(trial, place), &ladder->results[place]);
    struct contender best = fixed_at(trial, ladder->best);
    put_capacity(add_row(policies, trial, best, &ladder->results[ladder->best]), trial,
                 capacity_of(trial, best));
}

static void note_extrapolation(const struct card *card, const json_t *policies,
                               struct strlist *notes)
{
    for (size_t i = 0; i < json_array_size(policies); i++) {
        if (json_get_number(json_array_get(policies, i), "mean_clock_mhz") >
            card->lowest_measured_mhz - 1)
            continue;
        strlist_adopt(
            notes,
            xformat(
                "The profile was measured down to %g MHz; rows at lower clocks are extrapolated.",
                card->lowest_measured_mhz));
        return;
    }
}

int sim_study_run(const struct sim_study *study, json_t *answer, struct strlist *notes,
                  struct error *err)
{
    struct trial trial = {.study = study, .capacity_speed = NAN};
    bool paced = !study->setup.traffic.concurrency;
    if (paced && find_default_capacity(study, &trial.capacity_speed, err) < 0)
        return -1;
    json_put_number(answer, "capacity_per_s", rate_per_s(study, trial.capacity_speed));
    json_put_number(answer, "trace_load_pct", 100 / trial.capacity_speed);
    json_t *policies = json_put_array(answer, "policies");
    json_t *fixed_clocks = json_put_array(answer, "fixed_clocks");
    double capacities[COUNT_OF(study->modes)] = {0};
    for (size_t load = 0; load < (paced ? study->load_count : 1); load++) {
        trial.load_pct = paced ? study->loads_pct[load] : NAN;
        trial.speed = trial.capacity_speed * trial.load_pct / 100;
        trial.baseline = run(study, default_clocks, trial.speed);
        double days = trial.baseline.elapsed_s / SECONDS_PER_DAY;
        if (days > SIMULATED_MOST_DAYS) {
            error_set(err, ERR_INPUT,
                      "the traffic would last %s days, and at most %g are simulated",
                      format_number(days).text, SIMULATED_MOST_DAYS);
            return error_hint(
                err, "use fewer with --requests, and check that the profile is in tokens/s");
        }
        put_capacity(add_row(policies, &trial, default_clocks, &trial.baseline), &trial,
                     trial.capacity_speed);
        if (study->fixed)
            add_fixed(&trial, policies, fixed_clocks);
        for (size_t mode = 0; mode < COUNT_OF(study->modes); mode++) {
            if (!study->modes[mode])
                continue;
            struct contender who = {governor_mode_names[mode], (int)mode, NAN};
            if (!load)
                capacities[mode] = capacity_of(&trial, who);
            struct sim_result result = run(study, who, trial.speed);
            put_capacity(add_row(policies, &trial, who, &result), &trial, capacities[mode]);
        }
    }
    note_extrapolation(study->setup.card, policies, notes);
    return 0;
}
