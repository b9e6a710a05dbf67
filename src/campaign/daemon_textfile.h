/* Has `export` keep node_exporter's text file fresh: at the start, after each campaign, and every
 * few minutes. */
#pragma once

#include "campaign/daemon_crew.h"

/* Starts as {0}. */
struct textfile_watch {
    const char *path;    /* NULL for none */
    int64_t due_mono_ns; /* 0 is at once */
    bool failing;
    struct errand errand;
};

/* Does what can be done without waiting. */
void textfile_watch_tend(struct textfile_watch *watch, struct crew *crew);
