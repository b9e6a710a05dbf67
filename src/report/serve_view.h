/* Looking at a workspace as it is now, without writing to it or taking any of its locks. */
#pragma once

#include "store/duck.h"
#include "store/workspace.h"

/* Starts as {0}. */
struct live_view {
    struct duck duck;
    char *scratch; /* holds our own copy of the database, or is NULL */
};

/* Opens results.db. If that lacks runs, as while a campaign is under way, it brings a copy under
 * $TMPDIR up to date instead. */
MUST_CHECK int live_view_open(const struct workspace *workspace, struct live_view *out,
                              struct error *err);
void drop_live_view(struct live_view *view);

/* A number that changes when campaigns, imports, acknowledgements, trials or saved answers do. It
 * is cheap, and so misses what changes deeper down, such as recorded readings. */
uint64_t live_view_stamp(const struct workspace *workspace);
