/* A team of pinned threads that repeat a small step of work through one common window of time. */
#pragma once

#include "device/topology.h"

/* Every function runs on the pinned thread. `shared` is read by all threads at once. */
struct workload {
    const void *shared;
    /* Makes one thread's state. A failure leaves nothing to end. */
    int (*begin)(const void *shared, void **state, struct error *err);
    /* Works for about a millisecond or less, and returns how much it did (bytes, operations). */
    uint64_t (*step)(void *state);
    /* Frees the state. Returns NULL if every step was right, or else what was wrong, which the
     * caller frees. */
    char *(*end)(void *state);
};

struct thread_tally {
    unsigned cpu;
    uint64_t work; /* of the steps that began inside the window; never 0 */
    double on_cpu; /* the fraction of the window for which the scheduler ran it */
    char *wrong;   /* from `end` */
};

/* Starts as {0}. */
struct team_tally {
    struct thread_tally *threads; /* in the order of the CPUs given */
    size_t count;
    int64_t elapsed_ns; /* from the window's start until the last thread's last step ended */
};

void drop_team_tally(struct team_tally *tally);

/* Runs a thread on each of `cpus`. When all have begun they warm up, for a tenth of `duration_ns`
 * but at most 250 ms, and go straight on into the window. Blocks until all have ended. */
MUST_CHECK int team_run(const struct cpus *cpus, const struct workload *workload,
                        int64_t duration_ns, struct team_tally *out, struct error *err);
