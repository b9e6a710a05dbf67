/* `rackdyno-knob serve`: the other end of hold.h. */
#pragma once

#include "knob/caller.h"

/* Carries out one owner's requests, from standard input. When the owner ends or hangs up, it
 * restores what the owner holds, and returns. It fails if something could not be restored. */
MUST_CHECK int guardian_serve(const struct host *host, struct caller caller, struct error *err);
