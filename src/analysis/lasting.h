/* Which of the shifts between a row's levels still holds. */
#pragma once

#include "analysis/levels.h"

/* The level whose beginning best explains where the row is now, or 0 if every shift has been
 * undone. The last level then differs by `least_pct` or more from the one before that. */
size_t lasting_shift(const struct levels *levels, double least_pct, bool lower_is_better);
