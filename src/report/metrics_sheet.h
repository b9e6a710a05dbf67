/* What the files that gather metrics share. Samples may be added in any order. */
#pragma once

#include "output/exposition.h"
#include "report/latest.h"

enum family {
    FAMILY_INFO,
    FAMILY_READ_TIME,
    FAMILY_FINDINGS,
    FAMILY_FINDING,
    FAMILY_FINDING_DEVIATION,
    FAMILY_VERDICT,
    FAMILY_RESULT,
    FAMILY_RESULT_TIME,
    FAMILY_RESULT_DEVIATION,
    FAMILY_POWER,
    FAMILY_CLOCK,
    FAMILY_TEMPERATURE,
    FAMILY_CAMPAIGNS,
    FAMILY_CAMPAIGN_START,
    FAMILY_CAMPAIGN_RUNS,
    FAMILY_CAMPAIGN_RUNS_DONE,
    FAMILY_LAST_CHECK,
    FAMILIES
};

struct metrics_sheet {
    bool simulated; /* the whole workspace is */
    struct text samples[FAMILIES];
    json_t *seen; /* its keys are the names and labels so far */
};

/* Adds the label simulated="true" if the workspace or `origin`, which may be NULL, calls for it.
 * NaN adds nothing, and nor does a second sample with the same labels. */
void metrics_put(struct metrics_sheet *sheet, enum family family, const char *origin,
                 const char *const *labels, double value);

/* Findings, verdicts and the latest results. */
void metrics_put_study(struct metrics_sheet *sheet, const struct study *study,
                       const struct latests *latest);
MUST_CHECK int metrics_put_campaigns(struct metrics_sheet *sheet, const struct workspace *workspace,
                                     struct error *err);
