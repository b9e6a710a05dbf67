/* Whether a user's table is about job packings, or about clocks and caps. */
#pragma once

#include "sweep/readout_table.h"

/* True if the request names a column of jobs or cores. Else the table must have one, which the
 * request does not make a parameter or a target; and with a clock, a cap or a parameter, the chosen
 * rows must differ in it. False if it has `perf` but neither time nor energy, or cannot be read. */
bool packing_table_detect(const char *path, const struct readout_request *request);
