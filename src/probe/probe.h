/* The built-in benchmarks. */
#pragma once

#include "base/metric.h"
#include "base/option.h"
#include "device/host.h"

/* What one run of a benchmark loads. */
enum per { PER_NODE, PER_GPU, PER_PAIR, PER_GROUP, PER_ALL };

struct probe_request {
    const struct host *host;
    int64_t duration_ns; /* of the timed part */
    const void *args;    /* the struct that the probe's option table filled */
};

/* Starts as {0}. */
struct probe_result {
    struct metrics metrics;
    char *invalid; /* NULL, or how the probe's own check failed: then no figure may be used */
    /* An object that says how it ran (threads, instruction set, sizes). Where the node decides what
     * is measured, the text "basis" says what that was: runs that differ in it are no peers. */
    json_t *details;
    struct strlist warnings;
};

struct probe_ops {
    const char *name;
    const char *summary;
    enum per per;
    const struct option_spec *options;
    size_t args_size;
    /* Finds `result->details` as an empty object. Wrong arithmetic is a result, not an error.
     * The kind of an error decides what becomes of a plan's run:
     *   ERR_UNAVAILABLE  the node lacks it by design: untested, which "optional" excuses
     *   ERR_DENIED       it should be usable, but is closed, busy, full or down: untested
     *   any other        failed */
    int (*run)(const struct probe_request *request, struct probe_result *result, struct error *err);
    /* Optional. Tries what the options name, without a load, and fails as `run` would. The caller
     * frees `*found`, which says what would be measured. */
    int (*check)(const struct probe_request *request, char **found, struct error *err);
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
