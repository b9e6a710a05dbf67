/* Setting knobs for as long as this process lives. A guardian, `rackdyno-knob` in a session of its
 * own, journals the old values, makes the changes, and undoes them when we end, however we end. */
#pragma once

#include "knob/knob.h"

struct knob_hold;

/* Starts the guardian, through `sudo -n` if we are not root. It first restores what dead owners
 * left. `purpose` ("sweep") is shown to whoever finds a knob taken. `host` must outlive the hold.
 * ERR_DENIED names the sudo rule. Calls on one hold must not overlap. */
MUST_CHECK int knob_hold_open(const struct host *host, const char *purpose, struct knob_hold **out,
                              struct error *err);
/* Takes the knob and changes nothing. `gpu` is NULL for a CPU knob. It fails, naming the owner, if
 * another has the knob or `knob set` left it. The knob stays ours until the hold ends. */
MUST_CHECK int knob_hold_claim(struct knob_hold *hold, const struct knob *knob,
                               const struct gpu *gpu, struct error *err);
/* Claims the knob if need be, checks the value against the device, sets it, and reads it back
 * where that can be done. */
MUST_CHECK int knob_hold_set(struct knob_hold *hold, const struct knob *knob, const struct gpu *gpu,
                             double value, struct error *err);
/* Puts the old value back, and keeps the knob. */
MUST_CHECK int knob_hold_reset(struct knob_hold *hold, const struct knob *knob,
                               const struct gpu *gpu, struct error *err);
/* Sets the knob on every device on which it is claimed, all at once; NaN puts the old values back.
 * After a failure, some may have moved. */
MUST_CHECK int knob_hold_move(struct knob_hold *hold, const struct knob *knob, double value,
                              struct error *err);
/* From now on, if we ask nothing for `lease_ns`, the guardian takes us to be hung: it puts the old
 * values back, and keeps the knobs for us. `*lapsed` says if it has since this was last called. */
MUST_CHECK int knob_hold_lease(struct knob_hold *hold, int64_t lease_ns, bool *lapsed,
                               struct error *err);
/* From now on, the GPU clocks that this hold changes go back to `clock_mhz` and not to the default:
 * for sites that lock them, since NVML cannot read a lock back. Call it before the first claim. */
MUST_CHECK int knob_hold_restore_clock(struct knob_hold *hold, double clock_mhz, struct error *err);
/* The guardian's process, or sudo's, which whoever ends our children must spare. */
int knob_hold_pid(const struct knob_hold *hold);
/* Restores and gives up every knob, even if the guardian has died, and waits until that is done. */
MUST_CHECK int knob_hold_close(struct knob_hold *hold, struct error *err);
/* After knob_hold_close() failed: has a new guardian try to restore what is left. */
MUST_CHECK int knob_hold_close_again(struct knob_hold *hold, struct error *err);
/* Closes it if that was not done. */
void drop_knob_hold(struct knob_hold **hold);

/* The rest is for the `knob` and `doctor` commands. */

/* As knob_hold_open(), but it restores nothing. */
MUST_CHECK int knob_hold_start(const struct host *host, const char *purpose, struct knob_hold **out,
                               struct error *err);
/* Fails with ERR_DENIED unless the guardian would let us set the knob. It takes nothing. */
MUST_CHECK int knob_hold_may(struct knob_hold *hold, const struct knob *knob, const struct gpu *gpu,
                             struct error *err);
/* As knob_hold_claim(), but also takes a knob that our own `knob set` left. Unless it is kept, it
 * goes back to the value that was left. */
MUST_CHECK int knob_hold_take_over(struct knob_hold *hold, const struct knob *knob,
                                   const struct gpu *gpu, struct error *err);
/* Leaves every setting in place, and gives the knobs up. */
MUST_CHECK int knob_hold_keep(struct knob_hold *hold, struct error *err);
/* Restores what dead owners left, and with `all` what `knob set` left; on one GPU, unless that is
 * NULL. Adds to `reports` as recovery_run() does. What cannot be restored is no error here. */
MUST_CHECK int knob_hold_recover(struct knob_hold *hold, bool all, const struct gpu *gpu,
                                 json_t *reports, struct error *err);
