/* The hash that tells whether two runs ran the same benchmark. */
#pragma once

#include "job/benchmark.h"

/* Fills in `benchmark->definition` from all that decides the result, and from nothing else: limits,
 * selections and comments can change without starting a new history. That includes the contents of
 * the inputs, found from `plan_folder`, apart from executable files: a rebuilt binary is a change
 * in the machine, which the history should show. Fails if an input cannot be read. */
MUST_CHECK int definition_compute(struct benchmark *benchmark, const char *plan_folder,
                                  struct error *err);
