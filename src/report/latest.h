/* Each part's present result, and whether that shows it to be healthy. */
#pragma once

#include "diagnosis/study.h"
#include "report/last_checks.h"

struct latest {
    const struct part *part;
    bool judged;       /* its figure says something about health */
    const char *doubt; /* NULL if it kept up with its peers, or passed its last check */
    bool disputed;     /* its last check did not pass it, and may have cleared one of its nodes */
};

/* Starts as {0}. */
struct latests {
    struct latest *items;
    size_t count;
    struct last_checks checks;
};

/* The study's current parts, the newest first. Its findings outweigh what is said here. */
MUST_CHECK int latest_list(const struct workspace *workspace, const struct duck *duck,
                           const struct study *study, struct latests *out, struct error *err);
void drop_latests(struct latests *latest);
