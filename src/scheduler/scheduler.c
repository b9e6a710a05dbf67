#include "scheduler/scheduler.h"

#include <string.h>

#include "base/suggest.h"
#include "base/text.h"

static const struct scheduler_ops *const schedulers[] = {&local_scheduler, &slurm_scheduler};

int scheduler_open(const char *name, struct scheduler *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist known = {0};
    for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
        if (strcmp(schedulers[i]->name, name) == 0) {
            *out = (struct scheduler){.ops = schedulers[i]};
            return 0;
        }
        strlist_add(&known, schedulers[i]->name);
    }
    return error_unknown(err, "scheduler", name, &known);
}

void drop_scheduler(struct scheduler *scheduler)
{
    if (scheduler->ops && scheduler->ops->close)
        scheduler->ops->close(scheduler);
    *scheduler = (struct scheduler){0};
}

void drop_queue(struct queue *queue)
{
    for (size_t i = 0; i < queue->count; i++) {
        free(queue->entries[i].id);
        free(queue->entries[i].token);
        free(queue->entries[i].detail);
    }
    free(queue->entries);
    *queue = (struct queue){0};
}

static int compare_tokens(const void *a, const void *b)
{
    return strcmp(((const struct queue_entry *)a)->token, ((const struct queue_entry *)b)->token);
}

static int compare_entries(const void *first, const void *second)
{
    const struct queue_entry *a = first;
    const struct queue_entry *b = second;
    int order = compare_tokens(a, b);
    order = order ? order : (a->state >= QUEUE_COMPLETED) - (b->state >= QUEUE_COMPLETED);
    return order ? order : str_compare_natural(b->id, a->id);
}

void queue_sort(struct queue *queue)
{
    array_sort(queue->entries, queue->count, sizeof *queue->entries, compare_entries);
}

const struct queue_entry *queue_find(const struct queue *queue, const char *token)
{
    struct queue_entry key = {.token = (char *)token};
    const struct queue_entry *found =
        queue->count ? bsearch(&key, queue->entries, queue->count, sizeof key, compare_tokens)
                     : NULL;
    while (found && found > queue->entries && compare_tokens(found - 1, found) == 0)
        found--;
    return found;
}
