/* A Gaussian process predicts the logarithm of the objective from the trials so far. The next
 * setting is the one whose prediction, plus a share of its uncertainty, is highest; that share
 * shrinks as the budget runs out. */
#include "analysis/search.h"

#include <math.h>
#include <string.h>

const char *const objective_names[] = {"efficiency", "edp", "ed2p", NULL};

/* What is expected before any trial. Lengths are shares of an axis, and heights are in the
 * objective's logarithm. None says where the peak is. docs/search.md tells how they were chosen. */
static const double OPENING = 0.6;      /* where the second trial goes */
static const double ARCH = 0.7;         /* the curve bends downwards, */
static const double ARCH_DOUBT = 0.2;   /* give or take this, */
static const double SLOPE_DOUBT = 0.3;  /* and leans either way */
static const double BUMP_HEIGHT = 0.08; /* knees, plateaus and cliffs, */
static const double BUMP_LENGTH = 0.1;  /* and how far one reaches */
static const double NOISE = 0.007;      /* of one trial */
static const double FIRST_DARING = 2.4; /* standard deviations added at the start, */
static const double LAST_DARING = 0.8;  /* and at the end */
static const double CROWDING = 0.02;    /* a trial's neighbour tells little that is new, */
static const double CROWDING_LENGTH = 0.016;
static const double USUAL_SPREAD = 0.5; /* trials that differ by more are scaled down to this */

/* Far above any difference in the scaled objective. */
static const double SHUNNED = 100;
/* An axis this short has no shape to predict, so each of its values is tried. */
enum { FEW_VALUES = 3 };

struct model {
    const struct search_space *space;
    const struct search_trial *trials;
    size_t trial_count;
    size_t *sound, count;    /* the trials that did not fail */
    double *factor;          /* count × count: the Cholesky factor of their covariance */
    double *merits, *speeds; /* what they leave unexplained, solved against `factor` */
    double *scratch;
    double least_speed; /* in the terms of `speeds`; NaN for no limit */
    double daring;
    /* Failures seem to fill a stretch, as when memory runs out, whose edge is then found by halves.
     * A lone one away from the top is taken for an accident. */
    bool failures_spread;
};

static bool failed(const struct search_trial *trial)
{
    return !(isfinite(trial->perf) && trial->perf > 0 && isfinite(trial->power_w) &&
             trial->power_w > 0);
}

static double merit(const struct search_space *space, const struct search_trial *trial)
{
    static const double perf_power[] = {
        [OBJECTIVE_EFFICIENCY] = 1, [OBJECTIVE_EDP] = 2, [OBJECTIVE_ED2P] = 3};
    return perf_power[space->objective] * log(trial->perf) - log(trial->power_w);
}

/* From -0.5 to 0.5, by rank: whoever lists 1, 2, 4, 8 means those steps to be alike. */
static double position(const struct search_axis *axis, size_t place)
{
    return axis->count > 1 ? (double)place / (double)(axis->count - 1) - 0.5 : 0;
}

static double distance(const struct search_space *space, const size_t *a, const size_t *b)
{
    double sum = 0;
    for (size_t i = 0; i < space->axis_count; i++) {
        const struct search_axis *axis = &space->axes[i];
        double step = axis->values ? position(axis, a[i]) - position(axis, b[i])
                                   : BUMP_LENGTH * (a[i] != b[i]);
        sum += step * step;
    }
    return sqrt(sum);
}

static double expected_merit(const struct search_space *space, const size_t *place)
{
    double sum = 0;
    for (size_t i = 0; i < space->axis_count; i++) {
        double x = position(&space->axes[i], place[i]);
        if (space->axes[i].values && space->axes[i].count > FEW_VALUES)
            sum -= ARCH * x * x;
    }
    return sum;
}

/* An unknown level, a parabola or an offset for each axis, and bumps (Matérn 5/2). */
static double covariance(const struct search_space *space, const size_t *a, const size_t *b)
{
    double r = sqrt(5) * distance(space, a, b) / BUMP_LENGTH;
    double sum = 1 + BUMP_HEIGHT * BUMP_HEIGHT * (1 + r + r * r / 3) * exp(-r);
    for (size_t i = 0; i < space->axis_count; i++) {
        const struct search_axis *axis = &space->axes[i];
        double product = position(axis, a[i]) * position(axis, b[i]);
        if (axis->values)
            sum += (SLOPE_DOUBT * SLOPE_DOUBT + ARCH_DOUBT * ARCH_DOUBT * product) * product;
        else
            sum += SLOPE_DOUBT * SLOPE_DOUBT * (a[i] == b[i]);
    }
    return sum;
}

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Forward substitution, in place, against the first `count` rows of the factor. */
static void solve(const struct model *model, double *vector, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const double *row = &model->factor[i * model->count];
        vector[i] = (vector[i] - dot(row, vector, i)) / row[i];
    }
}

/* How `place` is tied to the first `count` sound trials. Returns the variance that they leave. */
static double relate(const struct model *model, const size_t *place, size_t count, double *ties)
{
    for (size_t i = 0; i < count; i++)
        ties[i] = covariance(model->space, place, model->trials[model->sound[i]].place);
    solve(model, ties, count);
    return fmax(0, covariance(model->space, place, place) - dot(ties, ties, count));
}

/* Makes the first value 0 and the spread at most the usual one. Returns the factor applied. */
static double standardise(double *values, size_t count)
{
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, values[i]);
        high = fmax(high, values[i]);
    }
    double scale = USUAL_SPREAD / fmax(high - low, USUAL_SPREAD);
    for (size_t i = count; i-- > 0;)
        values[i] = (values[i] - values[0]) * scale;
    return scale;
}

/* The least performance allowed; NaN for no limit. If the first trial failed, the fastest is the
 * yardstick. */
static double least_perf(const struct model *model)
{
    double fastest = NAN;
    for (size_t i = 0; i < model->count; i++)
        fastest = fmax(fastest, model->trials[model->sound[i]].perf);
    double yardstick = failed(&model->trials[0]) ? fastest : model->trials[0].perf;
    double least = yardstick * (1 - model->space->max_slowdown_pct / 100);
    return least > 0 ? least : NAN;
}

static void drop_model(struct model *model)
{
    free(model->sound);
    free(model->factor);
    free(model->merits);
    free(model->speeds);
    free(model->scratch);
}

static void model_learn(struct model *model)
{
    size_t count = model->count;
    model->factor = xcalloc(count * count, sizeof(double));
    model->merits = xcalloc(count, sizeof(double));
    model->speeds = xcalloc(count, sizeof(double));
    model->scratch = xcalloc(count, sizeof(double));
    for (size_t i = 0; i < count; i++) {
        const struct search_trial *trial = &model->trials[model->sound[i]];
        double *row = &model->factor[i * count];
        row[i] = sqrt(relate(model, trial->place, i, row) + NOISE * NOISE);
        model->merits[i] = merit(model->space, trial);
        model->speeds[i] = log(trial->perf);
    }
    model->least_speed = log(least_perf(model)) - model->speeds[0];
    model->least_speed *= standardise(model->speeds, count);
    standardise(model->merits, count);
    for (size_t i = 0; i < count; i++)
        model->merits[i] -= expected_merit(model->space, model->trials[model->sound[i]].place);
    solve(model, model->merits, count);
    solve(model, model->speeds, count);
}

/* How much `place` deserves a trial; -INFINITY if it has had one. */
static double promise(const struct model *model, const size_t *place)
{
    double to_sound = INFINITY, to_failed = INFINITY, crowding = 0;
    for (size_t i = 0; i < model->trial_count; i++) {
        double away = distance(model->space, place, model->trials[i].place);
        double *nearest = failed(&model->trials[i]) ? &to_failed : &to_sound;
        if (away == 0)
            return -INFINITY;
        *nearest = fmin(*nearest, away);
        crowding += CROWDING * exp(-away / CROWDING_LENGTH);
    }
    if (model->count == 0)
        return to_failed;
    double doubt = sqrt(relate(model, place, model->count, model->scratch));
    double value = expected_merit(model->space, place) +
                   dot(model->scratch, model->merits, model->count) + model->daring * doubt;
    double too_slow = model->least_speed - dot(model->scratch, model->speeds, model->count);
    if (too_slow > 0)
        value -= SHUNNED * too_slow;
    return value - crowding - (model->failures_spread && to_failed < to_sound ? SHUNNED : 0);
}

/* Moves `place` along one axis at a time, while that raises its promise, which is returned. */
static double climb(const struct model *model, size_t *place)
{
    const struct search_space *space = model->space;
    double best = -INFINITY;
    for (size_t axis = 0, settled = 0; settled < space->axis_count;
         axis = (axis + 1) % space->axis_count, settled++) {
        size_t chosen = place[axis];
        for (place[axis] = 0; place[axis] < space->axes[axis].count; place[axis]++) {
            double value = promise(model, place);
            if (value > best) {
                best = value;
                chosen = place[axis];
                settled = 0;
            }
        }
        place[axis] = chosen;
    }
    return best;
}

static size_t best_trial(const struct model *model)
{
    size_t best = 0;
    double least = least_perf(model), most = -INFINITY;
    for (size_t i = 0; i < model->count; i++) {
        const struct search_trial *trial = &model->trials[model->sound[i]];
        if (!(trial->perf < least) && merit(model->space, trial) > most) {
            most = merit(model->space, trial);
            best = model->sound[i];
        }
    }
    return best;
}

/* Changes `place` to a value that no trial has had, on an axis where nothing can be predicted. */
static bool take_unseen_choice(const struct model *model, size_t *place)
{
    for (size_t i = 0; i < model->space->axis_count; i++) {
        const struct search_axis *axis = &model->space->axes[i];
        for (size_t value = 0; value < axis->count && (!axis->values || axis->count <= FEW_VALUES);
             value++) {
            bool seen = false;
            for (size_t j = 0; j < model->trial_count; j++)
                seen |= model->trials[j].place[i] == value;
            if (!seen) {
                place[i] = value;
                return true;
            }
        }
    }
    return false;
}

/* Moves `place` inwards on every axis that has a shape. False if none has. */
static bool take_opening(const struct search_space *space, size_t *place)
{
    bool moved = false;
    for (size_t i = 0; i < space->axis_count; i++) {
        if (space->axes[i].values && space->axes[i].count > FEW_VALUES) {
            size_t inner = (size_t)lround(OPENING * (double)(space->axes[i].count - 1));
            moved |= place[i] != inner;
            place[i] = inner;
        }
    }
    return moved;
}

bool search_next(const struct search_space *space, const struct search_trial *trials, size_t count,
                 struct search_trial *next)
{
    if (count >= space->budget)
        return false;
    *next = (struct search_trial){.perf = NAN, .power_w = NAN};
    if (count == 0) {
        for (size_t i = 0; i < space->axis_count; i++)
            next->place[i] = space->axes[i].count - 1;
        return true;
    }
    AUTO(drop_model) struct model model = {.space = space, .trials = trials, .trial_count = count};
    for (size_t i = 0; i < count; i++)
        if (!failed(&trials[i]))
            *APPEND(model.sound, model.count) = i;
    size_t best = best_trial(&model);
    memcpy(next->place, trials[best].place, sizeof next->place);
    if ((count == 1 && take_opening(space, next->place)) || take_unseen_choice(&model, next->place))
        return true;

    if (model.count > 0)
        model_learn(&model);
    model.failures_spread = failed(&trials[0]) || count - model.count > 1;
    double left = 1 - (double)(count + 1) / (double)space->budget;
    model.daring = LAST_DARING + (FIRST_DARING - LAST_DARING) * left;
    /* While any setting is untried, one of them differs from some trial on one axis only. */
    for (size_t i = 0; i < count; i++) {
        memcpy(next->place, trials[(best + i) % count].place, sizeof next->place);
        if (climb(&model, next->place) > -INFINITY)
            return true;
    }
    return false;
}
