#include "serving/trial_verdict.h"

#include <math.h>

#include "base/text.h"
#include "serving/trial_figures.h"

/* The limits are on the 99th percentile. */
#define LATE_MOST_PCT 1
/* No number of requests shows a margin of 0. */
#define FINEST_LATE_POINTS 0.1

const char *const trial_arm_names[] = {"default", "fixed", "governor", NULL};

enum trial_arm trial_order(size_t round, size_t place)
{
    size_t turn = round % 2 ? ARM_COUNT - 1 - place : place;
    return (enum trial_arm)((ARM_GOVERNOR + round / 2 + turn) % ARM_COUNT);
}

bool trial_served(const struct trial_reading *reading)
{
    return reading->tokens_per_s > 0 && trial_late_pct(reading) <= LATE_MOST_PCT;
}

/* Beyond the limits the least slowdown makes many more requests late, so there they may double. */
static double late_margin(double base_pct, bool served, const struct trial_margins *margins)
{
    return margins->max_late_points + (served ? 0 : base_pct);
}

bool trial_keeps_service(const struct trial_reading *reading, const struct trial_reading *base,
                         const struct trial_margins *margins)
{
    return 100 * (1 - reading->tokens_per_s / base->tokens_per_s) <= margins->max_slowdown_pct &&
           trial_late_pct(reading) - trial_late_pct(base) <=
               late_margin(trial_late_pct(base), trial_served(base), margins);
}

/* What single steps show, and the figures over the counted ones hide. */
struct harm {
    char *reason;         /* or NULL */
    bool certain;         /* else only the mean is beyond the margin */
    double tpot_rise_pct; /* the most at any counted step */
};

static void note_harm(struct harm *harm, bool certain, char *reason)
{
    if (!harm->reason || (certain && !harm->certain)) {
        free(harm->reason);
        harm->reason = TAKE(reason);
        harm->certain = certain;
    }
    free(reason);
}

/* With arrivals at a set rate, any arm that keeps up gives the same tokens a second. Lost capacity
 * then shows only at the steps above the peak, which the arm cannot keep up with. */
static void find_harm(const struct scope *whole, const struct scope *step, const struct changes *is,
                      size_t arm, const struct trial_margins *margins, struct harm *harm)
{
    size_t place = step->peak;
    bool served = whole->counts[place];
    double base_pct = trial_default_late_pct(step);
    double allowed = late_margin(base_pct, served, margins);
    if (is->late.mean > allowed && base_pct + is->late.mean > LATE_MOST_PCT)
        note_harm(
            harm, is->late.low > allowed,
            xformat("at step %zu it makes %.1f %% of requests late, and default clocks %.1f %%",
                    place + 1, base_pct + is->late.mean, base_pct));
    if (place > whole->peak && is->capacity.mean < -margins->max_slowdown_pct)
        note_harm(harm, is->capacity.high < -margins->max_slowdown_pct,
                  xformat("at step %zu it loses %.1f %% of throughput, and %g %% is allowed",
                          place + 1, -is->capacity.mean, margins->max_slowdown_pct));
    if (served)
        harm->tpot_rise_pct = fmax(harm->tpot_rise_pct, trial_tpot_change_pct(step, arm));
}

static void put_steps(json_t *object, const struct scope *whole, size_t arm,
                      const struct trial_margins *margins, struct harm *harm)
{
    json_t *steps = json_put_array(object, "steps");
    for (size_t i = 0; i < whole->readings->steps; i++) {
        AUTO(drop_memory) bool *counts = xcalloc(whole->readings->steps, sizeof *counts);
        counts[i] = true;
        json_t *step = json_append_object(steps);
        json_put_bool(step, "counted", whole->counts[i]);
        struct scope alone = {.readings = whole->readings, .counts = counts, .peak = i};
        struct changes changes = trial_put_figures(step, &alone, arm);
        find_harm(whole, &alone, &changes, arm, margins, harm);
    }
}

static bool put_verdict(json_t *object, const char *verdict, char *reason)
{
    json_put_text(object, "verdict", verdict);
    json_put_text(object, "reason", reason);
    free(reason);
    return str_equal(verdict, "gain");
}

/* True for a gain. Each claim needs the whole of its interval on one side of the margin. */
static bool decide(json_t *arm, const struct changes *is, const struct harm *harm, double requests,
                   const struct trial_margins *margins)
{
    if (is->late.low > margins->max_late_points)
        return put_verdict(arm, "no-gain",
                           xformat("it makes %.1f points more requests late, and %g are allowed",
                                   is->late.mean, margins->max_late_points));
    if (is->capacity.high < -margins->max_slowdown_pct)
        return put_verdict(arm, "no-gain",
                           xformat("it loses %.1f %% of capacity, and %g %% is allowed",
                                   -is->capacity.mean, margins->max_slowdown_pct));
    if (harm->certain)
        return put_verdict(arm, "no-gain", xstrdup(harm->reason));
    if (is->saving.high < margins->min_saving_pct)
        return put_verdict(
            arm, "no-gain",
            xformat("it saves less than %g %% of the energy per token", margins->min_saving_pct));
    const char *doubt = !(is->saving.low >= margins->min_saving_pct)        ? "the saving"
                        : !(is->capacity.low >= -margins->max_slowdown_pct) ? "capacity"
                        : !(is->late.high <= margins->max_late_points)      ? "late requests"
                                                                            : NULL;
    if (doubt)
        return put_verdict(arm, "inconclusive",
                           xformat("the rounds differ too much in %s; add to --rounds or "
                                   "--duration",
                                   doubt));
    if (harm->reason)
        return put_verdict(
            arm, "inconclusive",
            xformat("%s, but the rounds differ; add to --rounds or --duration", harm->reason));
    /* Rounds with no late request agree exactly, yet none in n shows only that under 3 in n are. */
    double needed = ceil(300 / fmax(margins->max_late_points, FINEST_LATE_POINTS));
    if (requests < needed)
        return put_verdict(arm, "inconclusive",
                           xformat("--max-late %g takes %.0f requests to show, and there were "
                                   "%.0f; add to --rounds or --duration",
                                   margins->max_late_points, needed, requests));
    AUTO(drop_text) struct text reason = {0};
    text_format(&reason,
                "it saves %.1f %% of the energy per token (%.1f to %.1f), with throughput and late "
                "requests within their margins at the loads tried",
                is->saving.mean, is->saving.low, is->saving.high);
    if (harm->tpot_rise_pct >= 1)
        text_format(&reason, "; median TPOT rises by up to %.0f %%", harm->tpot_rise_pct);
    return put_verdict(arm, "gain", xstrdup(text_str(&reason)));
}

/* Fills `counts` and `peak`, and says why nothing can be judged, or gives NULL. */
static const char *find_scope(struct scope *scope, bool *counts, json_t *warnings)
{
    const struct trial_readings *readings = scope->readings;
    double most = 0;
    size_t bound = 0;
    for (size_t i = 0; i < readings->steps; i++) {
        struct trial_reading sum = {0};
        size_t bound_here = 0;
        for (size_t round = 0; round < readings->rounds; round++) {
            const struct trial_reading *own = trial_reading_at(readings, round, ARM_DEFAULT, i);
            sum.tokens_per_s += own->tokens_per_s;
            sum.requests += own->requests;
            sum.late += own->late;
            bound_here += own->client_bound;
        }
        counts[i] = trial_served(&sum);
        scope->requests += counts[i] ? sum.requests : 0;
        if (counts[i] && sum.tokens_per_s > most) {
            most = sum.tokens_per_s;
            bound = bound_here;
            scope->peak = i;
        }
    }
    if (readings->rounds && counts[readings->steps - 1])
        json_array_append_new(warnings, json_text("Default clocks served the heaviest step within "
                                                  "the limits, so heavier loads are untried."));
    if (readings->rounds < 2)
        return "an interval needs two whole rounds";
    if (most == 0)
        return "default clocks served no step within the limits; lighten the load, or raise "
               "--ttft and --tpot";
    if (scope->requests < 100)
        return "a 99th percentile needs 100 requests; add to --duration";
    return 2 * bound > readings->rounds
               ? "the load's client fell behind, which could hide a loss; give it a free core"
               : NULL;
}

void trial_judge(const struct trial_readings *readings, const struct trial_margins *margins,
                 json_t *answer)
{
    AUTO(drop_memory) bool *counts = xcalloc(readings->steps, sizeof *counts);
    struct scope scope = {.readings = readings, .counts = counts};
    const char *obstacle = find_scope(&scope, counts, json_put_array(answer, "warnings"));
    bool gains[ARM_COUNT] = {0};
    json_t *arms = json_put_array(answer, "arms");
    for (size_t arm = 0; arm < ARM_COUNT; arm++) {
        json_t *item = json_append_object(arms);
        json_put_text(item, "name", trial_arm_names[arm]);
        struct changes changes = trial_put_figures(item, &scope, arm);
        struct harm harm = {0};
        put_steps(item, &scope, arm, margins, &harm);
        if (arm != ARM_DEFAULT)
            gains[arm] = obstacle ? put_verdict(item, "inconclusive", xstrdup(obstacle))
                                  : decide(item, &changes, &harm, scope.requests, margins);
        free(harm.reason);
    }
    struct interval lead = trial_put_lead(answer, &scope);
    const json_t *governor = json_array_get(arms, ARM_GOVERNOR);
    json_put_text(answer, "verdict", json_get_text(governor, "verdict"));
    json_put_text(answer, "reason", json_get_text(governor, "reason"));
    /* A tie goes to the governor, which also copes with loads that the trial did not send. */
    enum trial_arm best = gains[ARM_FIXED] ? ARM_FIXED : ARM_DEFAULT;
    if (gains[ARM_GOVERNOR] && !(gains[ARM_FIXED] && lead.high < 0))
        best = ARM_GOVERNOR;
    json_put_text(answer, "recommended", trial_arm_names[best]);
    json_put_integer(answer, "rounds", (int64_t)readings->rounds);
}
