#include "cli/store_record.h"

#include "cli/command.h"
#include "site/wall_db.h"
#include "store/scheduler_db.h"

bool store_record(const struct campaign *campaign, bool whole)
{
    return store_record_loaded(campaign, NULL, whole);
}

bool store_record_loaded(const struct campaign *campaign, const struct runs *runs, bool whole)
{
    /* A retry's runs are merged with those of earlier campaigns. */
    AUTO(drop_results_update) struct results_update update = {
        .at_hand = campaign->retry_of.count ? NULL : runs};
    struct error results;
    struct error jobs;
    bool have_results = (!whole || campaign_finish(campaign, &results) == 0) &&
                        wall_db_update(campaign->workspace, false, &update, &results) == 0;
    if (update.advice)
        cli_print(stderr, "warning: %s\n", update.advice);
    bool have_jobs = scheduler_db_update(campaign->workspace, campaign->id, &jobs) == 0;
    if (!have_results)
        cli_report("error: the runs are kept, but are not in the database yet", &results);
    if (!have_jobs)
        cli_report("error", &jobs);
    return have_results && have_jobs;
}
