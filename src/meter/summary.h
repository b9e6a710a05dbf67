/* What may be said of the sum of the channels. No I/O. */
#pragma once

#include "base/json.h"
#include "meter/overlap.h"

struct summary_input {
    const struct outcomes *outcomes; /* in the order of `meter_backends` */
    int64_t elapsed_ns, start_utc_ns;
    enum extent extent;
    struct shape shape;
    const struct strlist *absences; /* why each energy meter that is missing is missing */
    const struct strlist *warnings; /* so far */
    const char *shortfall;          /* why no total can be complete, or NULL */
};

/* The object that sampler_stop() describes. */
NEVER_NULL json_t *summary_make(const struct summary_input *input);
