/* LIKWID's power, energy and clock in the place of our own. */
#pragma once

#include "base/json.h"

/* Replaces the "telemetry" of `result`, and keeps the old as its "own". It reads the first of the
 * NULL-terminated `paths` that holds LIKWID's metrics. If none does, the figures are null, with the
 * reason: ours would be taken for LIKWID's when runs are compared. */
void likwid_telemetry_adopt(const char *const *paths, json_t *result);
