/* Run folders, and the result.json that commits each. docs/store.md describes the format. */
#pragma once

#include "job/job.h"

enum run_status { RUN_OK, RUN_FAILED, RUN_TIMEOUT, RUN_UNTESTED };
/* "ok", "failed", "timeout", "untested", NULL. */
extern const char *const run_status_names[];

#define RESULT_FILE "result.json"
/* The one metric of a command that has no "metrics". */
#define ELAPSED_METRIC "elapsed"
/* Below this, the time of a command is mostly that of starting a shell. */
#define SHORTEST_JUDGED_S 1.0

/* One try at one run. A job that the scheduler starts again makes a new attempt at what it lacks.
 */
struct attempt {
    const struct job *job;
    struct job_run run;
    int number; /* from 1 */
    char *target;
    char *id;     /* CAMPAIGN/BENCHMARK/TARGET/ROUND.REPEAT.ATTEMPT, and -SETTING unless it is {} */
    char *folder; /* the id, under the workspace's runs/ */
};

/* Touches no file. */
struct attempt attempt_new(const struct job *job, struct job_run run, int number);
/* The attempt that has a result, else the last that has a folder, else the first. */
struct attempt attempt_latest(const struct job *job, struct job_run run);
void drop_attempt(struct attempt *attempt);
bool attempt_has_result(const struct attempt *attempt);
/* For the caller to release; NULL if there is none that can be read. */
json_t *attempt_load_result(const struct attempt *attempt);

/* A result that holds the attempt's identity and every other key as null or empty. */
NEVER_NULL json_t *result_new(const struct attempt *attempt);
void result_set_status(json_t *result, enum run_status status, const char *reason);
/* Adds the end of what the attempt printed, so that a failure can be understood from the verdict.
 */
void result_add_output_tail(json_t *result, const struct attempt *attempt);
MUST_CHECK int result_commit(const struct attempt *attempt, const json_t *result,
                             struct error *err);
/* For a result that someone else writes in the run's stead. It yields to the run's own. */
MUST_CHECK int result_commit_unless_present(const struct attempt *attempt, const json_t *result,
                                            struct error *err);
