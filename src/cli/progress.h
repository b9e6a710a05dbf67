/* A campaign's progress and warnings, on standard error. */
#pragma once

#include "campaign/tracker.h"

struct progress_display {
    bool terminal; /* one line is redrawn; else a line is added now and then */
    bool drawn;
    int64_t start_mono_ns, next_mono_ns;
    struct progress shown;
};

/* The observer points to `display`. */
struct observer progress_begin(struct progress_display *display);
/* "; about 4m10s left", or "" for 0. The caller frees it. */
NEVER_NULL char *progress_time_left(int64_t left_ns);
/* Takes the line off the terminal. */
void progress_clear(struct progress_display *display);
