/* A plan: what to run, where and how. docs/plans.md describes the file. */
#pragma once

#include "job/benchmark.h"
#include "plan/actions.h"
#include "plan/selection.h"

#define PLAN_MOST_REPEATS 1000
#define PLAN_MOST_PAIRS 1000000
#define PLAN_MOST_QUEUED 1000000
#define PLAN_LARGEST_SEED INT64_C(999999999999)

/* "local", "slurm", NULL. */
extern const char *const plan_scheduler_names[];

struct plan_entry {
    struct benchmark benchmark;
    struct selection selection;
    size_t place; /* in the file's "benchmarks" */
};

/* A benchmark that is left out because something is wrong with it. */
struct plan_fault {
    char *name; /* NULL if it has none */
    struct error error;
};

/* Starts as {0}. Its text points into `json`, or to whatever a caller puts in its place. */
struct plan {
    json_t *json;
    char *path;          /* as the user gave it; NULL for the built-in suite */
    char *folder;        /* absolute */
    const char *cluster; /* NULL: ask the scheduler */
    const char *scheduler;

    struct selection selection;
    const char *reservation;
    struct sample_size sample;
    int64_t seed; /* -1: draw one */
    bool wake;    /* use nodes that are powered down, too */

    json_t *labels; /* {NODE: {KEY: VALUE}} */

    const char *account, *qos;
    struct strlist sbatch_args;
    bool knob_epilog; /* the site restores knobs after each job */
    int64_t repeats;
    bool retest;         /* the ends of bad pairs, with healthy partners */
    bool confirm;        /* other bad targets, by running them again */
    bool all_pairs;      /* in place of disjoint ones */
    int64_t max_pairs;   /* that `all_pairs` may come to */
    int64_t deadline_ns; /* for a job to start; 0 for none */
    int64_t max_queued;  /* jobs that may wait in the scheduler's queue at once; 0 if not given */
    bool archive;        /* a finished campaign's run folders */
    struct actions on_finding;

    /* Only the daemon reads these, so a single check takes any text. Either may be NULL. */
    const char *schedule, *timezone;

    struct plan_entry *entries;
    size_t entry_count;
    struct plan_fault *faults;
    size_t fault_count;
};

/* A fault in one benchmark is no error: it goes into `faults`, and the rest stay usable. */
MUST_CHECK int plan_load(const char *path, struct plan *out, struct error *err);
/* As plan_load(), but unless `copy` is NULL the contents come from that file. */
MUST_CHECK int plan_load_copy(const char *path, const char *copy, struct plan *out,
                              struct error *err);
/* For a plan that has no file. Its paths are relative to the working folder. */
MUST_CHECK int plan_from_json(json_t *json, struct plan *out, struct error *err);
void drop_plan(struct plan *plan);

/* Keeps only the named benchmarks, and their faults. Fails on a name that the plan lacks. */
MUST_CHECK int plan_keep_only(struct plan *plan, const struct strlist *names, struct error *err);
/* Adds a benchmark as if the file ended with it. */
void plan_add(struct plan *plan, json_t *benchmark);
/* Moves the entry at `index` to the faults. */
void plan_reject(struct plan *plan, size_t index, const struct error *cause);
/* NULL if there is none. */
const struct benchmark *plan_find(const struct plan *plan, const char *name);
