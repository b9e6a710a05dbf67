/* The scheduler of a single machine: a job is a child process. */
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "base/process.h"
#include "device/gpu.h"
#include "scheduler/scheduler.h"

struct child {
    pid_t pid;
    char *id, *token;
    bool ended;
    int status;
};

struct children {
    struct child *items;
    size_t count;
};

static int local_cluster_name(char **name, struct error *err)
{
    (void)err;
    *name = xstrdup("local");
    return 0;
}

static int local_inventory(bool hidden_too, struct inventory *out, struct error *err)
{
    (void)hidden_too;
    AUTO(drop_host) struct host *host = NULL;
    AUTO(drop_gpus) struct gpus gpus = {0};
    struct error no_driver;
    if (host_open(&host, err) < 0)
        return -1;
    struct node *node = APPEND(out->nodes, out->node_count);
    node->name = host_node_name();
    node->state = xstrdup("idle");
    /* A GPU that is there but does not answer must become a failed run, not one target less. */
    if (gpus_list(host, &gpus, &no_driver) == 0)
        node->gpu_count = (unsigned)(gpus.count + (gpus.some_failed ? gpus.problems.count : 0));
    else
        node->gpu_count = (unsigned)gpus_blame_driver(host, 0, &no_driver);
    return host_name_check(node->name, err) < 0 ? error_wrap(err, "this machine's name") : 0;
}

static int needs_slurm(const char *what, struct error *err)
{
    error_set(err, ERR_INPUT, "the local scheduler has no use for '%s'", what);
    return error_hint(err, "set \"scheduler\": \"slurm\" in the plan, or pass --scheduler slurm");
}

static int local_reservation_nodes(const char *reservation, struct strlist *nodes,
                                   struct error *err)
{
    (void)nodes;
    return needs_slurm(reservation, err);
}

static void local_command_line(const struct submission *submission, struct strlist *argv)
{
    strlist_add(argv, "/bin/sh");
    strlist_adopt(argv, path_join(submission->folder, JOB_SCRIPT));
}

static enum submit_outcome local_submit(struct scheduler *self, const struct submission *submission,
                                        char **id, struct error *err)
{
    AUTO(drop_strlist) struct strlist argv = {0};
    local_command_line(submission, &argv);
    struct spawn spawn = {.argv = argv.items,
                          .stdin_fd = SPAWN_NULL,
                          .stdout_fd = SPAWN_NULL,
                          .stderr_fd = SPAWN_NULL,
                          .own_session = true,
                          .die_with_us = submission->dies_with_us};
    pid_t pid;
    if (process_start(&spawn, &pid, err) < 0)
        return SUBMIT_REFUSED;
    if (!self->state)
        self->state = xcalloc(1, sizeof(struct children));
    struct children *children = self->state;
    *id = xformat("%d", (int)pid);
    *APPEND(children->items, children->count) =
        (struct child){.pid = pid, .id = xstrdup(*id), .token = xstrdup(submission->token)};
    return SUBMIT_QUEUED;
}

static int local_queue(struct scheduler *self, struct queue *out, struct error *err)
{
    (void)err;
    struct children *children = self->state;
    for (size_t i = 0; children && i < children->count; i++) {
        struct child *child = &children->items[i];
        child->ended = child->ended || process_wait(child->pid, 0, &child->status);
        *APPEND(out->entries, out->count) = (struct queue_entry){
            .id = xstrdup(child->id),
            .token = xstrdup(child->token),
            .state = !child->ended   ? QUEUE_RUNNING
                     : child->status ? QUEUE_FAILED
                                     : QUEUE_COMPLETED,
            .detail = child->ended ? process_describe(child->status) : xstrdup("running"),
        };
    }
    return 0;
}

static int local_cancel(struct scheduler *self, const struct strlist *ids, struct error *err)
{
    (void)err;
    struct children *children = self->state;
    for (size_t i = 0; children && i < children->count; i++) {
        struct child *child = &children->items[i];
        if (child->ended || !strlist_has(ids, child->id))
            continue;
        process_stop(child->pid, 12 * NS_PER_S);
        child->ended = true;
        child->status = SIGTERM;
    }
    return 0;
}

static void local_close(struct scheduler *self)
{
    struct children *children = self->state;
    for (size_t i = 0; children && i < children->count; i++) {
        struct child *child = &children->items[i];
        child->ended =
            child->ended || process_wait(child->pid, clock_mono_ns() + NS_PER_S, &child->status);
        free(child->id);
        free(child->token);
    }
    free(children ? children->items : NULL);
    free(children);
}

const struct scheduler_ops local_scheduler = {
    .name = "local",
    .first_poll_ns = NS_PER_S / 5,
    .slowest_poll_ns = NS_PER_S,
    .cluster_name = local_cluster_name,
    .inventory = local_inventory,
    .reservation_nodes = local_reservation_nodes,
    .check_extra_arg = needs_slurm,
    .command_line = local_command_line,
    .submit = local_submit,
    .queue = local_queue,
    .cancel = local_cancel,
    .close = local_close,
};
