/* The "metrics" of a benchmark: rules that turn its output into numbers. */
#pragma once

#include "base/clock.h"
#include "base/fields.h"
#include "base/metric.h"
#include "base/text.h"
#include "parser/parser.h"
#include "parser/pattern.h"

#define METRIC_SCRIPT_LIMIT_NS NS_PER_MIN

/* NaN where there is no limit. */
struct expectation {
    double min, max;
    double max_spread_pct; /* from the worst to the best of like targets, over their median */
};

/* Reads the "expect" key of `parent`. */
struct expectation expectation_read(struct fields *parent);
bool expectation_is_set(struct expectation expect);

enum match { MATCH_LAST, MATCH_FIRST, MATCH_MIN, MATCH_MAX, MATCH_MEAN, MATCH_MEDIAN };
extern const char *const match_names[];

/* Its text points into the JSON that it was read from. */
struct metric_rule {
    const char *name, *unit;
    enum better better;
    const char *regex;  /* either this, */
    const char *script; /* or this */
    struct pattern *pattern;
    enum match match; /* what to make of several matches */
    struct expectation expect;
};

void metric_rule_read(struct fields *fields, struct metric_rule *out);
void drop_metric_rule(struct metric_rule *rule);

/* Where a finished command left its output. */
struct output {
    const char *path;          /* standard output, or the output_file */
    const char *second_path;   /* searched only if `path` has no match; may be NULL */
    const char *folder;        /* scripts run here, with `path` as their input, */
    const struct strlist *env; /* and in this environment */
};

MUST_CHECK int output_lines(const char *path, struct lines *out, struct error *err);
/* Runs the parser on `path`, or on `second_path` if only that holds its tool's output. */
MUST_CHECK int output_parse(const struct parser_ops *parser, const struct output *output,
                            struct parsed *out, struct error *err);

/* Adds a metric for each rule, or fails, naming the first metric that has no value. */
MUST_CHECK int metric_rules_apply(const struct metric_rule *rules, size_t count,
                                  const struct output *output, struct metrics *metrics,
                                  struct error *err);
