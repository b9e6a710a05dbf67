/* Something that an operator should know of. */
#pragma once

#include "store/runs.h"

/* In the order in which they are shown. */
enum finding_kind {
    FINDING_OUTLIER,
    FINDING_CHANGE,
    FINDING_DRIFT,
    FINDING_EXPECTATION,
    FINDING_FAILED,
    FINDING_UNTESTED,
    FINDING_KINDS
};
/* "outlier", "change", "drift", "expectation", "failed", "untested", NULL. */
extern const char *const finding_kind_names[];

enum severity { SEVERITY_INFO, SEVERITY_WARNING, SEVERITY_CRITICAL };
/* "info", "warning", "critical", NULL. */
extern const char *const severity_names[];

/* The `const` text is borrowed from the runs, series or JSON that it was made from. */
struct finding {
    enum finding_kind kind;
    enum severity severity;
    bool confirmed; /* a later run has borne it out */
    const char *cluster, *benchmark, *setting, *origin, *hardware;
    const char *target;        /* NULL for a whole group */
    const char *metric, *unit; /* NULL for a run with no result */
    int64_t time_utc_ns;       /* 0 if unknown */
    double value, reference;   /* what was measured, and what it is held against; or NaN */
    double deviation_pct;      /* negative for worse; or NaN */
    char *summary;             /* says what is wrong, without the target or the benchmark */
    struct strlist evidence;   /* sentences */
    char *likely_cause;        /* NULL if the evidence points nowhere */

    /* What evidence_add() works from. The references are the peers, or for a change the past. */
    char *run;                     /* the id of a run that shows it, or NULL */
    struct strlist reference_runs; /* ids of a few sound ones */
    struct telemetry telemetry, reference_telemetry;
    bool estimated; /* the power is */
};

/* Starts as {0}. */
struct findings {
    struct finding *items;
    size_t count;
};

/* Adds a finding with no subject and no figures. The pointer lasts until the next. */
struct finding *findings_add(struct findings *findings, enum finding_kind kind,
                             enum severity severity);
/* As findings_add(), about the run's target and benchmark. */
struct finding *findings_add_for_run(struct findings *findings, enum finding_kind kind,
                                     enum severity severity, const struct run *run);
/* Adds what finding_to_json() wrote, unless it is damaged. `json` must outlive it. */
void findings_add_from_json(struct findings *findings, const json_t *json);
/* Moves the finding at `index` to the end of `to`, or drops it if that is NULL. Keeps the order. */
void findings_move(struct findings *findings, size_t index, struct findings *to);
/* By kind, then the worst first. Findings with the same summary end up together. */
void findings_sort(struct findings *findings);
void drop_findings(struct findings *findings);

/* Whether a later value is nearer to what a finding found than to what was expected. False if any
 * is NaN. */
bool finding_is_as_bad(double later, double found, double reference);

struct finding_id {
    char text[16];
};

/* The same whenever the same thing is found of the same target and benchmark. */
struct finding_id finding_id(const struct finding *finding);
NEVER_NULL json_t *finding_to_json(const struct finding *finding);
