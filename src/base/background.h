/* Threads for work that may never return, such as a call into a sick driver. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"

/* Starts a thread with every signal blocked. Threads that it starts inherit that. */
MUST_CHECK int background_start(void *(*work)(void *), void *argument, pthread_t *out,
                                struct error *err);
/* True if the thread ended in time. If not it is detached, and may still use its argument. */
bool background_join(pthread_t thread, int64_t timeout_ns);

/* Runs `work` in a thread, on a private copy of the `size` bytes at `data`, and copies them back.
 * Fails with ERR_SYSTEM, leaving `data` as it was, if that takes longer than `timeout_ns`. The work
 * then goes on, so whatever the copy points to must stay valid for good. */
MUST_CHECK int background_call(void (*work)(void *), void *data, size_t size, int64_t timeout_ns,
                               struct error *err);

/* A counter that threads can sleep on, at the price of a plain sleep. Starts as {0}. */
struct bell {
    atomic_uint rings;
};

unsigned bell_rings(struct bell *bell);
void bell_ring(struct bell *bell);
/* Sleeps while the count is `seen`. True if it rang, false at the deadline. */
bool bell_wait(struct bell *bell, unsigned seen, int64_t deadline_mono_ns);
