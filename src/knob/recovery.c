#include "knob/recovery.h"

#include <math.h>

#include "base/background.h"
#include "knob/change.h"
#include "knob/owner.h"

static bool is_asked_back(const struct recovery *recovery, const struct entry *entry)
{
    return recovery->all && caller_may_undo(recovery->caller, entry->setter.uid);
}

static bool setting_is_over(const struct host *host, const struct recovery *recovery,
                            const struct entry *entry)
{
    if (isnan(entry->left_value) || is_asked_back(recovery, entry))
        return true;
    return entry->setter.job[0] && !slurm_job_is_here(host, entry->setter.job);
}

int recovery_settle(const struct host *host, const struct recovery *recovery, struct entry *entry,
                    struct error *err)
{
    enum entry_state state = entry_state(host, entry);
    bool over = state != ENTRY_HELD && setting_is_over(host, recovery, entry);
    if (!over && state != ENTRY_ABANDONED)
        return 0;
    if (entry->knob->id == KNOB_GPU_CLOCK && over && !isnan(recovery->restore_mhz)) {
        entry->restore_mhz = recovery->restore_mhz;
        if (entry_check(host, entry, &entry->restore_mhz, err) < 0)
            return error_wrap(err, "--restore-clock");
    }
    struct party holder = entry->holder;
    entry->left_value = over ? NAN : entry->left_value;
    if (entry_release(host, entry, err) < 0)
        return -1;
    if (state == ENTRY_ABANDONED)
        owner_remove(host, holder.token);
    return over;
}

/* `failure` may be NULL. */
static void put_action(json_t *report, const char *action, const struct error *failure)
{
    AUTO(drop_memory) char *reason = failure ? error_sentence(failure) : NULL;
    json_put_text(report, "action", failure ? "failed" : action);
    json_put_text(report, "reason", reason);
}

bool recovery_foresee(const struct host *host, const struct recovery *recovery, const char *key,
                      json_t *reports)
{
    AUTO(drop_entry) struct entry entry = {0};
    struct error cause;
    int found = knob_journal_read(host, key, &entry, &cause);
    if (found < 0) {
        json_t *report = json_append_object(reports);
        json_put_text(report, "knob", key);
        put_action(report, NULL, &cause);
    }
    if (found <= 0)
        return false;
    enum entry_state state = entry_state(host, &entry);
    bool due = state == ENTRY_ABANDONED || (state == ENTRY_LEFT && is_asked_back(recovery, &entry));
    json_t *report = entry_describe(&entry, state);
    put_action(report, due ? "due" : "kept", NULL);
    json_array_append_new(reports, report);
    /* Only root can see whether the job is still there. */
    return due || (state == ENTRY_LEFT && entry.setter.job[0]);
}

struct task {
    const struct host *host;
    const struct recovery *recovery;
    const char *key;
    json_t *report; /* NULL if the entry has gone meanwhile */
};

static void *recover_entry(void *argument)
{
    struct task *task = argument;
    struct error err;
    AUTO(drop_entry) struct entry entry = {0};
    AUTO(drop_fd) int lock_fd = knob_journal_lock(task->host, task->key, &err);
    int result = lock_fd < 0 ? -1 : knob_journal_read(task->host, task->key, &entry, &err);
    if (result == 0)
        return NULL;
    bool abandoned = false;
    if (result > 0) {
        enum entry_state state = entry_state(task->host, &entry);
        abandoned = state == ENTRY_ABANDONED;
        task->report = entry_describe(&entry, state);
        result = recovery_settle(task->host, task->recovery, &entry, &err);
    } else {
        task->report = json_object();
        json_put_text(task->report, "knob", task->key);
    }
    put_action(task->report, result || abandoned ? "restored" : "kept", result < 0 ? &err : NULL);
    return NULL;
}

void recovery_run(const struct host *host, const struct recovery *recovery, json_t *reports)
{
    AUTO(drop_strlist) struct strlist keys = {0};
    knob_journal_list(host, &keys);
    AUTO(drop_memory) char *ending = xformat(".%s", recovery->uuid ? recovery->uuid : "");
    AUTO(drop_memory) struct task *tasks = NULL;
    size_t count = 0;
    for (size_t i = 0; i < keys.count; i++)
        if (!recovery->uuid || str_ends(keys.items[i], ending))
            *APPEND(tasks, count) = (struct task){host, recovery, keys.items[i], NULL};
    recovery_in_parallel(recover_entry, tasks, count, sizeof *tasks);
    for (size_t i = 0; i < count; i++)
        if (tasks[i].report)
            json_array_append_new(reports, tasks[i].report);
    owners_tidy(host);
}

void recovery_in_parallel(void *(*work)(void *), void *items, size_t count, size_t size)
{
    AUTO(drop_memory) pthread_t *threads = xcalloc(count, sizeof *threads);
    size_t started = 0;
    for (size_t i = 0; i < count; i++) {
        struct error no_thread;
        void *item = (char *)items + i * size;
        if (count > 1 && background_start(work, item, &threads[started], &no_thread) == 0)
            started++;
        else
            work(item);
    }
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
}
