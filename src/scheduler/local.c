/* The scheduler of a single machine: a job is a child process. */
#include <signal.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "base/process.h"
#include "device/gpu.h"
#include "scheduler/receipt.h"
#include "scheduler/scheduler.h"

#define STOP_GRACE_NS (12 * NS_PER_S)

struct child {
    pid_t pid;
    char *id, *token;
    char *folder; /* set if another process started it, so that only its receipt tells of it */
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
    node->idle = true;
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

static struct child *add_child(struct scheduler *self, struct handover *handover, pid_t pid)
{
    if (!self->state)
        self->state = xcalloc(1, sizeof(struct children));
    struct children *children = self->state;
    struct child *child = APPEND(children->items, children->count);
    handover->outcome = SUBMIT_QUEUED;
    handover->id = xformat("%d", (int)pid);
    *child = (struct child){
        .pid = pid, .id = xstrdup(handover->id), .token = xstrdup(handover->submission->token)};
    return child;
}

static void local_submit(struct scheduler *self, struct handover *handovers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct submission *submission = handovers[i].submission;
        AUTO(drop_strlist) struct strlist argv = {0};
        local_command_line(submission, &argv);
        struct spawn spawn = {.argv = argv.items, .die_with_us = submission->dies_with_us};
        pid_t pid;
        if (receipt_start(submission->folder, RECEIPT_OF_JOB, spawn, &pid, &handovers[i].cause) < 0)
            handovers[i].outcome = SUBMIT_REFUSED;
        else
            add_child(self, &handovers[i], pid);
    }
}

static void local_recall(struct scheduler *self, struct handover *handover)
{
    AUTO(drop_receipt) struct receipt receipt = {0};
    receipt_read(handover->submission->folder, &receipt);
    if (receipt.pid)
        add_child(self, handover, receipt.pid)->folder = xstrdup(handover->submission->folder);
    else
        handover->outcome = receipt.unused     ? SUBMIT_LATER
                            : receipt.underway ? SUBMIT_UNDERWAY
                                               : SUBMIT_UNKNOWN;
}

static bool has_ended(struct child *child)
{
    if (!child->folder)
        return process_wait(child->pid, 0, &child->status);
    AUTO(drop_receipt) struct receipt receipt = {0};
    receipt_read(child->folder, &receipt);
    return !receipt.underway;
}

static int local_queue(struct scheduler *self, struct queue *out, struct error *err)
{
    (void)err;
    struct children *children = self->state;
    for (size_t i = 0; children && i < children->count; i++) {
        struct child *child = &children->items[i];
        child->ended = child->ended || has_ended(child);
        *APPEND(out->entries, out->count) = (struct queue_entry){
            .id = xstrdup(child->id),
            .token = xstrdup(child->token),
            .state = !child->ended                    ? QUEUE_RUNNING
                     : child->status || child->folder ? QUEUE_FAILED
                                                      : QUEUE_COMPLETED,
            .detail = !child->ended   ? xstrdup("running")
                      : child->folder ? xstrdup("its process is gone")
                                      : process_describe(child->status),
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
        if (child->folder)
            receipt_stop(child->folder, STOP_GRACE_NS);
        else
            process_stop(child->pid, STOP_GRACE_NS);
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
        child->ended = child->ended || child->folder ||
                       process_wait(child->pid, clock_mono_ns() + NS_PER_S, &child->status);
        free(child->id);
        free(child->token);
        free(child->folder);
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
    .recall = local_recall,
    .queue = local_queue,
    .cancel = local_cancel,
    .close = local_close,
};
