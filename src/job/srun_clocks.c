#include "job/srun_clocks.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/env.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "knob/knob.h"

#define START_LIMIT_NS (30 * NS_PER_S)
#define END_LIMIT_NS (10 * NS_PER_S)

static const struct {
    enum knob_id knob;
    const char *option, *variable;
    double per_mhz;
} requests[] = {
    {KNOB_CPU_CLOCK, "--cpu-freq", "SLURM_CPU_FREQ_REQ", 1000},
    {KNOB_GPU_CLOCK, "--gpu-freq", "SLURM_GPU_FREQ", 1},
};

/* Adds OPTION=VALUE or VARIABLE=VALUE for each clock. */
static void add_requests(const json_t *setting, bool as_options, struct strlist *out)
{
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        double clock_mhz = json_get_number(setting, knobs[requests[i].knob].name);
        if (!isnan(clock_mhz))
            strlist_adopt(out,
                          xformat("%s=%.0f", as_options ? requests[i].option : requests[i].variable,
                                  clock_mhz * requests[i].per_mhz));
    }
}

void srun_clocks_export(const json_t *setting, struct strlist *env)
{
    add_requests(setting, false, env);
    env_set(env, "SLURM_OVERLAP", "1");
}

static int await_step(const struct srun_clocks *clocks, struct error *err)
{
    struct pollfd watch = {.fd = clocks->fd, .events = POLLIN};
    int64_t deadline_ns = clock_mono_ns() + START_LIMIT_NS;
    bool heard = false;
    char byte;
    while (!heard && !interrupt_signal() && clock_mono_ns() < deadline_ns)
        heard = poll(&watch, 1, 100) > 0;
    if (heard && read(clocks->fd, &byte, 1) == 1)
        return 0;
    error_set(err, ERR_SYSTEM, "srun did not start the step that sets the clock");
    return error_hint(err, "its own message is in the job's job.log");
}

int srun_clocks_set(const json_t *setting, struct srun_clocks *out, struct error *err)
{
    AUTO(drop_strlist) struct strlist argv = {0};
    AUTO(drop_memory) char *node = host_node_name();
    strlist_split(&argv,
                  "srun --overlap --whole --nodes=1 --ntasks=1 --mem=0 --mpi=none --quiet "
                  "--job-name=rackdyno-clocks",
                  " ");
    strlist_adopt(&argv, xformat("--nodelist=%s", node));
    /* Slurm sets the clocks of the CPUs that the step's tasks are bound to. */
    if (env_get("SLURM_CPUS_ON_NODE"))
        strlist_adopt(&argv, xformat("--cpus-per-task=%s", env_get("SLURM_CPUS_ON_NODE")));
    size_t without_clocks = argv.count;
    add_requests(setting, true, &argv);
    if (argv.count == without_clocks)
        return 0;
    strlist_split(&argv, "/bin/sh,-c,echo; read -r _ || true", ",");

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(err, errno, "cannot make a socket pair");
    struct spawn spawn = {
        .argv = argv.items, .stdin_fd = ends[1], .stdout_fd = ends[1], .own_session = true};
    int started = process_start(&spawn, &out->pid, err);
    close(ends[1]);
    if (started < 0) {
        close(ends[0]);
        return -1;
    }
    out->fd = ends[0];
    return await_step(out, err);
}

void drop_srun_clocks(struct srun_clocks *clocks)
{
    int status;
    if (!clocks->pid)
        return;
    shutdown(clocks->fd, SHUT_WR);
    if (!process_wait(clocks->pid, clock_mono_ns() + END_LIMIT_NS, &status))
        process_stop(clocks->pid, NS_PER_S);
    close(clocks->fd);
    *clocks = (struct srun_clocks){0};
}
