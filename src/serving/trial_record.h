/* A trial's folder in the workspace, and its trial.json. docs/govern-trial.md has the format. */
#pragma once

#include "serving/load.h"
#include "serving/trial_verdict.h"

#define TRIALS_FOLDER "trials"
#define TRIAL_FILE "trial.json"

/* Starts as {0}. */
struct trial_record {
    char *folder;
    json_t *document;
    json_t *runs; /* part of the document */
    int lock_fd;
    size_t steps;
};

/* Makes a new trial, or with `resume` opens the latest one that has these `settings`. */
MUST_CHECK int trial_record_open(const char *workspace, json_t *settings, bool resume,
                                 struct trial_record *out, struct error *err);
void drop_trial_record(struct trial_record *record);
/* Judges the whole rounds so far, and commits the file. */
MUST_CHECK int trial_record_save(struct trial_record *record, const struct trial_margins *margins,
                                 struct error *err);

/* These three lend the run. Rounds count from 1, and round 0 is the search for the fixed clock. */
NEVER_NULL json_t *trial_record_add_run(struct trial_record *record, size_t round,
                                        enum trial_arm arm, double clock_mhz);
/* NULL unless there is a finished one. */
json_t *trial_record_find_run(const struct trial_record *record, size_t round, enum trial_arm arm);
/* Adds the step's result to the run, and gives what a verdict needs of it. */
struct trial_reading trial_record_add_step(json_t *run, const struct load_step *step,
                                           const struct load_result *result);
