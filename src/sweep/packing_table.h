/* A user's table of packings. docs/packing.md lists the columns. */
#pragma once

#include "sweep/packing.h"
#include "table/sheet.h"

/* Whether the table is about packing: it has a column of jobs or cores, and no clock or power cap
 * unless the number of jobs varies too. False if it has `perf` but neither time nor energy, or
 * cannot be read. */
bool packing_table_detect(const char *path, const struct sheet_options *options);
/* Adds its rows, idle rows, notes and warnings to `out`. */
MUST_CHECK int packing_table_read(const char *path, const struct sheet_options *options,
                                  struct packing_data *out, struct error *err);
