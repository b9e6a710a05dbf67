/* The metrics of campaigns. They go by the files alone, so a scrape costs Slurm nothing. */
#include "base/clock.h"
#include "campaign/campaign.h"
#include "campaign/catalog.h"
#include "campaign/overview.h"
#include "report/metrics_sheet.h"

enum { STATES = CAMPAIGN_CANCELLED + 1 };

static double seconds_of(const json_t *object, const char *key)
{
    int64_t utc_ns = json_get_time_ns(object, key);
    return utc_ns ? ns_to_s(utc_ns) : NAN;
}

static void put_progress(struct metrics_sheet *sheet, const struct workspace *workspace,
                         const char *id)
{
    AUTO(drop_json) json_t *overview = overview_make(workspace, id, NULL);
    const char *const *labels =
        LABELS("cluster", json_get_text(overview, "cluster"), "campaign", id, "kind",
               json_get_text(overview, "kind"), "state", json_get_text(overview, "state"));
    metrics_put(sheet, FAMILY_CAMPAIGN_START, NULL, labels, seconds_of(overview, "started"));
    metrics_put(sheet, FAMILY_CAMPAIGN_RUNS, NULL, labels, json_get_number(overview, "runs"));
    metrics_put(sheet, FAMILY_CAMPAIGN_RUNS_DONE, NULL, labels,
                json_get_number(overview, "runs_done"));
}

static void put_last_check(struct metrics_sheet *sheet, const struct workspace *workspace,
                           const char *id)
{
    AUTO(drop_json) json_t *description = NULL;
    AUTO(drop_json) json_t *ending = catalog_ending(workspace, id);
    struct error damaged;
    if (campaign_read_description(workspace, id, &description, &damaged) < 0)
        return;
    metrics_put(sheet, FAMILY_LAST_CHECK, NULL,
                LABELS("cluster", json_get_text(description, "cluster"), "plan",
                       json_get_text(description, "plan")),
                seconds_of(ending, "time"));
}

int metrics_put_campaigns(struct metrics_sheet *sheet, const struct workspace *workspace,
                          struct error *err)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    double counts[2][STATES] = {0};
    if (catalog_list(workspace, &ids, err) < 0)
        return -1;
    /* The newest first, since a plan's first sample is the one that stays. */
    for (size_t i = ids.count; i-- > 0;) {
        enum campaign_state state = catalog_state(workspace, ids.items[i]);
        bool sweep = campaign_is_sweep(ids.items[i]);
        counts[sweep][state]++;
        if (!campaign_is_over(state))
            put_progress(sheet, workspace, ids.items[i]);
        else if (state == CAMPAIGN_FINISHED && !sweep)
            put_last_check(sheet, workspace, ids.items[i]);
    }
    for (int sweep = 0; sweep < 2; sweep++)
        for (int state = 0; state < STATES; state++)
            metrics_put(
                sheet, FAMILY_CAMPAIGNS, NULL,
                LABELS("kind", sweep ? "sweep" : "check", "state", campaign_state_names[state]),
                counts[sweep][state]);
    return 0;
}
