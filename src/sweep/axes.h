/* Reading what a user asks a sweep to vary. Each function adds to `axes`, the array that
 * sweep_spec_read() takes, or fails with ERR_INPUT. */
#pragma once

#include "base/json.h"

/* "gpu-clock", "gpu-clock=900,1005" or "gpu-clock=900:1410:30". */
MUST_CHECK int axes_add_knob(json_t *axes, const char *word, struct error *err);
/* "solver=cg,gmres" or "size=100:400:100". Its first value goes into `standard`. */
MUST_CHECK int axes_add_param(json_t *axes, const char *word, json_t *standard, struct error *err);
/* `key` is one of `pack_keys`. */
MUST_CHECK int axes_add_packing(json_t *axes, const char *key, const char *list, struct error *err);
