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
/* The guardian's process, or sudo's, which whoever ends our children must spare. */
int knob_hold_pid(const struct knob_hold *hold);
/* Restores and gives up every knob, even if the guardian has died, and waits until that is done. */
MUST_CHECK int knob_hold_close(struct knob_hold *hold, struct error *err);
/* Closes it if that was not done. */
void drop_knob_hold(struct knob_hold **hold);
