#include "probe/team.h"

#include <pthread.h>

#include "base/clock.h"

#define WARM_UP_LIMIT_NS (250 * NS_PER_MS)

/* A pthread barrier would not do for the two meetings: its count is fixed, and a thread can fail
 * to start. */
struct team {
    const struct workload *workload;
    int64_t duration_ns;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    size_t preparing, working; /* threads that have yet to finish that stage */
    bool failed;
    struct error error;
    int64_t start_ns, end_ns;
};

struct member {
    struct team *team;
    struct thread_tally *tally;
    pthread_t thread;
};

void drop_team_tally(struct team_tally *tally)
{
    for (size_t i = 0; i < tally->count; i++)
        free(tally->threads[i].wrong);
    free(tally->threads);
    *tally = (struct team_tally){0};
}

static void give_up(struct team *team, const struct error *cause)
{
    pthread_mutex_lock(&team->lock);
    if (!team->failed)
        team->error = *cause;
    team->failed = true;
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
}

/* Waits for every thread to be ready; the last one sets the window. False if any has failed. */
static bool meet_to_start(struct team *team)
{
    pthread_mutex_lock(&team->lock);
    if (--team->preparing == 0) {
        int64_t warm_up_ns = team->duration_ns / 10;
        team->start_ns =
            clock_mono_ns() + (warm_up_ns < WARM_UP_LIMIT_NS ? warm_up_ns : WARM_UP_LIMIT_NS);
        pthread_cond_broadcast(&team->changed);
    }
    while (team->preparing && !team->failed)
        pthread_cond_wait(&team->changed, &team->lock);
    bool go = !team->failed;
    pthread_mutex_unlock(&team->lock);
    return go;
}

/* Keeps a thread's checking and unmapping from disturbing one that is still being timed. */
static void meet_to_end(struct team *team, int64_t end_ns)
{
    pthread_mutex_lock(&team->lock);
    if (end_ns > team->end_ns)
        team->end_ns = end_ns;
    if (--team->working == 0)
        pthread_cond_broadcast(&team->changed);
    while (team->working)
        pthread_cond_wait(&team->changed, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

/* Returns the time at which its last step ended. */
static int64_t work(const struct team *team, void *state, struct thread_tally *tally)
{
    uint64_t (*step)(void *) = team->workload->step;
    while (clock_mono_ns() < team->start_ns)
        step(state);

    int64_t cpu_before_ns = clock_thread_cpu_ns();
    int64_t deadline_ns = team->start_ns + team->duration_ns;
    int64_t now_ns;
    uint64_t done = 0;
    do {
        done += step(state);
        now_ns = clock_mono_ns();
    } while (now_ns < deadline_ns);
    tally->work = done;
    tally->on_cpu =
        (double)(clock_thread_cpu_ns() - cpu_before_ns) / (double)(now_ns - team->start_ns);
    return now_ns;
}

static void *member_main(void *argument)
{
    const struct member *member = argument;
    struct team *team = member->team;
    struct cpus own = {&member->tally->cpu, 1};
    struct error err;
    void *state = NULL;
    if (cpus_bind(&own, &err) < 0 ||
        team->workload->begin(team->workload->shared, &state, &err) < 0) {
        give_up(team, &err);
        return NULL;
    }
    if (meet_to_start(team))
        meet_to_end(team, work(team, state, member->tally));
    member->tally->wrong = team->workload->end(state);
    return NULL;
}

int team_run(const struct cpus *cpus, const struct workload *workload, int64_t duration_ns,
             struct team_tally *out, struct error *err)
{
    struct team team = {
        .workload = workload,
        .duration_ns = duration_ns,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .preparing = cpus->count,
        .working = cpus->count,
    };
    AUTO(drop_memory) struct member *members = xcalloc(cpus->count, sizeof *members);
    out->threads = xcalloc(cpus->count, sizeof *out->threads);
    for (; out->count < cpus->count; out->count++) {
        struct member *member = &members[out->count];
        *member = (struct member){.team = &team, .tally = &out->threads[out->count]};
        member->tally->cpu = cpus->ids[out->count];
        int code = pthread_create(&member->thread, NULL, member_main, member);
        if (code) {
            error_from_errno(err, code, "cannot start thread %zu of %zu", out->count + 1,
                             cpus->count);
            give_up(&team, err);
            break;
        }
    }
    for (size_t i = 0; i < out->count; i++)
        pthread_join(members[i].thread, NULL);
    if (team.failed) {
        *err = team.error;
        return -1;
    }
    out->elapsed_ns = team.end_ns - team.start_ns;
    return 0;
}
