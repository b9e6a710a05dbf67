/* Restoring what owners have left behind. */
#pragma once

#include "knob/caller.h"
#include "knob/journal.h"

struct recovery {
    const struct caller *caller;
    bool all;           /* also what `knob set` left, if the caller is root or left it */
    const char *uuid;   /* only this GPU's knobs; NULL for every knob */
    double restore_mhz; /* where GPU clocks go, if it is not NaN */
};

/* Restores the entry if its owner is dead, or the job that left it has ended. The caller has its
 * lock. Gives 1 if it is gone from the journal, 0 if it stays, or -1. */
MUST_CHECK int recovery_settle(const struct host *host, const struct recovery *recovery,
                               struct entry *entry, struct error *err);
/* Does that for every entry, and adds a report on each to `reports`: entry_describe()'s keys as
 * they were before, with `action` ("restored", "kept" or "failed") and the `reason` of a failure.
 */
void recovery_run(const struct host *host, const struct recovery *recovery, json_t *reports);
/* Adds the report on one entry as far as a user can foresee it, with "due" for "restored", and
 * changes nothing. True if recovery_run() may have work on it. */
bool recovery_foresee(const struct host *host, const struct recovery *recovery, const char *key,
                      json_t *reports);

/* Calls `work` on each of `count` items of `size` bytes, all at once, and waits for them: one GPU
 * that is slow or stuck must not delay the others. */
void recovery_in_parallel(void *(*work)(void *), void *items, size_t count, size_t size);
