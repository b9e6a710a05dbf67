/* Each part's present result, and whether it kept up with its peers. */
#pragma once

#include "diagnosis/study.h"

struct latest {
    const struct part *part;
    bool judged;       /* its figure says something about health */
    bool has_peers;    /* its set of peers has other parts, current or not */
    const char *doubt; /* NULL if it was held against its peers, and kept up */
};

/* The study's current parts, the newest first. The caller frees them. */
NEVER_NULL struct latest *latest_list(const struct study *study, bool headlines_only,
                                      size_t *count);
