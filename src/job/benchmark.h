/* What a benchmark is. A plan and a job file spell it the same way, so both use this reader. */
#pragma once

#include "base/fields.h"
#include "job/extract.h"
#include "job/pacing.h"
#include "probe/probe.h"

/* "node", "gpu", "pair", "group", "all", NULL. */
extern const char *const per_names[];

/* Its text points into `json`. */
struct benchmark {
    json_t *json;
    char definition[17]; /* the hash of all that decides its result; the plan fills it in */
    const char *name;
    enum per per;
    int64_t size; /* the nodes of a group */
    struct pacing pacing;

    const struct probe_ops *probe; /* either this, */
    const char *command;           /* or this */
    int64_t duration_ns;           /* of a probe */
    struct strlist probe_flags;    /* its options, as --name=value */

    struct strlist setup;
    struct strlist inputs;
    struct strlist env; /* NAME=VALUE */
    const char *output_file;
    int64_t tasks;         /* on each node */
    int64_t cpus_per_task; /* 0 if it was not given */
    int64_t time_limit_ns; /* for the set-up and the command together */
    int64_t interval_ns;   /* between meter readings */
    struct strlist meters; /* as --meter spells them; not part of the definition */
    bool optional;         /* not part of the definition */

    /* A run's metrics are the parser's headline, then the rules', then the parser's others. */
    const struct parser_ops *parser; /* may be NULL */
    bool likwid_telemetry;           /* not part of the definition */
    struct metric_rule *rules;
    size_t rule_count;
    struct expectation expect; /* of the headline metric, unless its rule has its own */
};

/* Reads the keys of a benchmark from `fields`, where any error stays. The caller ends `fields`. */
void benchmark_read(struct fields *fields, struct benchmark *out);
void drop_benchmark(struct benchmark *benchmark);

/* Whether its runs take several nodes each. */
bool benchmark_spans_nodes(const struct benchmark *benchmark);
/* Whether the two are one, or are run at once where a job has both. */
bool benchmarks_share_turn(const struct benchmark *a, const struct benchmark *b);
/* The same for all that share a turn, and fit for a folder. The caller frees it. */
NEVER_NULL char *benchmark_turn_name(const struct benchmark *benchmark);
/* The longest that one run can take, with the copying and extraction around it. */
int64_t benchmark_allowance_ns(const struct benchmark *benchmark);
/* The limits on the metric at `index` of a run's metrics. */
struct expectation benchmark_expectation(const struct benchmark *benchmark, size_t index);
