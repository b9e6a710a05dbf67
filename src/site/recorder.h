/* Polling all of a site's meters at once, into a workspace. */
#pragma once

#include "site/watch.h"

struct recorder_request {
    const char *workspace_folder; /* NULL to try each meter once and store nothing */
    int64_t duration_ns;          /* 0 to go on until interrupt_signal() */
    struct period history;        /* for recorder_fetch() */
    /* Gets each thing that happens, in the caller's thread. */
    void (*tell)(const struct notice *notice);
};

/* Both add `readings`, `lost_readings` and `meters[]` to `answer`, and hold the recorder's lock
 * while they store. A meter that fails is no error. */

/* A back end that hangs past the end is left behind with the site, which is then emptied. If the
 * disk still refuses readings at the end, that is an error. */
MUST_CHECK int recorder_run(struct site *site, const struct recorder_request *request,
                            json_t *answer, struct error *err);
/* Adds what the meters that keep a history have of the period. `readings` counts the new ones. */
MUST_CHECK int recorder_fetch(const struct site *site, const struct recorder_request *request,
                              json_t *answer, struct error *err);
