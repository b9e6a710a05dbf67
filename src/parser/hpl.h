/* Each result in HPL's output, for a caller that needs more than the fastest. */
#pragma once

#include "parser/lines.h"

enum hpl_residual { HPL_UNCHECKED, HPL_PASSED, HPL_FAILED };

struct hpl_result {
    size_t line; /* from 1 */
    double n, time_s, gflops;
    /* What the node's clock showed, in seconds since 1970 as if that were UTC. NaN if the output
     * has no stamp, as before HPL 2.1. */
    double start_local_s, end_local_s;
    enum hpl_residual residual;
};

/* Starts as {0}. */
struct hpl_results {
    struct hpl_result *items;
    size_t count;
};

/* In the order printed. Fails with ERR_INPUT on a garbled row. */
MUST_CHECK int hpl_read_results(const struct lines *lines, struct hpl_results *out,
                                struct error *err);
void drop_hpl_results(struct hpl_results *results);
/* Whether stamps that are `span_s` apart can belong to a solve that took `time_s`. */
bool hpl_span_agrees(double span_s, double time_s);
