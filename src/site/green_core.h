/* The core phase and its performance: from HPL's output, or as declared. */
#pragma once

#include "site/green_submission.h"

struct green_core {
    struct period period;
    double rmax_gflops;
    double hpl_time_s; /* NaN without a log */
    size_t hpl_result; /* its place in the log, from 1; 0 without a log */
    bool zoned;        /* no time zone was needed to place it */
};

/* ERR_INPUT if the result is invalid, if it could be one of several or at one of two times, if its
 * stamps contradict its run time, and if it does not fit the submission's other times. */
MUST_CHECK int green_core_find(const struct green_submission *submission, struct green_core *out,
                               struct strlist *warnings, struct error *err);
