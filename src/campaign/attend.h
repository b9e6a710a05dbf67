/* What a follower does beside tracking: it shows that it is alive, and heeds `cancel`. */
#pragma once

#include "campaign/tracker.h"

struct attendance {
    struct campaign *campaign;
    struct observer inner;
    int64_t next_look_mono_ns;
};

/* Gives an observer that passes all on to `inner`, and that points to `attendance`. A request to
 * cancel shows as interrupt_signal(). */
struct observer attend(struct campaign *campaign, struct observer inner,
                       struct attendance *attendance);
