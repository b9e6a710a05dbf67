#include "campaign/withdraw.h"

#include "campaign/campaign.h"
#include "campaign/catalog.h"
#include "scheduler/receipt.h"
#include "store/journal.h"

#define STOP_GRACE_NS (12 * NS_PER_S)

static char *folder_of(const char *campaign_folder, const json_t *event)
{
    return xformat("%s/jobs/%lld", campaign_folder, (long long)json_get_integer(event, "job"));
}

static int cancel_listed(const char *scheduler_name, const json_t *open, struct error *err)
{
    AUTO(drop_scheduler) struct scheduler scheduler = {0};
    AUTO(drop_queue) struct queue queue = {0};
    AUTO(drop_strlist) struct strlist ids = {0};
    if (scheduler_open(scheduler_name, &scheduler, err) < 0 ||
        scheduler.ops->queue(&scheduler, &queue, err) < 0)
        return -1;
    queue_sort(&queue);
    for (size_t i = 0; i < json_array_size(open); i++) {
        const struct queue_entry *listed =
            queue_find(&queue, json_get_text(json_array_get(open, i), "token"));
        if (listed && listed->state < QUEUE_COMPLETED)
            strlist_add(&ids, listed->id);
    }
    return ids.count ? scheduler.ops->cancel(&scheduler, &ids, err) : 0;
}

static int journal_ends(const char *folder, const json_t *open, struct error *err)
{
    AUTO(drop_fd) int journal = journal_open(folder, err);
    for (size_t i = 0; journal >= 0 && i < json_array_size(open); i++) {
        json_t *event = json_array_get(open, i);
        struct job_status status;
        bool done =
            catalog_job_status(folder, json_get_integer(event, "job"), &status) && status.done;
        json_put_time(event, "time", clock_utc_ns());
        json_put_text(event, "state",
                      !done                 ? "cancelled"
                      : status.failure.kind ? "failed"
                                            : "done");
        json_put_text(event, "reason", done ? NULL : "the campaign was cancelled");
        if (journal_append(journal, event, false, err) < 0)
            return -1;
    }
    return journal < 0 ? -1 : 0;
}

int withdraw_from_queue(const char *campaign_folder, const char *scheduler, struct error *err)
{
    AUTO(drop_json) json_t *open = json_array();
    if (catalog_open_jobs(campaign_folder, open, err) < 0)
        return -1;
    if (!str_equal(scheduler, local_scheduler.name))
        return json_array_size(open) ? cancel_listed(scheduler, open, err) : 0;
    for (size_t i = 0; i < json_array_size(open); i++) {
        AUTO(drop_memory) char *folder = folder_of(campaign_folder, json_array_get(open, i));
        receipt_stop(folder, STOP_GRACE_NS);
    }
    return 0;
}

int withdraw_jobs(const struct workspace *workspace, const char *id, struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(workspace->campaigns_folder, id);
    AUTO(drop_json) json_t *description = NULL;
    AUTO(drop_json) json_t *open = json_array();
    if (campaign_read_description(workspace, id, &description, err) < 0 ||
        catalog_open_jobs(folder, open, err) < 0)
        return -1;
    const char *scheduler = json_get_text(description, "scheduler");
    if (!scheduler)
        return error_set(err, ERR_INPUT, "%s/" CAMPAIGN_FILE " is damaged", folder);
    return withdraw_from_queue(folder, scheduler, err) < 0 ? -1 : journal_ends(folder, open, err);
}
