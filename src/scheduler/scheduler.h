/* The one interface to whatever starts jobs. Every call has a time limit. */
#pragma once

#include "base/error.h"
#include "scheduler/inventory.h"

/* The script that a scheduler runs, and its output, in the job's folder. */
#define JOB_SCRIPT "job.sh"
#define JOB_LOG "job.log"

/* A request for some whole nodes. The text fields other than the first two may be NULL. */
struct submission {
    const char *folder;
    const char *token; /* unique; the job's name, by which queue() reports it */
    const struct strlist *nodes;
    unsigned gpu_count; /* on each node */
    int64_t time_limit_ns;
    const char *partition, *reservation, *account, *qos;
    const struct strlist *extra_args;
    bool dies_with_us; /* heeded where a job is our own child */
};

enum submit_outcome {
    SUBMIT_QUEUED,
    SUBMIT_LATER,    /* not accepted, but it may be: the queue is full, or out of reach */
    SUBMIT_REFUSED,  /* it never will be */
    SUBMIT_UNKNOWN,  /* the job may exist: never submit it again, but look for its token */
    SUBMIT_UNDERWAY, /* the scheduler has yet to answer */
};

/* One job on its way to the scheduler. Starts as {0} but for `submission`. */
struct handover {
    const struct submission *submission;
    char *id; /* if it is queued; the caller frees it */
    enum submit_outcome outcome;
    struct error cause; /* if it is not queued */
    pid_t pid;          /* the back end's own, between submit() and await_submit() */
};

/* At a time: enough to hide the time that a command takes to start, and no burden to a controller.
 */
enum { MOST_HANDOVERS = 4 };

enum queue_state {
    QUEUE_PENDING,
    QUEUE_BLOCKED, /* pending for a reason that waiting will not cure */
    QUEUE_RUNNING,
    /* The rest are final. */
    QUEUE_COMPLETED,
    QUEUE_FAILED,
    QUEUE_TIMED_OUT,
    QUEUE_CANCELLED,
};

struct queue_entry {
    char *id, *token;
    enum queue_state state;
    char *detail; /* the scheduler's own words for the state and its reason */
};

/* Starts as {0}. */
struct queue {
    struct queue_entry *entries;
    size_t count;
};

void drop_queue(struct queue *queue);
/* Call this before queue_find(). */
void queue_sort(struct queue *queue);
/* NULL if there is none. Of several jobs with the token, it is the open one, else the latest. */
const struct queue_entry *queue_find(const struct queue *queue, const char *token);

struct scheduler {
    const struct scheduler_ops *ops;
    void *state; /* the back end's own; starts as NULL */
};

struct scheduler_ops {
    const char *name;
    /* queue() is called this often at first, and ever less often, up to the second figure. */
    int64_t first_poll_ns, slowest_poll_ns;

    /* The caller frees `*name`. ERR_UNAVAILABLE means that this scheduler is not installed. */
    int (*cluster_name)(char **name, struct error *err);
    /* With `hidden_too`, partitions that are not listed to this user by default count as well. */
    int (*inventory)(bool hidden_too, struct inventory *out, struct error *err);
    /* Adds the reservation's nodes, sorted. */
    int (*reservation_nodes)(const char *reservation, struct strlist *nodes, struct error *err);
    /* Refuses, with ERR_INPUT, a user's argument that would break the tracking of jobs. */
    int (*check_extra_arg)(const char *arg, struct error *err);
    /* Adds the command line that submit() runs. */
    void (*command_line)(const struct submission *submission, struct strlist *argv);
    /* Begins to hand over up to MOST_HANDOVERS jobs together. */
    void (*submit)(struct scheduler *self, struct handover *handovers, size_t count);
    /* Waits for their outcomes; NULL if submit() gives those. Only an interrupt leaves one
     * underway. */
    void (*await_submit)(struct scheduler *self, struct handover *handovers, size_t count);
    /* What came of the last submit() of a job, by any process, going by the job's folder alone.
     * SUBMIT_LATER if there was none. From then on queue() and cancel() cover the job. */
    void (*recall)(struct scheduler *self, struct handover *handover);
    /* All of this user's jobs that the scheduler still lists, in one query. */
    int (*queue)(struct scheduler *self, struct queue *out, struct error *err);
    /* Optional. Jobs that have left the queue. Not every site keeps them. */
    int (*history)(const struct strlist *ids, struct queue *out, struct error *err);
    int (*cancel)(struct scheduler *self, const struct strlist *ids, struct error *err);
    /* Optional. Frees `state`. Jobs go on. */
    void (*close)(struct scheduler *self);
};

extern const struct scheduler_ops local_scheduler, slurm_scheduler;

MUST_CHECK int scheduler_open(const char *name, struct scheduler *out, struct error *err);
void drop_scheduler(struct scheduler *scheduler);
