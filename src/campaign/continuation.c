/* Going on with a stored sweep. */
#include "campaign/campaign.h"
#include "campaign/catalog.h"

static void adopt_if_queued(struct placed_job *placed, const json_t *events,
                            const struct queue *queue)
{
    for (size_t i = 0; !placed->queued_as && i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *token = json_get_text(event, "token");
        if (!token || !str_equal(json_get_text(event, "nodes"), placed->job.nodes.items[0]))
            continue;
        const struct queue_entry *listed = queue_find(queue, token);
        if (!listed || listed->state >= QUEUE_COMPLETED)
            continue;
        placed->queued_as = xstrdup(listed->id);
        placed->job.number = (size_t)json_get_integer(event, "job");
    }
}

int campaign_continue(struct campaign *campaign, const char *id, size_t last_job, struct error *err)
{
    /* Only these: one that has ended for us may linger in the queue, while it is cancelled. */
    AUTO(drop_json) json_t *open = json_array();
    AUTO(drop_queue) struct queue queue = {0};
    campaign_set_id(campaign, id);
    if (follower_take(campaign->folder, &campaign->follower, err) < 0 ||
        catalog_open_jobs(campaign->folder, open, err) < 0 ||
        campaign->scheduler.ops->queue(&campaign->scheduler, &queue, err) < 0)
        return -1;
    cancel_withdraw(campaign->folder);
    queue_sort(&queue);
    for (size_t i = 0; i < campaign->placement.count; i++) {
        campaign->placement.jobs[i].job.number += last_job;
        adopt_if_queued(&campaign->placement.jobs[i], open, &queue);
    }
    campaign_house_jobs(campaign);
    campaign->begun_mono_ns = clock_mono_ns();
    return 0;
}
