/* A user's table of packings. docs/packing.md lists the columns. */
#pragma once

#include "sweep/packing.h"
#include "sweep/readout_table.h"

/* Adds its rows, idle rows, notes and warnings to `out`. */
MUST_CHECK int packing_table_read(const char *path, const struct readout_request *request,
                                  struct packing_data *out, struct error *err);
