/* Changing a device and its entry together, so that the journal always holds enough to undo what
 * the device has been told. The caller has the entry's lock. */
#pragma once

#include "knob/journal.h"

/* Starts an entry with what is on the device now. It writes nothing. */
MUST_CHECK int entry_begin(const struct host *host, const struct knob *knob, const struct gpu *gpu,
                           struct entry *out, struct error *err);
/* Fails with ERR_INPUT unless the device offers `*value`, which it rounds to the device's step. */
MUST_CHECK int entry_check(const struct host *host, const struct entry *entry, double *value,
                           struct error *err);
/* Sets a value that has passed entry_check(). After a failure the device is as before the call,
 * or else the error says that it is not. */
MUST_CHECK int entry_apply(const struct host *host, struct entry *entry, double value,
                           struct error *err);
/* Puts the old value back, and keeps the entry. */
MUST_CHECK int entry_undo(const struct host *host, struct entry *entry, struct error *err);
/* Ends a hold: goes back to what `knob set` left, or to the old value. A failure keeps the entry.
 */
MUST_CHECK int entry_release(const struct host *host, struct entry *entry, struct error *err);
