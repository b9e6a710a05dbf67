/* The built-in benchmarks. */
#pragma once

#include "base/metric.h"
#include "base/option.h"
#include "device/host.h"

/* What one run of a benchmark loads. */
enum per { PER_NODE, PER_GPU, PER_PAIR };

struct probe_request {
    const struct host *host;
    int64_t duration_ns; /* of the timed part */
    const void *args;    /* the struct that the probe's option table filled */
};

/* Starts as {0}. */
struct probe_result {
    struct metrics metrics;
    char *invalid;   /* NULL, or how the probe's own check failed: then no figure may be used */
    json_t *details; /* an object that says how it ran (threads, instruction set, sizes) */
    struct strlist warnings;
};

struct probe_ops {
    const char *name;
    const char *summary;
    enum per per;
    const struct option_spec *options;
    size_t args_size;
    /* Finds `result->details` as an empty object. Wrong arithmetic is a result, not an error. */
    int (*run)(const struct probe_request *request, struct probe_result *result, struct error *err);
};

#define PROBE_DEFAULT_DURATION "10s"

/* Ends with NULL. */
extern const struct probe_ops *const probes[];

/* NULL, with ERR_INPUT and the near miss, if there is no such probe. */
const struct probe_ops *probe_find(const char *name, struct error *err);
/* An invalid result comes back with no metrics. */
MUST_CHECK int probe_run(const struct probe_ops *probe, const struct probe_request *request,
                         struct probe_result *result, struct error *err);
void drop_probe_result(struct probe_result *result);
/* What `probe --format json` prints, and a job reads back:
 * {format_version, probe, valid, reason, metrics[], details, warnings[]}. */
NEVER_NULL json_t *probe_result_to_json(const struct probe_ops *probe,
                                        const struct probe_result *result);
