/* Printing the verdict of a campaign. */
#pragma once

#include "campaign/campaign.h"
#include "cli/report_notice.h"
#include "diagnosis/verdict.h"
#include "site/wall.h"

struct verdict_view {
    const struct campaign *campaign;
    const struct runs *runs;
    const struct verdict *verdict;
    const struct wall_powers *walls;
    bool list_all; /* show every run, however many there are */
    const struct report_notice *report;
};

void verdict_print_text(const struct verdict_view *view);
void verdict_print_json(const struct verdict_view *view);
/* A row for each metric of each run, and one for each run that has none. */
void verdict_print_csv(const struct verdict_view *view);
