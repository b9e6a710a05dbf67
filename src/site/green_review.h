/* What a reviewer would remark on, beside the level. */
#pragma once

#include "site/green_metering.h"

/* Adds sentences about the readings and the estimates. */
void green_review(const struct green_metering *metering, struct strlist *warnings);
/* The warning that goes with an efficiency from partial metering, for the caller to free. NULL if
 * the whole machine was measured, for the whole core phase. */
char *green_partial_warning(const struct green_metering *metering);
