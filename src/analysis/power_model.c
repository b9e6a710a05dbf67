#include "analysis/power_model.h"

#include <math.h>

#include "analysis/least_squares.h"
#include "analysis/stats.h"

static void add_clock(struct squares *polynomial, double clock_mhz, double power_w)
{
    squares_add(polynomial, (double[SQUARES_MAX_TERMS]){1, clock_mhz, clock_mhz * clock_mhz},
                power_w);
}

/* For each i, the polynomial through the points from i on. The caller frees it. */
static struct squares *fit_tails(const double *clock_mhz, const double *power_w, size_t count,
                                 size_t terms)
{
    struct squares *tails = xcalloc(count, sizeof *tails);
    struct squares tail = {.terms = terms};
    for (size_t i = count; i-- > 0;) {
        add_clock(&tail, clock_mhz[i], power_w[i]);
        tails[i] = tail;
    }
    return tails;
}

/* Restates a line and a parabola in the terms w0, b1, a1 and a2, so that they share w0. */
static struct squares join_branches(const struct squares *line, const struct squares *parabola,
                                    double ft)
{
    struct squares both = {.terms = 4, .residual = line->residual + parabola->residual};
    for (size_t i = 0; i < line->terms; i++) {
        const double *row = line->triangle[i];
        squares_add(&both, (double[]){row[0], row[1], 0, 0}, line->values[i]);
    }
    for (size_t i = 0; i < parabola->terms; i++) {
        const double *row = parabola->triangle[i];
        squares_add(&both, (double[]){row[0], 0, row[1], row[2] - ft * (2 * row[1] - ft * row[0])},
                    parabola->values[i]);
    }
    return both;
}

bool gpu_model_fit(const double *clock_mhz, const double *power_w, size_t count,
                   struct gpu_model *out)
{
    AUTO(drop_memory) struct squares *tails = fit_tails(clock_mhz, power_w, count, 3);
    struct squares line = {.terms = 2};
    double least = INFINITY;
    for (size_t split = 0; split + GPU_MODEL_BRANCH_POINTS <= count; split++) {
        struct squares both = join_branches(&line, &tails[split], clock_mhz[split]);
        double terms[SQUARES_MAX_TERMS] = {0};
        if (split >= GPU_MODEL_BRANCH_POINTS && both.residual < least &&
            squares_solve(&both, terms)) {
            least = both.residual;
            *out = (struct gpu_model){terms[0], terms[1],         terms[2],
                                      terms[3], clock_mhz[split], sqrt(least / (double)count)};
        }
        add_clock(&line, clock_mhz[split], power_w[split]);
    }
    return isfinite(least);
}

double gpu_model_paper_optimum_mhz(const struct gpu_model *model)
{
    return model->w0_w > 0 && model->a2 > 0 ? sqrt(model->w0_w / model->a2) : NAN;
}

double gpu_model_optimum_mhz(const struct gpu_model *model)
{
    return hypot(gpu_model_paper_optimum_mhz(model), model->ft_mhz);
}

/* Restates two lines in the terms w0, alpha and step, so that they share the slope. */
static struct squares join_lines(const struct squares *lower, const struct squares *upper)
{
    struct squares both = {.terms = 3, .residual = lower->residual + upper->residual};
    for (size_t i = 0; i < 2; i++) {
        const double *low = lower->triangle[i];
        const double *high = upper->triangle[i];
        squares_add(&both, (double[SQUARES_MAX_TERMS]){low[0], low[1], 0}, lower->values[i]);
        squares_add(&both, (double[SQUARES_MAX_TERMS]){high[0], high[1], high[0]},
                    upper->values[i]);
    }
    return both;
}

/* The largest squared error that a step may leave, if it is to beat both noise and a parabola. */
static double step_residual_limit(const double *clock_mhz, const double *power_w, size_t count,
                                  double line_residual)
{
    const double false_step_chance = 0.01;
    const double margin_over_parabola = 2;
    struct squares parabola = {.terms = 3};
    for (size_t i = 0; i < count; i++)
        add_clock(&parabola, clock_mhz[i], power_w[i]);
    double freedom = (double)(count - 3);
    double t = stats_t_quantile(false_step_chance / freedom, count - 3);
    return fmin(line_residual / (1 + t * t / freedom), parabola.residual / margin_over_parabola);
}

bool cpu_model_fit(const double *clock_mhz, const double *power_w, size_t count,
                   struct cpu_model *out)
{
    const size_t step_points = 6;
    const size_t side_points = 2;
    if (count < CPU_MODEL_POINTS)
        return false;
    AUTO(drop_memory) struct squares *tails = fit_tails(clock_mhz, power_w, count, 2);
    double terms[SQUARES_MAX_TERMS] = {0};
    if (!squares_solve(&tails[0], terms))
        return false;
    *out =
        (struct cpu_model){terms[0], terms[1], sqrt(tails[0].residual / (double)count), NAN, NAN};
    if (count < step_points)
        return true;

    double least_step_w = 0.005 * stats_mean(power_w, count);
    double least = step_residual_limit(clock_mhz, power_w, count, tails[0].residual);
    struct squares lower = {.terms = 2};
    for (size_t split = 0; split + side_points <= count; split++) {
        struct squares both = join_lines(&lower, &tails[split]);
        if (split >= side_points && both.residual < least && squares_solve(&both, terms) &&
            terms[2] > least_step_w) {
            least = both.residual;
            *out = (struct cpu_model){terms[0], terms[1], sqrt(least / (double)count), terms[2],
                                      clock_mhz[split]};
        }
        add_clock(&lower, clock_mhz[split], power_w[split]);
    }
    return true;
}
