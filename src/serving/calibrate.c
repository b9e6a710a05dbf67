/* Levenberg-Marquardt on the terms' logarithms, which keeps them positive. */
#include "serving/calibrate.h"

#include <math.h>
#include <string.h>

/* Errors beyond this share count by their size, not their square: under a tight power limit the
 * clock swings, and its median says little. */
#define ROBUST_SHARE 0.02
/* A term that is e times its usual value costs as much as an error of this share in one point. */
#define USUAL_WEIGHT 0.01
/* A fit is poor if over a quarter of the loaded points are further off than this share. */
#define POOR_SHARE 0.1
/* A point does not say how long its replies were. On average a stream holds half of the 256 tokens
 * that `govern characterise` asks for. */
#define REPLY_CONTEXT_TOKENS 128.0
/* For a point that does not give the length of its prompts. */
#define USUAL_DECODE_PROMPT_TOKENS 128.0
enum { ROUNDS_MOST = 200, CLOCKS_LEAST = 3 };

struct fit {
    struct card card;
    struct profile_point *points;
    size_t point_count, residual_count;
    double usual[TERM_COUNT], weights[TERM_COUNT];
};

static double point_clock_mhz(const struct profile_point *point)
{
    return point->clock_mhz > 0 ? point->clock_mhz : point->locked_mhz;
}

bool calibrate_can_use(const struct profile_point *point)
{
    return point_clock_mhz(point) > 0 && point->power_w > 0 &&
           (point->phase == PHASE_IDLE || point->tokens_per_s > 0);
}

double calibrate_concurrency(const struct profile_point *point)
{
    return point->concurrency >= 1 ? fmin(round(point->concurrency), STEP_STREAMS_MOST) : 1;
}

double calibrate_prompt_tokens(const struct profile_point *point)
{
    if (point->prompt_tokens >= 1)
        return point->prompt_tokens;
    return point->phase == PHASE_PREFILL ? STEP_TOKENS_MOST : USUAL_DECODE_PROMPT_TOKENS;
}

struct step calibrate_step(const struct card *card, const struct profile_point *point)
{
    double streams = calibrate_concurrency(point), prompt = calibrate_prompt_tokens(point);
    if (point->phase == PHASE_DECODE)
        return (struct step){.streams = streams,
                             .context_tokens = streams * (prompt + REPLY_CONTEXT_TOKENS)};
    if (streams > 1)
        return (struct step){.prompt_tokens = fmin(STEP_TOKENS_MOST, prompt * (streams - 1))};
    double steps = ceil(prompt / STEP_TOKENS_MOST);
    return (struct step){.prompt_tokens = prompt / steps,
                         .pause_s = card->terms[TERM_ADMISSION_S] / steps};
}

static double robust(double predicted, double measured)
{
    double error = log(predicted / measured), scaled = error / ROBUST_SHARE;
    return error * sqrt(2 / (1 + sqrt(1 + scaled * scaled)));
}

/* Sets the terms, and gives the sum of the residuals' squares. */
static double evaluate(struct fit *fit, const double *logs, double *residuals)
{
    size_t count = 0;
    for (size_t i = 0; i < TERM_COUNT; i++) {
        fit->card.terms[i] = fit->usual[i] * exp(logs[i]);
        residuals[count++] = fit->weights[i] * logs[i];
    }
    for (size_t i = 0; i < fit->point_count; i++) {
        const struct profile_point *point = &fit->points[i];
        if (point->phase == PHASE_IDLE) {
            residuals[count++] = robust(card_idle_w(&fit->card, point->clock_mhz), point->power_w);
            continue;
        }
        struct step step = calibrate_step(&fit->card, point);
        struct step_cost cost = card_step(&fit->card, &step, point->clock_mhz);
        double tokens = step.streams + step.prompt_tokens;
        residuals[count++] = robust(tokens / cost.time_s, point->tokens_per_s);
        residuals[count++] = robust(cost.power_w, point->power_w);
    }
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += residuals[i] * residuals[i];
    return sum;
}

/* The normal equations, with the right-hand side as the last column. */
struct equations {
    double rows[TERM_COUNT][TERM_COUNT + 1];
};

static struct equations linearise(struct fit *fit, double *logs)
{
    const double nudge = 1e-6;
    size_t count = fit->residual_count;
    AUTO(drop_memory) double *columns = xcalloc((TERM_COUNT + 1) * count, sizeof(double));
    double *residuals = columns + TERM_COUNT * count;
    evaluate(fit, logs, residuals);
    for (size_t term = 0; term < TERM_COUNT; term++) {
        double *column = columns + term * count, kept = logs[term];
        logs[term] += nudge;
        evaluate(fit, logs, column);
        logs[term] = kept;
        for (size_t i = 0; i < count; i++)
            column[i] = (residuals[i] - column[i]) / nudge;
    }
    struct equations equations = {0};
    for (size_t row = 0; row < TERM_COUNT; row++)
        for (size_t column = 0; column <= TERM_COUNT; column++)
            for (size_t i = 0; i < count; i++)
                equations.rows[row][column] +=
                    columns[row * count + i] * columns[column * count + i];
    return equations;
}

/* The matrix is positive definite, so it needs no pivoting. */
static void solve(struct equations equations, double damping, double *moves)
{
    for (size_t i = 0; i < TERM_COUNT; i++)
        equations.rows[i][i] += damping;
    for (size_t pivot = 0; pivot < TERM_COUNT; pivot++)
        for (size_t row = 0; row < TERM_COUNT; row++) {
            double share = equations.rows[row][pivot] / equations.rows[pivot][pivot];
            for (size_t column = pivot; column <= TERM_COUNT && row != pivot; column++)
                equations.rows[row][column] -= share * equations.rows[pivot][column];
        }
    for (size_t i = 0; i < TERM_COUNT; i++)
        moves[i] = equations.rows[i][TERM_COUNT] / equations.rows[i][i];
}

static double descend(struct fit *fit)
{
    AUTO(drop_memory) double *residuals = xcalloc(fit->residual_count, sizeof(double));
    double logs[TERM_COUNT] = {0}, tried[TERM_COUNT];
    double best = evaluate(fit, logs, residuals), damping = 1, gain = INFINITY;
    for (int turn = 0; turn < ROUNDS_MOST && gain > best * 1e-6; turn++) {
        struct equations equations = linearise(fit, logs);
        gain = 0;
        while (!(gain > 0) && damping < 1e9) {
            solve(equations, damping, tried);
            for (size_t i = 0; i < TERM_COUNT; i++)
                tried[i] += logs[i];
            gain = best - evaluate(fit, tried, residuals);
            damping *= gain > 0 ? 0.3 : 4;
        }
        if (gain > 0) {
            best -= gain;
            memcpy(logs, tried, sizeof logs);
        }
    }
    return evaluate(fit, logs, residuals);
}

/* Scaled from the quickest step, the cheapest prompt token and the lowest power in decode. */
static void choose_usual_terms(struct fit *fit)
{
    double pass_s = INFINITY, decode_w = INFINITY, prompt_mcycles = INFINITY, prompt_j = INFINITY;
    double boost_mhz = fit->card.boost_mhz;
    bool knows_idle = false;
    for (size_t i = 0; i < fit->point_count; i++) {
        const struct profile_point *point = &fit->points[i];
        knows_idle |= point->phase == PHASE_IDLE;
        if (point->phase == PHASE_DECODE) {
            pass_s = fmin(pass_s, calibrate_concurrency(point) / point->tokens_per_s);
            decode_w = fmin(decode_w, point->power_w);
        } else if (point->phase == PHASE_PREFILL) {
            prompt_mcycles = fmin(prompt_mcycles, point->clock_mhz / point->tokens_per_s);
            prompt_j = fmin(prompt_j, 0.7 * point->power_w / point->tokens_per_s);
        }
    }
    if (!fit->card.knows_prefill) {
        prompt_mcycles = pass_s * boost_mhz / 400;
        prompt_j = pass_s * decode_w / 150;
    }
    const double usual[TERM_COUNT] = {
        [TERM_PASS_S] = 0.9 * pass_s,
        [TERM_PASS_MCYCLES] = 0.3 * pass_s * boost_mhz,
        [TERM_OVERLAP] = 1,
        [TERM_STREAM_S] = 0.002 * pass_s,
        [TERM_STREAM_MCYCLES] = prompt_mcycles,
        [TERM_PROMPT_S] = 0.05 * prompt_mcycles / boost_mhz,
        [TERM_PROMPT_MCYCLES] = prompt_mcycles,
        [TERM_ADMISSION_S] = 0.01,
        [TERM_KNEE_MHZ] = 0.6 * boost_mhz,
        [TERM_RAMP_MHZ] = 0.4 * boost_mhz,
        [TERM_VOLTAGE_PER_GHZ] = 0.5,
        [TERM_IDLE_W] = 0.36 * decode_w,
        [TERM_IDLE_RISE_W] = 0.24 * decode_w,
        [TERM_PASS_MEMORY_J] = 0.5 * decode_w * pass_s,
        [TERM_PASS_CORE_J] = 0.2 * decode_w * pass_s,
        [TERM_STREAM_J] = prompt_j,
        [TERM_PROMPT_J] = prompt_j,
        [TERM_BUSY_W_PER_GHZ] = 0.1 * decode_w,
    };
    memcpy(fit->usual, usual, sizeof usual);
    for (size_t i = 0; i < TERM_COUNT; i++)
        fit->weights[i] = USUAL_WEIGHT;
    /* Busy points cannot tell idle power from the rest, and would bend it to fit their noise. */
    if (!knows_idle)
        fit->weights[TERM_IDLE_W] = fit->weights[TERM_IDLE_RISE_W] = 1;
}

static bool has_gpm(const char *name)
{
    static const char *const kinds[] = {"H100", "H20", "H800", "B100", "B200", "B300"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcasestr(name, kinds[i]))
            return true;
    return false;
}

/* All but the terms. */
static void describe_card(const struct profile *profile, struct fit *fit)
{
    struct card *card = &fit->card;
    snprintf(card->name, sizeof card->name, "%s", profile->card ? profile->card : "");
    card->gpm = has_gpm(card->name);
    card->gpu_count = profile->gpu_count ? profile->gpu_count : 1;
    card->power_limit_w = profile->power_limit_w > 0 ? profile->power_limit_w : INFINITY;
    card->kv_tokens = USUAL_KV_TOKENS;
    card->clock_count = profile->clock_count;
    memcpy(card->clocks_mhz, profile->clocks_mhz, card->clock_count * sizeof(double));
    card->lowest_measured_mhz = INFINITY;
    double utils_pct[] = {[PHASE_DECODE] = USUAL_DECODE_MEMORY_UTIL_PCT,
                          [PHASE_PREFILL] = USUAL_PREFILL_MEMORY_UTIL_PCT};
    double seen_at_mhz[COUNT_OF(utils_pct)] = {0};
    for (size_t i = 0; i < fit->point_count; i++) {
        const struct profile_point *point = &fit->points[i];
        if (point->phase == PHASE_IDLE)
            continue;
        card->knows_prefill |= point->phase == PHASE_PREFILL;
        card->boost_mhz = fmax(card->boost_mhz, point->clock_mhz);
        card->lowest_measured_mhz = fmin(card->lowest_measured_mhz, point->clock_mhz);
        if (point->memory_util_pct > 0 && point->clock_mhz > seen_at_mhz[point->phase]) {
            seen_at_mhz[point->phase] = point->clock_mhz;
            utils_pct[point->phase] = point->memory_util_pct;
        }
    }
    card->boost_mhz = card->clocks_mhz[card_clock_place(card, card->boost_mhz + 5)];
    card->decode_memory_util_pct = utils_pct[PHASE_DECODE];
    card->prefill_memory_util_pct = utils_pct[PHASE_PREFILL];
}

static void add_caveats(struct fit *fit)
{
    struct card *card = &fit->card;
    size_t loaded = 0, poor = 0;
    double least_streams = INFINITY, most_streams = 0;
    for (size_t i = 0; i < fit->point_count; i++) {
        const struct profile_point *point = &fit->points[i];
        if (point->phase == PHASE_IDLE)
            continue;
        struct step step = calibrate_step(card, point);
        struct step_cost cost = card_step(card, &step, point->clock_mhz);
        double tokens_per_s = (step.streams + step.prompt_tokens) / cost.time_s;
        loaded++;
        poor += fabs(tokens_per_s / point->tokens_per_s - 1) > POOR_SHARE ||
                fabs(cost.power_w / point->power_w - 1) > POOR_SHARE;
        if (point->phase == PHASE_DECODE) {
            least_streams = fmin(least_streams, step.streams);
            most_streams = fmax(most_streams, step.streams);
        }
    }
    if (4 * poor > loaded)
        card->caveats[card->caveat_count++] = "The simulator fits this profile poorly, so do not "
                                              "rely on these figures; --check lists the points.";
    if (loaded == fit->point_count)
        card->caveats[card->caveat_count++] =
            "The profile has no idle point, so idle power is estimated.";
    if (least_streams == most_streams)
        card->caveats[card->caveat_count++] =
            "The profile has decode at one concurrency, so what batching costs is estimated.";
    if (isinf(card->power_limit_w))
        card->caveats[card->caveat_count++] =
            "The profile gives no power limit; none holds unless --power-limit is given.";
}

static size_t count_decode_clocks(const struct fit *fit)
{
    size_t count = 0;
    for (size_t i = 0; i < fit->point_count; i++) {
        bool fresh = fit->points[i].phase == PHASE_DECODE;
        for (size_t j = 0; j < i && fresh; j++)
            fresh = fit->points[j].phase != PHASE_DECODE ||
                    fit->points[j].clock_mhz != fit->points[i].clock_mhz;
        count += fresh;
    }
    return count;
}

int calibrate(const struct profile *profile, struct card *out, struct error *err)
{
    if (!profile->clock_count || profile->clock_count > CARD_CLOCKS_MOST) {
        error_set(err, ERR_INPUT, "it offers %zu clocks", profile->clock_count);
        return error_hint(err, "list from 1 to %d of them in clocks_mhz", CARD_CLOCKS_MOST);
    }
    AUTO(drop_memory) struct profile_point *points =
        xcalloc(profile->point_count + 1, sizeof *points);
    struct fit fit = {.points = points, .residual_count = TERM_COUNT};
    for (size_t i = 0; i < profile->point_count; i++) {
        const struct profile_point *point = &profile->points[i];
        if (!calibrate_can_use(point))
            continue;
        points[fit.point_count] = *point;
        points[fit.point_count++].clock_mhz = point_clock_mhz(point);
        fit.residual_count += point->phase == PHASE_IDLE ? 1 : 2;
    }
    size_t clocks = count_decode_clocks(&fit);
    if (clocks < CLOCKS_LEAST) {
        error_set(err, ERR_INPUT,
                  "it has the speed and power of decode at %zu of the %d clocks that a fit needs",
                  clocks, CLOCKS_LEAST);
        return error_hint(err, "measure more clocks with `govern characterise`");
    }
    describe_card(profile, &fit);
    choose_usual_terms(&fit);
    if (!isfinite(descend(&fit))) {
        error_set(err, ERR_INPUT, "no card fits its points");
        return error_hint(err, "check that they are in tokens/s, W and MHz");
    }
    add_caveats(&fit);
    *out = fit.card;
    return 0;
}
