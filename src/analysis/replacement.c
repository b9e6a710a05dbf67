#include "analysis/replacement.h"

#include <math.h>

#define G_PER_KG 1e3

const char *const replacement_verdict_names[] = {"keep", "replace", "depends"};

struct replacement_outcome replacement_weigh(const struct replacement *question)
{
    double kg_per_kwh = question->pue * question->g_per_kwh / G_PER_KG;
    double saved_kwh = question->old_job_kwh - question->new_job_kwh;
    double jobs = question->jobs_per_day * question->service_days;
    struct replacement_outcome out = {
        .saving_per_job_kg = saved_kwh * kg_per_kwh,
        .keep_kg = jobs * question->old_job_kwh * kg_per_kwh,
        .replace_kg = jobs * question->new_job_kwh * kg_per_kwh + question->embodied_kg,
    };
    out.break_even_jobs =
        out.saving_per_job_kg > 0 ? question->embodied_kg / out.saving_per_job_kg : NAN;
    out.break_even_days = out.break_even_jobs / question->jobs_per_day;
    out.break_even_jobs_per_day = out.break_even_jobs / question->service_days;
    out.break_even_g_per_kwh =
        saved_kwh > 0 ? question->embodied_kg * G_PER_KG / (jobs * saved_kwh * question->pue) : NAN;
    if (out.saving_per_job_kg > 0 && isnan(jobs))
        out.verdict = REPLACEMENT_DEPENDS;
    else
        out.verdict = out.break_even_jobs < jobs ? REPLACEMENT_REPLACE : REPLACEMENT_KEEP;
    return out;
}
