/* The findings of past checks that no later run has overtaken. */
#pragma once

#include "diagnosis/study.h"

/* Adds to the study, whose parts have been judged, each finding of a check that was the last,
 * within the filter, to test its target with its benchmark. */
MUST_CHECK int standing_findings_add(const struct workspace *workspace, const struct duck *duck,
                                     const struct series_filter *filter, struct study *study,
                                     struct error *err);
