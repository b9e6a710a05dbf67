/* The units of a table of clocks and caps: which they are, and whether the numbers bear them out.
 */
#pragma once

#include "sweep/readout_columns.h"

/* Whether the column has that name, with or without a unit of the reading after it. */
bool readout_units_is_called(const struct sheet_column *column, const char *name,
                             enum reading reading);
/* Once the columns have their roles: readies them to be read in MHz, W, J and s. */
MUST_CHECK int readout_units_open(struct readout_columns *columns, struct error *err);
/* Fails, naming the current row's cell at `place`, if the clock or power is an unlikely one. */
MUST_CHECK int readout_units_check(const struct readout_columns *columns, int place,
                                   enum reading reading, double value, struct error *err);
/* After the last row: gives the performance's unit, if it has one, for the caller to free. Fails if
 * it is that of a time or of an efficiency. */
MUST_CHECK int readout_units_name_perf(struct readout_columns *columns, char **out,
                                       struct error *err);
