/* The knobs that a guardian has claimed for its owner, and changing them one by one or together. */
#pragma once

#include "knob/journal.h"

struct holdings {
    const struct host *host;
    struct party owner;
    int owner_fd; /* see owner.h */
    struct entry *items;
    size_t count;
};

/* NULL if it is not held. `gpu` is NULL for a CPU knob. */
struct entry *holdings_find(const struct holdings *held, const struct knob *knob,
                            const struct gpu *gpu);
/* Checks the value and sets it. NaN puts the old value back. */
MUST_CHECK int holdings_change(const struct holdings *held, struct entry *entry, double value,
                               struct error *err);
/* Does that at once to all that is held of `knob`, or with NULL of any. Gives how many needed it,
 * or -1. */
MUST_CHECK int holdings_move(const struct holdings *held, const struct knob *knob, double value,
                             struct error *err);
/* Restores everything and gives it up, going on after a failure. */
MUST_CHECK int holdings_release(struct holdings *held, struct error *err);
