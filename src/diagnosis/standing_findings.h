/* The findings of past checks that no later run has overtaken. */
#pragma once

#include "diagnosis/finding.h"
#include "store/series.h"

/* Adds each finding of a check that was the last, within the filter, to test its target with its
 * benchmark. The findings borrow from what is appended to the array `keep`. */
MUST_CHECK int standing_findings_add(const struct workspace *workspace, const struct duck *duck,
                                     const struct series_filter *filter, json_t *keep,
                                     struct findings *findings, struct error *err);
