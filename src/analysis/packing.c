#include "analysis/packing.h"

#include <math.h>

#include "analysis/line_fit.h"
#include "analysis/stats.h"

#define S_PER_H 3600

const char *const packing_figure_names[PACKING_NAMED_COUNT] = {
    [PACKING_PERF] = "perf",
    [PACKING_ELAPSED_S] = "elapsed_s",
    [PACKING_JOB_TIME_S] = "job_time_s",
    [PACKING_TIME_PER_JOB_S] = "time_per_job_s",
    [PACKING_TIME_PER_CORE_S] = "time_per_core_s",
    [PACKING_POWER_W] = "power_w",
    [PACKING_POWER_PER_CORE_W] = "power_per_core_w",
    [PACKING_ENERGY_J] = "energy_j",
    [PACKING_ENERGY_PER_JOB_J] = "energy_per_job_j",
    [PACKING_ENERGY_PER_CORE_J] = "energy_per_core_j",
    [PACKING_ACTIVE_POWER_W] = "active_power_w",
    [PACKING_ACTIVE_POWER_PER_CORE_W] = "active_power_per_core_w",
    [PACKING_ACTIVE_ENERGY_PER_JOB_J] = "active_energy_per_job_j",
    [PACKING_ACTIVE_ENERGY_PER_CORE_J] = "active_energy_per_core_j",
    [PACKING_WINDOW_POWER_W] = "window_power_w",
    [PACKING_WINDOW_POWER_PER_CORE_W] = "window_power_per_core_w",
    [PACKING_WINDOW_ACTIVE_POWER_PER_CORE_W] = "window_active_power_per_core_w",
    [PACKING_WINDOW_ENERGY_PER_JOB_J] = "window_energy_per_job_j",
    [PACKING_WINDOW_ENERGY_PER_CORE_J] = "window_energy_per_core_j",
};

void packing_figures(const struct packing_run *run, double idle_w, double window_s,
                     double out[PACKING_FIGURE_COUNT])
{
    double busy = run->jobs * run->threads;
    double time_s = run->elapsed_s;
    double active_j =
        isnan(run->active_energy_j) ? run->energy_j - idle_w * time_s : run->active_energy_j;
    double tail_s = time_s <= window_s ? window_s - time_s : NAN;
    double window_j = run->energy_j + idle_w * tail_s;
    bool fixed_work = isnan(run->rate);

    out[PACKING_PERF] = run->jobs * (fixed_work ? S_PER_H : run->rate * run->job_time_s) / time_s;
    out[PACKING_ELAPSED_S] = time_s;
    out[PACKING_JOB_TIME_S] = run->job_time_s;
    out[PACKING_TIME_PER_JOB_S] = time_s / run->jobs;
    out[PACKING_TIME_PER_CORE_S] = time_s / busy;
    out[PACKING_POWER_W] = run->energy_j / time_s;
    out[PACKING_POWER_PER_CORE_W] = run->energy_j / time_s / busy;
    out[PACKING_ENERGY_J] = run->energy_j;
    out[PACKING_ENERGY_PER_JOB_J] = run->energy_j / run->jobs;
    out[PACKING_ENERGY_PER_CORE_J] = run->energy_j / busy;
    out[PACKING_ACTIVE_POWER_W] = active_j / time_s;
    out[PACKING_ACTIVE_POWER_PER_CORE_W] = active_j / time_s / busy;
    out[PACKING_ACTIVE_ENERGY_PER_JOB_J] = active_j / run->jobs;
    out[PACKING_ACTIVE_ENERGY_PER_CORE_J] = active_j / busy;
    out[PACKING_WINDOW_POWER_W] = window_j / window_s;
    out[PACKING_WINDOW_POWER_PER_CORE_W] = window_j / window_s / busy;
    out[PACKING_WINDOW_ACTIVE_POWER_PER_CORE_W] = active_j / (time_s + tail_s) / busy;
    out[PACKING_WINDOW_ENERGY_PER_JOB_J] = window_j / run->jobs;
    out[PACKING_WINDOW_ENERGY_PER_CORE_J] = window_j / busy;
    out[PACKING_COST] = out[PACKING_POWER_W] / out[PACKING_PERF];
    out[PACKING_JOB_SPEED] = fixed_work ? 1 / run->job_time_s : run->rate;
}

struct baseline_active baseline_active_fit(const double *busy, const double *power_w, size_t count,
                                           double idle_w)
{
    struct baseline_active model = {NAN, NAN, NAN, NAN};
    if (isnan(idle_w)) {
        struct line_fit line = line_fit(busy, power_w, count);
        model = (struct baseline_active){line.intercept, line.slope, line.rmse, NAN};
    } else if (count) {
        double xx = 0, xy = 0, residual = 0;
        for (size_t i = 0; i < count; i++) {
            xx += busy[i] * busy[i];
            xy += busy[i] * (power_w[i] - idle_w);
        }
        for (size_t i = 0; i < count; i++)
            residual += pow(power_w[i] - idle_w - xy / xx * busy[i], 2);
        double rmse_w = count > 1 ? sqrt(residual / (double)count) : NAN;
        model = (struct baseline_active){idle_w, xy / xx, rmse_w, NAN};
    }
    model.rmse_pct = 100 * model.rmse_w / stats_mean(power_w, count);
    return model;
}
