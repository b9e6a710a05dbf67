#include "base/background.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/quantity.h"

int background_start(void *(*work)(void *), void *argument, pthread_t *out, struct error *err)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(out, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? error_from_errno(err, code, "cannot start a thread") : 0;
}

static struct timespec to_timespec(int64_t time_ns)
{
    return (struct timespec){time_ns / NS_PER_S, time_ns % NS_PER_S};
}

bool background_join(pthread_t thread, int64_t timeout_ns)
{
    /* The call that takes the monotonic clock needs glibc 2.31, which RHEL 8 lacks. */
    struct timespec deadline = to_timespec(clock_utc_ns() + timeout_ns);
    if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
        return true;
    pthread_detach(thread);
    return false;
}

struct call {
    void (*work)(void *);
    atomic_bool one_left; /* of the caller and the thread, the second to leave frees this */
    max_align_t data[];
};

static void leave_call(struct call *call)
{
    if (atomic_exchange(&call->one_left, true))
        free(call);
}

static void *run_call(void *argument)
{
    struct call *call = argument;
    call->work(call->data);
    leave_call(call);
    return NULL;
}

int background_call(void (*work)(void *), void *data, size_t size, int64_t timeout_ns,
                    struct error *err)
{
    struct call *call = xcalloc(1, sizeof *call + size);
    call->work = work;
    memcpy(call->data, data, size);
    pthread_t thread;
    if (background_start(run_call, call, &thread, err) < 0) {
        free(call);
        return -1;
    }
    bool done = background_join(thread, timeout_ns);
    if (done)
        memcpy(data, call->data, size);
    leave_call(call);
    return done ? 0
                : error_set(err, ERR_SYSTEM, "no answer in %s", format_duration(timeout_ns).text);
}

unsigned bell_rings(struct bell *bell)
{
    return atomic_load(&bell->rings);
}

void bell_ring(struct bell *bell)
{
    atomic_fetch_add(&bell->rings, 1);
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

bool bell_wait(struct bell *bell, unsigned seen, int64_t deadline_mono_ns)
{
    struct timespec deadline = to_timespec(deadline_mono_ns);
    while (bell_rings(bell) == seen)
        if (syscall(SYS_futex, &bell->rings, FUTEX_WAIT_BITSET_PRIVATE, seen, &deadline, NULL,
                    FUTEX_BITSET_MATCH_ANY) < 0 &&
            errno != EINTR && errno != EAGAIN)
            return false;
    return true;
}
