/* A thread that reads one meter on a schedule. Nothing here blocks on the meter without a deadline.
 * All of these are for the one thread that owns the worker. */
#pragma once

#include "meter/tally.h"
#include "meter/timeline.h"
#include "meter/trace.h"

/* A reading that takes longer than this belongs to no particular time, and is a gap. */
#define READ_LIMIT_NS NS_PER_S
/* The wait for a first reading, which may have to wake its device. */
#define TRIAL_LIMIT_NS (3 * NS_PER_S)

/* What one channel gave. */
struct outcome {
    struct channel channel;
    const struct meter_ops *ops;
    struct tally tally;
    char trouble[800]; /* its meter's first failure, with the remedy, or "" */
    bool implausible;  /* see plausibility.h */
};

/* Starts as {0}; free `items`. */
struct outcomes {
    struct outcome *items;
    size_t count;
};

struct worker;

/* Takes `*meter`, leaving it zero even on failure. `trace` may be NULL, and must last until
 * worker_finish() or drop_worker(). */
MUST_CHECK int worker_start(struct meter *meter, int64_t interval_ns, struct trace *trace,
                            struct worker **out, struct error *err);
/* Asks for a reading now. The schedule runs from that one. */
void worker_ask(struct worker *worker);
/* Waits for the reading last asked for; not at all if the meter is known to hang. */
void worker_await(struct worker *worker, int64_t deadline_mono_ns);
/* Fails with the cause if the meter has given no value yet. */
MUST_CHECK int worker_check(struct worker *worker, struct error *err);

/* Adds an outcome for each channel, as things stand. */
void worker_peek(struct worker *worker, struct outcomes *out);

/* To cover the whole window, ask and await just before opening it and just after closing it.
 * `in_total` says for each channel whether its power goes into `timeline`, which must last as the
 * trace does. Returns the number of channels. */
size_t worker_open_window(struct worker *worker, int64_t start_mono_ns, struct timeline *timeline,
                          const bool *in_total);
void worker_close_window(struct worker *worker, int64_t stop_mono_ns);
/* Ends the readings and adds an outcome for each channel. */
void worker_finish(struct worker *worker, struct outcomes *out);
/* Closes the meter, or leaves that to the thread if it is stuck. */
void drop_worker(struct worker **worker);
