#include "governor/policy_speed.h"

#include <string.h>

#include "governor/policy_math.h"

/* Prompt tokens are counted when the prompt is done, so a window must hold several. */
#define WINDOW_S 2.0
/* Tokens that are counted as requests end need a window that holds many ends. */
#define LAGGING_WINDOW_S 10.0
#define ENDINGS_LEAST 8
/* Telemetry overstates compute-bound time, since a low clock makes decode look partly so. */
#define COMPUTE_CREDIT 0.8
#define LESSONS_LEAST 3
#define BUSY_LEAST_S 0.2
/* Standard deviations, as shares. */
#define NOISE 0.06
#define LAGGING_NOISE 0.2
#define COMPUTE_NOISE 0.03
#define NOISE_OF_ONE 1.0
#define SCALE_DOUBT 0.5
#define FIRST_DOUBT 0.4
#define DRIFT 0.005
#define SPLIT_DOUBT 0.3

enum { PASS, PASS_CLOCKED, STREAM, STREAM_CLOCKED, PROMPT, PROMPT_CLOCKED };

/* How the terms stand to a pass at the top clock for an 8B model on an H100. Only the start
 * depends on them: the first lesson gives the scale, and each term is then free to move. */
static const double usual[SPEED_TERMS] = {0.8, 0.2, 0.002, 0.004, 0.0003, 0.0024};

struct speed_model speed_start(double top_mhz)
{
    return (struct speed_model){.top_mhz = top_mhz};
}

void speed_tick(struct speed_model *model, const struct gpu_view *view,
                const struct regime_watch *regime, double step_s)
{
    model->compute_s += regime->share * step_s;
    model->ticks_s += step_s;
    model->busy_s += view->busy * step_s;
    model->slowness_s += view->busy * step_s * model->top_mhz / view->clock_mhz;
    model->prompt_slowness_s +=
        view->busy * step_s * model->top_mhz / fmin(view->clock_mhz, regime->capped_mhz);
}

static double dot(const double *left, const double *right)
{
    double sum = 0;
    for (size_t i = 0; i < SPEED_TERMS; i++)
        sum += left[i] * right[i];
    return sum;
}

/* Each kind of work may be quicker or slower as a whole by `share`. How its time divides into the
 * fixed and the clocked part is surer, and has to be: the clock rises with the load, so the two are
 * hard to tell apart. */
static void add_doubt(struct speed_model *model, double share)
{
    const double *terms_s = model->terms_s;
    for (size_t i = 0; i < SPEED_TERMS; i++)
        for (size_t j = i - i % 2; j < i - i % 2 + 2; j++)
            model->covariance[i][j] +=
                share * share * terms_s[i] * terms_s[j] * (1 + (i == j ? SPLIT_DOUBT : 0));
}

static void first_lesson(struct speed_model *model)
{
    double scale_s = model->window_busy_s / dot(usual, model->work);
    for (size_t i = 0; i < SPEED_TERMS; i++)
        model->terms_s[i] = scale_s * usual[i];
    for (size_t i = 0; i < SPEED_TERMS; i++)
        for (size_t j = 0; j < SPEED_TERMS; j++)
            model->covariance[i][j] = pow(SCALE_DOUBT, 2) * model->terms_s[i] * model->terms_s[j];
    add_doubt(model, FIRST_DOUBT);
}

/* A step of a Kalman filter whose state is the terms: `work` took `took_s`. */
static void measure(struct speed_model *model, const double *work, double took_s, double noise_s)
{
    double gain[SPEED_TERMS];
    for (size_t i = 0; i < SPEED_TERMS; i++)
        gain[i] = dot(model->covariance[i], work);
    double variance = dot(gain, work) + noise_s * noise_s;
    double most_s = 3 * sqrt(variance);
    double error_s = clamped(took_s - dot(model->terms_s, work), -most_s, most_s);
    for (size_t i = 0; i < SPEED_TERMS; i++) {
        double term_s = model->terms_s[i];
        model->terms_s[i] = fmax(term_s / 2, term_s + gain[i] * error_s / variance);
        for (size_t j = 0; j < SPEED_TERMS; j++)
            model->covariance[i][j] -= gain[i] * gain[j] / variance;
    }
}

/* Tokens that are counted as requests end come in one mix, so the busy time cannot tell a prompt's
 * cost from a pass's. The time that the GPUs were bound by compute does: it holds the prompts, the
 * streams' arithmetic, and what a lower clock adds to a pass. */
static void measure_compute(struct speed_model *model)
{
    double work[SPEED_TERMS];
    memcpy(work, model->work, sizeof work);
    work[PASS_CLOCKED] -= work[PASS];
    work[PASS] = 0;
    measure(model, work, COMPUTE_CREDIT * model->window_compute_s, COMPUTE_NOISE * model->window_s);
}

static void lesson(struct speed_model *model, bool lags)
{
    add_doubt(model, DRIFT);
    /* The fewer requests run, the less a gauge says of the number of passes. */
    double noise =
        lags ? LAGGING_NOISE : NOISE + NOISE_OF_ONE * model->work[PASS] / model->work[STREAM];
    measure(model, model->work, model->window_busy_s, noise * model->window_s);
    if (lags)
        measure_compute(model);
}

static void learn(struct speed_model *model, const struct engine_interval *interval)
{
    double slowness = model->busy_s > 0 ? model->slowness_s / model->busy_s : 1;
    double prompt_slowness = model->busy_s > 0 ? model->prompt_slowness_s / model->busy_s : 1;
    double busy = model->ticks_s > 0 ? model->busy_s / model->ticks_s : 0;
    if (model->ticks_s > 0)
        model->window_compute_s += model->compute_s / model->ticks_s * interval->time_s;
    model->ticks_s = model->busy_s = model->compute_s = 0;
    model->slowness_s = model->prompt_slowness_s = 0;
    /* The gauge also counts the time with nothing running, in which there are no passes. */
    double batch = fmax(1, interval->running / fmax(busy, 0.1));
    double amounts[] = {interval->output_tokens / batch, interval->output_tokens,
                        interval->prompt_tokens};
    for (size_t i = 0; i < COUNT_OF(amounts); i++) {
        model->work[2 * i] += amounts[i];
        model->work[2 * i + 1] += amounts[i] * (2 * i == PROMPT ? prompt_slowness : slowness);
    }
    model->window_s += interval->time_s;
    model->window_busy_s += busy * interval->time_s;
    if (model->window_s < WINDOW_S)
        return;
    if (model->window_busy_s > BUSY_LEAST_S && model->work[PASS] >= 1) {
        if (model->lessons == 0)
            first_lesson(model);
        else
            lesson(model, interval->lags);
        model->lessons++;
    }
    model->window_s = model->window_busy_s = model->window_compute_s = 0;
    memset(model->work, 0, sizeof model->work);
}

void speed_learn(struct speed_model *model, const struct engine_interval *interval)
{
    if (!interval->lags) {
        learn(model, interval);
        return;
    }
    /* These tokens were made over many intervals, at their clocks and in their batches. */
    struct engine_interval *sum = &model->gathered;
    sum->time_s += interval->time_s;
    sum->prompt_tokens += interval->prompt_tokens;
    sum->output_tokens += interval->output_tokens;
    sum->running += (interval->running - sum->running) * interval->time_s / sum->time_s;
    sum->lags = true;
    if (interval->output_tokens == 0 || ++model->endings < ENDINGS_LEAST ||
        sum->time_s < LAGGING_WINDOW_S)
        return;
    learn(model, sum);
    *sum = (struct engine_interval){0};
    model->endings = 0;
}

bool speed_known(const struct speed_model *model)
{
    return model->lessons >= LESSONS_LEAST;
}

struct speed speed_at(const struct speed_model *model, double clock_mhz)
{
    const double *terms_s = model->terms_s;
    double slowness = model->top_mhz / clock_mhz;
    return (struct speed){
        .pass_s = terms_s[PASS] + terms_s[PASS_CLOCKED] * slowness,
        .stream_s = terms_s[STREAM] + terms_s[STREAM_CLOCKED] * slowness,
        .prompt_token_s = terms_s[PROMPT] + terms_s[PROMPT_CLOCKED] * slowness,
    };
}
