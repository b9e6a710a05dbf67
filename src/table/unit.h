/* Units as tables spell them. */
#pragma once

#include "table/cell.h"

/* Whether it is a unit of power, energy, frequency, time, data, FLOP/s or temperature, or %. */
bool unit_is_known(const char *unit);
/* Converts in place. False, changing nothing, unless the spellings are equal or the conversion is
 * certain. */
MUST_CHECK bool unit_convert(double *value, const char *from, const char *to);
/* Whether a quantity is likely to be a duration: by its unit, or if that is NULL, by its name. */
bool unit_suggests_time(const char *name, const char *unit);
/* Splits "Power (kW)", "power [kW]" or "power_kw". Returns the name without its unit, for the
 * caller to free. Brackets that hold no unit are left out of the name too, and put in `remark`. */
NEVER_NULL char *unit_split_header(const char *header, char unit[UNIT_SIZE],
                                   char remark[UNIT_SIZE]);
