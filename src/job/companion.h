/* A station on each other node of the job, so that a run's energy and hardware cover them all. One
 * step starts them, however many they are. Over its standard streams each sends its hardware,
 * samples from "start" to "stop", and sends its summary. */
#pragma once

#include <sys/types.h>

#include "job/allocation.h"
#include "job/result.h"

struct companion {
    const char *node;
    json_t *hardware;  /* NULL if it never answered */
    json_t *telemetry; /* likewise */
};

/* Starts as {0}. */
struct companions {
    struct companion *items;
    size_t count;
    pid_t pid; /* of the step; 0 if there is none */
    int fd;    /* its streams, if there is a step */
};

/* Starts one on each node of the job but this, and waits for them. A run is worth more than its
 * telemetry, so one that does not answer is only left without `hardware`. `worker` is the command
 * line that carries out this attempt; the companion gets it with --companion added. */
void companions_open(const struct attempt *attempt, const struct allocation_ops *allocation,
                     const struct strlist *worker, struct companions *out);
void companions_start(struct companions *companions);
void companions_stop(struct companions *companions);
/* Waits for the summaries, after companions_stop(). */
void companions_collect(struct companions *companions);
void drop_companions(struct companions *companions);

/* Turns the `hardware` and `telemetry` of the node `here`, in `result`, into those of all. */
void companions_merge(const struct companions *companions, const char *here, enum per per,
                      json_t *result);

/* The far end: talks on standard input and output until told to stop. */
MUST_CHECK int companion_serve(const struct attempt *attempt, struct error *err);
