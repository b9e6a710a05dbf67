/* Kernel Tuner's cache files, which are one JSON object with a result for each configuration. */
#pragma once

#include "base/json.h"

/* Returns 0 if the file, from where it stands, is no such cache, and leaves it anywhere. Else it
 * returns 1 with an array of flat objects in `rows`, for the caller to release, and adds the names
 * of the parameters that vary. The time is "time_ms", and null for a configuration that failed. */
MUST_CHECK int kernel_tuner_read(FILE *file, json_t **rows, struct strlist *parameters,
                                 struct error *err);
