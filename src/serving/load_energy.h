/* The meters over a step's window. They are started and stopped on a thread of their own, since a
 * wait for one would be counted as the server's. */
#pragma once

#include "serving/load.h"

struct load_energy;
/* Opens the meters, which can take a second. */
MUST_CHECK int load_energy_open(const struct load_meters *meters, struct load_energy **out,
                                struct error *err);
/* Call it once. */
MUST_CHECK int load_energy_watch(struct load_energy *energy, int64_t from_mono_ns,
                                 int64_t to_mono_ns, struct error *err);
/* Ends the window if it is still open. Gives what sampler_stop() does, or NULL if it never began.
 */
json_t *load_energy_finish(struct load_energy *energy);
void drop_load_energy(struct load_energy **energy);
