#include "knob/holdings.h"

#include <math.h>

#include "knob/change.h"
#include "knob/owner.h"
#include "knob/recovery.h"

struct task {
    const struct holdings *held;
    struct entry *entry;
    double value;
    bool failed;
    struct error error;
};

struct entry *holdings_find(const struct holdings *held, const struct knob *knob,
                            const struct gpu *gpu)
{
    for (size_t i = 0; i < held->count; i++)
        if (held->items[i].knob == knob && (!gpu || str_equal(held->items[i].gpu.uuid, gpu->uuid)))
            return &held->items[i];
    return NULL;
}

static int lock_entry(const struct holdings *held, const struct entry *entry, struct error *err)
{
    return knob_journal_lock(held->host, knob_journal_key(entry->knob, &entry->gpu).text, err);
}

/* Once the owner is dead, another process may have restored the knob and given it away. */
static int lock_for_change(const struct holdings *held, const struct entry *entry,
                           struct error *err)
{
    int fd = lock_entry(held, entry, err);
    pid_t pid;
    if (fd < 0 || owner_holds(held->owner_fd, &pid))
        return fd;
    close(fd);
    return error_set(err, ERR_SYSTEM, "the owner has let go of its lock");
}

int holdings_change(const struct holdings *held, struct entry *entry, double value,
                    struct error *err)
{
    if (!isnan(value) && entry_check(held->host, entry, &value, err) < 0)
        return -1;
    AUTO(drop_fd) int lock_fd = lock_for_change(held, entry, err);
    if (lock_fd < 0)
        return -1;
    return isnan(value) ? entry_undo(held->host, entry, err)
                        : entry_apply(held->host, entry, value, err);
}

static void *move_entry(void *argument)
{
    struct task *task = argument;
    task->failed = holdings_change(task->held, task->entry, task->value, &task->error) < 0;
    return NULL;
}

int holdings_move(const struct holdings *held, const struct knob *knob, double value,
                  struct error *err)
{
    AUTO(drop_memory) struct task *tasks = NULL;
    size_t count = 0;
    for (struct entry *entry = held->items; entry && entry < held->items + held->count; entry++)
        if ((!knob || entry->knob == knob) && !(isnan(value) && isnan(entry->value)))
            *APPEND(tasks, count) = (struct task){.held = held, .entry = entry, .value = value};
    recovery_in_parallel(move_entry, tasks, count, sizeof *tasks);
    for (size_t i = 0; i < count; i++) {
        if (tasks[i].failed) {
            *err = tasks[i].error;
            return -1;
        }
    }
    return (int)count;
}

/* It goes by our own copy, so that a journal that has been wiped or damaged costs nothing. */
static void *release_entry(void *argument)
{
    struct task *task = argument;
    const struct host *host = task->held->host;
    struct entry_key key = knob_journal_key(task->entry->knob, &task->entry->gpu);
    AUTO(drop_entry) struct entry recorded = {0};
    AUTO(drop_fd) int lock_fd = lock_entry(task->held, task->entry, &task->error);
    (void)lock_fd; /* if there is none to be had, the device still comes first */
    if (knob_journal_read(host, key.text, &recorded, &task->error) <= 0 ||
        str_equal(recorded.holder.token, task->held->owner.token))
        task->failed = entry_release(host, task->entry, &task->error) < 0;
    return NULL;
}

int holdings_release(struct holdings *held, struct error *err)
{
    AUTO(drop_memory) struct task *tasks = xcalloc(held->count, sizeof *tasks);
    for (size_t i = 0; i < held->count; i++)
        tasks[i] = (struct task){.held = held, .entry = &held->items[i]};
    recovery_in_parallel(release_entry, tasks, held->count, sizeof *tasks);
    int result = 0;
    for (size_t i = 0; i < held->count; i++) {
        /* A fault of the driver's can be a passing one. */
        if (tasks[i].failed)
            release_entry(&tasks[i]);
        if (tasks[i].failed) {
            *err = tasks[i].error;
            result = -1;
        }
        drop_entry(&held->items[i]);
    }
    free(TAKE(held->items));
    held->count = 0;
    return result;
}
