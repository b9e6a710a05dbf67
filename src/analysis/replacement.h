/* Whether a new server saves more CO2 in running than it took to make. The old server's own making
 * is past, and counts on neither side. */
#pragma once

struct replacement {
    double old_job_kwh, new_job_kwh; /* for the same job */
    double embodied_kg;              /* of making the new one and disposing of the old */
    double g_per_kwh, pue;
    double jobs_per_day; /* NaN if unknown */
    double service_days; /* of the new one */
};

enum replacement_verdict { REPLACEMENT_KEEP, REPLACEMENT_REPLACE, REPLACEMENT_DEPENDS };
/* "keep", "replace", "depends". */
extern const char *const replacement_verdict_names[];

/* A break-even that never comes, and all that needs an unknown `jobs_per_day`, is NaN. */
struct replacement_outcome {
    enum replacement_verdict verdict; /* it depends only on an unknown `jobs_per_day` */
    double saving_per_job_kg;
    double break_even_jobs, break_even_days;
    /* From these on, it pays within the service life. */
    double break_even_jobs_per_day, break_even_g_per_kwh;
    double keep_kg, replace_kg; /* over the service life */
};

struct replacement_outcome replacement_weigh(const struct replacement *question);
