/* The hardware's error counters: ECC, row remaps, PCIe replays, NVLink, InfiniBand and EDAC. */
#pragma once

#include "base/json.h"
#include "device/gpu.h"

/* A flat object that maps keys such as "gpu2.ecc_uncorrected" to counts. What cannot be read is
 * left out. With `gpus_only`, the rest of the node is too. It never blocks for long. */
NEVER_NULL json_t *error_counters_read(const struct host *host, const struct gpus *gpus,
                                       bool gpus_only);
/* How much each counter that both readings have rose by, 0 included; null if it was reset, or
 * was full already. */
NEVER_NULL json_t *error_counters_rise(json_t *before, json_t *after);
/* Whether it has stopped at its highest value, and so hides any further error. */
bool error_counter_is_full(const char *key, int64_t count);
/* Whether a rise means that data or a link was lost, so that the hardware is at fault. */
bool error_counter_is_grave(const char *key);
/* Whether any count means that the hardware is at fault still, however long ago it rose. */
bool error_counter_is_lasting(const char *key);
