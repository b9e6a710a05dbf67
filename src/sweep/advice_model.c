#include "sweep/advice_model.h"

#include <math.h>

#include "analysis/power_model.h"
#include "analysis/stats.h"
#include "sweep/advice_line.h"

/* Fitting at the boundary gives the same as moving a fit there, since both models are linear. */
struct samples {
    double *clock_mhz, *power_w;
    size_t count;
};

static void put_error(json_t *model, const struct samples *samples, double rmse_w)
{
    json_put_number(model, "rmse_w", rmse_w);
    json_put_number(model, "rmse_pct", 100 * rmse_w / stats_mean(samples->power_w, samples->count));
    json_put_integer(model, "points", (int64_t)samples->count);
}

static json_t *gpu_model_json(const struct samples *samples)
{
    struct gpu_model fit;
    if (!gpu_model_fit(samples->clock_mhz, samples->power_w, samples->count, &fit))
        return NULL;
    json_t *model = json_object();
    json_put_text(model, "kind", "piecewise");
    json_put_number(model, "w0_w", fit.w0_w);
    json_put_number(model, "b1", fit.b1);
    json_put_number(model, "a1", fit.a1);
    json_put_number(model, "a2", fit.a2);
    json_put_number(model, "ft_mhz", fit.ft_mhz);
    json_put_number(model, "f_star_paper_mhz", gpu_model_paper_optimum_mhz(&fit));
    json_put_number(model, "f_star_mhz", gpu_model_optimum_mhz(&fit));
    put_error(model, samples, fit.rmse_w);
    return model;
}

static json_t *cpu_model_json(const struct samples *samples)
{
    struct cpu_model fit;
    if (!cpu_model_fit(samples->clock_mhz, samples->power_w, samples->count, &fit))
        return NULL;
    json_t *model = json_object();
    json_put_text(model, "kind", "linear");
    json_put_number(model, "w0_w", fit.w0_w);
    json_put_number(model, "b1", fit.alpha);
    json_put_number(model, "a1", fit.alpha);
    json_put_number(model, "a2", NAN);
    json_put_number(model, "ft_mhz", NAN);
    json_put_number(model, "uncore_step_w", fit.step_w);
    json_put_number(model, "uncore_step_mhz", fit.step_mhz);
    put_error(model, samples, fit.rmse_w);
    return model;
}

/* Says which line was fitted, and where its plateau starts. */
static void put_scope(json_t *model, const struct comparison *comparison, const struct knob *knob,
                      const struct curve_line *line)
{
    const struct curve *curve = comparison->curve;
    json_t *others = json_copy(curve->items[line->places[0]].setting);
    json_object_del(others, knob->name);
    json_put_text(model, "knob", knob->name);
    json_object_set_new(model, "at", others);
    size_t start = line->count;
    double sum_w = 0;
    size_t level = 0;
    for (size_t i = line->count; i-- > 0;) {
        const struct curve_point *point = &curve->items[line->places[i]];
        if (!point->plateau || point->glitch.kind == GLITCH_POWER)
            continue;
        start = i;
        sum_w += line->power_w[i];
        level++;
    }
    json_put_number(model, "plateau_mhz", level ? line->values[start] : NAN);
    json_put_number(model, "plateau_w",
                    level ? boundary_power_w(&comparison->boundary, sum_w / (double)level) : NAN);
}

static json_t *fit_line(const struct comparison *comparison, const struct knob *knob,
                        const struct curve_line *line, bool every_point, size_t *usable)
{
    /* A CPU's top step stands for turbo, which runs well above the clock that names it. */
    const double turbo_ratio = 1.05;
    AUTO(drop_memory) double *clock_mhz = xcalloc(line->count, sizeof *clock_mhz);
    AUTO(drop_memory) double *power_w = xcalloc(line->count, sizeof *power_w);
    struct samples samples = {clock_mhz, power_w, 0};
    for (size_t i = 0; i < line->count; i++) {
        const struct curve_point *point = &comparison->curve->items[line->places[i]];
        bool turbo = i + 1 == line->count && line->achieved_mhz[i] > turbo_ratio * line->values[i];
        if (!every_point && (turbo || point->plateau || point->glitch.kind == GLITCH_POWER))
            continue;
        clock_mhz[samples.count] = line->values[i];
        power_w[samples.count++] = boundary_power_w(&comparison->boundary, point->power_w);
    }
    *usable = samples.count;
    json_t *model = knob->per_gpu ? gpu_model_json(&samples) : cpu_model_json(&samples);
    if (model) {
        json_put_integer(model, "points_left_out", (int64_t)(line->count - samples.count));
        put_scope(model, comparison, knob, line);
    }
    return model;
}

void advice_put_model(json_t *answer, const struct comparison *comparison, bool every_point)
{
    const struct curve *curve = comparison->curve;
    bool gpu = setting_axes_have(curve->axes, KNOB_GPU_CLOCK);
    const struct knob *knob = &knobs[gpu ? KNOB_GPU_CLOCK : KNOB_CPU_CLOCK];
    AUTO(drop_curve_lines) struct curve_lines lines = curve_lines_along(curve, knob, false);
    const struct curve_line *line = curve_lines_main(&lines);
    size_t usable = 0;
    json_t *model = line ? fit_line(comparison, knob, line, every_point, &usable) : NULL;
    AUTO(drop_memory) char *reason = NULL;
    if (!line)
        reason = xformat("it needs a sweep of gpu-clock or cpu-clock");
    else if (!model)
        reason = xformat("it needs %d clocks and has %zu%s; sweep more of them",
                         gpu ? 2 * GPU_MODEL_BRANCH_POINTS : CPU_MODEL_POINTS, usable,
                         usable < line->count ? " without the plateau and glitches" : "");
    json_object_set_new(answer, "model", model ? model : json_null());
    json_put_text(answer, "model_reason", reason);
}
