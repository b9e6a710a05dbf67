/* Something that an operator should know of. */
#pragma once

#include "store/runs.h"

/* In the order in which they are shown. */
enum finding_kind {
    FINDING_OUTLIER,
    FINDING_EXPECTATION,
    FINDING_FAILED,
    FINDING_UNTESTED,
    FINDING_KINDS
};
/* "outlier", "expectation", "failed", "untested", NULL. */
extern const char *const finding_kind_names[];

enum severity { SEVERITY_INFO, SEVERITY_WARNING, SEVERITY_CRITICAL };

/* It points into the run that it was made from. */
struct finding {
    enum finding_kind kind;
    enum severity severity;
    const struct run *run;       /* one that shows it; gives the cluster and the benchmark */
    const char *target;          /* NULL for a whole group */
    const struct metric *metric; /* NULL for a run with no result */
    double value, reference;     /* what was measured, and what it is held against; or NaN */
    double deviation_pct;        /* negative for worse; or NaN */
    char *summary;               /* says what is wrong, without the target or the benchmark */
    struct strlist evidence;     /* sentences */
};

/* Starts as {0}. */
struct findings {
    struct finding *items;
    size_t count;
};

/* Adds a finding about `run`'s target, with no figures yet. The pointer lasts until the next. */
struct finding *findings_add(struct findings *findings, enum finding_kind kind,
                             enum severity severity, const struct run *run);
/* By kind, then the worst first. Findings with the same benchmark and summary end up together. */
void findings_sort(struct findings *findings);
void drop_findings(struct findings *findings);
/* Its "id" is the same whenever the same thing is found of the same target and benchmark. */
NEVER_NULL json_t *finding_to_json(const struct finding *finding);
