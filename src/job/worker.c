#include "job/worker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/env.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "base/quantity.h"
#include "device/numa.h"
#include "job/companion.h"
#include "job/harvest.h"
#include "job/no_space.h"
#include "job/pack.h"
#include "job/shell.h"
#include "job/shell_facts.h"
#include "job/station.h"
#include "job/stint.h"
#include "job/sweep_run.h"

struct worker {
    const struct attempt *attempt;
    const struct allocation_ops *allocation;
    json_t *result;
    char *work_folder;
    struct station station;
    struct companions companions;
    struct strlist env;         /* the shell starts with this, */
    struct strlist variables;   /* and exports these */
    struct strlist confinement; /* those of them that choose the GPU */
    struct shell shell;
    struct error
        mishap;     /* its `kind` is set if the command could not be started after the set-up */
    bool set_up;    /* the command was reached */
    bool excusable; /* it is untested for want of something that the node lacks by design */
};

static void drop_worker(struct worker *worker)
{
    drop_shell(&worker->shell);
    drop_companions(&worker->companions);
    drop_station(&worker->station);
    drop_strlist(&worker->env);
    drop_strlist(&worker->variables);
    drop_strlist(&worker->confinement);
    free(worker->work_folder);
    json_decref(worker->result);
}

void worker_command(const struct attempt *attempt, size_t run_index, struct strlist *argv)
{
    strlist_adopt(argv, path_beside_program("rackdyno-node"));
    strlist_add(argv, "job");
    strlist_add(argv, attempt->job->folder);
    strlist_adopt(argv, xformat("--attempt=%d", attempt->number));
    strlist_adopt(argv, attempt->run.setting ? sweep_run_argument(attempt)
                                             : xformat("--run=%zu", run_index + 1));
    if (!attempt->run.setting && attempt->run.benchmark->pacing.repeat_for_ns)
        strlist_adopt(argv, xformat("--repeat=%d", attempt->run.repeat));
}

/* A pair's probe starts its own far end. */
static void name_peer(struct worker *worker)
{
    const struct strlist *nodes = &worker->attempt->job->nodes;
    AUTO(drop_memory) char *here = host_node_name();
    AUTO(drop_strlist) struct strlist words = {0};
    if (nodes->count != 2 || !worker->allocation->remote_prefix)
        return;
    const char *peer = nodes->items[str_equal(nodes->items[0], here)];
    worker->allocation->remote_prefix(&(struct strlist){.items = (char **)&peer, .count = 1},
                                      &words);
    AUTO(drop_memory) char *launcher = strlist_join(&words, " ");
    env_set(&worker->variables, "RACKDYNO_PEER", peer);
    env_set(&worker->variables, "RACKDYNO_PEER_LAUNCHER", launcher);
}

static int choose_variables(struct worker *worker, struct error *err)
{
    const struct attempt *attempt = worker->attempt;
    const struct benchmark *benchmark = attempt->run.benchmark;
    struct strlist *variables = &worker->variables;
    AUTO(drop_memory) char *nodes = strlist_join(&attempt->job->nodes, ",");
    /* Other locales print numbers in ways that a metric would misread. */
    env_set(variables, "LC_ALL", "C");
    env_set(variables, "RACKDYNO_TARGET", attempt->target);
    env_set(variables, "RACKDYNO_NODES", nodes);
    env_set(variables, "RACKDYNO_RUN", attempt->id);
    env_set(variables, "RACKDYNO_PLAN_DIR", attempt->job->context->plan_folder);
    strlist_adopt(variables, xformat("RACKDYNO_TASKS=%" PRId64,
                                     benchmark->tasks * (int64_t)attempt->job->nodes.count));
    if (benchmark->cpus_per_task)
        strlist_adopt(variables, xformat("OMP_NUM_THREADS=%" PRId64, benchmark->cpus_per_task));
    if (benchmark->probe && benchmark->per == PER_PAIR)
        name_peer(worker);
    if (worker->allocation->shape_tasks)
        worker->allocation->shape_tasks(attempt->job, benchmark, variables);
    strlist_add_all(variables, &benchmark->env);
    if (attempt->run.setting)
        sweep_run_export(attempt, variables);
    /* Last, so that nothing in a plan can send the run to another GPU than it is filed under. */
    struct strlist *confinement = &worker->confinement;
    if (benchmark->per == PER_GPU)
        gpu_confine_env(&worker->station.gpus.items[0], confinement);
    strlist_add_all(variables, confinement);
    if (confinement->count && worker->allocation->pin_variables &&
        worker->allocation->pin_variables(attempt->folder, confinement, variables, err) < 0)
        return -1;

    env_copy_ours(&worker->env);
    for (size_t i = 0; i < variables->count; i++)
        env_put(&worker->env, variables->items[i]);
    return 0;
}

static void bind_to_gpu(struct worker *worker)
{
    const struct gpu *gpu = &worker->station.gpus.items[0];
    struct error err;
    json_put_text(worker->result, "part_uuid", gpu->uuid);
    if (gpu->numa_node < 0)
        return;
    if (numa_bind(worker->station.host, gpu->numa_node, &err) == 0)
        json_put_integer(worker->result, "numa_node", gpu->numa_node);
    else
        strlist_adopt(&worker->station.warnings,
                      xformat("not bound to the GPU's NUMA node: %s", err.message));
}

static int prepare(struct worker *worker, size_t run_index, struct error *err)
{
    const struct attempt *attempt = worker->attempt;
    int opened = station_open(attempt, "", &worker->station, err);
    if (worker->station.hardware)
        json_object_set(worker->result, "hardware", worker->station.hardware);
    if (opened < 0)
        return -1;
    if (attempt->run.benchmark->per == PER_GPU)
        bind_to_gpu(worker);

    if (sweep_run_is_packed(attempt) &&
        pack_check_fit(worker->station.host, attempt->run.setting, err) < 0) {
        json_put_bool(worker->result, "unfit", err->kind == ERR_UNAVAILABLE);
        return -1;
    }

    AUTO(drop_strlist) struct strlist command = {0};
    worker_command(attempt, run_index, &command);
    companions_open(attempt, worker->allocation, &command, &worker->companions);
    if (choose_variables(worker, err) == 0 &&
        work_folder_fill(attempt, worker->work_folder, err) == 0 &&
        shell_start(attempt, worker->work_folder, &worker->env, &worker->variables,
                    &worker->confinement, &worker->shell, err) == 0)
        return 0;
    err->kind = ERR_SYSTEM;
    return -1;
}

/* See WORKER_BARRIER_FD. Returns SHELL_READY if the command is to start. */
static enum shell_event await_the_others(const struct worker *worker)
{
    struct pollfd all_ready = {.fd = STDIN_FILENO, .events = POLLIN};
    bool in_batch = write(WORKER_BARRIER_FD, "", 1) == 1;
    if (in_batch)
        close(WORKER_BARRIER_FD);
    while (in_batch && !interrupt_signal() && poll(&all_ready, 1, 100) <= 0)
        if (shell_is_flooded(&worker->shell))
            return SHELL_FLOODED;
    return interrupt_signal() ? SHELL_INTERRUPTED : SHELL_READY;
}

static void warn_of_start(struct worker *worker)
{
    if (!worker->attempt->run.benchmark->pacing.wait_ns)
        return;
    AUTO(drop_json) json_t *stints = stints_load(worker->attempt->job);
    const char *remark = stint_get(stints, worker->attempt->run).remark;
    if (remark)
        strlist_add(&worker->station.warnings, remark);
}

/* A GPU's link slows down while it idles, and we cannot know when a command loads it. So the link
 * is looked at again and again, ever more seldom, until it has been seen at full speed. */
static enum shell_event await_command(struct worker *worker, int64_t deadline_ns)
{
    bool watching = worker->attempt->run.benchmark->per == PER_GPU;
    for (int64_t pause_ns = NS_PER_S / 2; watching; pause_ns += pause_ns / 2) {
        int64_t look_ns = clock_mono_ns() + pause_ns;
        if (look_ns >= deadline_ns)
            break;
        enum shell_event event = shell_wait(&worker->shell, look_ns);
        if (event != SHELL_TIMED_OUT)
            return event;
        watching = station_watch_link(&worker->station);
    }
    return shell_wait(&worker->shell, deadline_ns);
}

static enum shell_event execute(struct worker *worker)
{
    int64_t deadline_ns = clock_mono_ns() + worker->attempt->run.benchmark->time_limit_ns +
                          pack_delay_ns(worker->attempt->run.setting);
    enum shell_event event = shell_wait(&worker->shell, deadline_ns);
    if (event != SHELL_READY)
        return event;
    worker->set_up = true;
    AUTO(drop_json) json_t *facts = json_object();
    int64_t pause_start_ns = clock_mono_ns();
    shell_facts_collect(worker->attempt, facts);
    station_take_stock(&worker->station, facts);
    shell_set_output_aside(&worker->shell, worker->attempt);
    struct error cause;
    if (sweep_run_is_packed(worker->attempt) &&
        pack_prepare(worker->attempt, worker->station.host, worker->attempt->run.setting,
                     worker->work_folder, &cause) < 0) {
        worker->mishap = cause;
        return SHELL_ENDED;
    }
    event = await_the_others(worker);
    if (event != SHELL_READY)
        return event;
    deadline_ns += clock_mono_ns() - pause_start_ns;
    companions_start(&worker->companions);
    sampler_start(worker->station.sampler);
    json_put_time(worker->result, "time", clock_utc_ns());
    int64_t start_ns = clock_mono_ns();
    shell_release(&worker->shell);
    event = await_command(worker, deadline_ns);
    json_put_number(worker->result, "elapsed_s", ns_to_s(clock_mono_ns() - start_ns));
    if (event == SHELL_FLOODED)
        shell_stop(&worker->shell, 0);
    companions_stop(&worker->companions);
    json_object_set_new(worker->result, "telemetry", station_stop(&worker->station));
    companions_collect(&worker->companions);
    warn_of_start(worker);
    return event;
}

static void fail_by_exit(struct worker *worker, int wait_status)
{
    int exit_status = process_exit_status(wait_status);
    /* A shell reports the death of its own child as 128 plus the signal. */
    bool signalled = exit_status > 128 && exit_status < 128 + SIGRTMIN;
    AUTO(drop_memory) char *end = process_describe(signalled ? exit_status - 128 : wait_status);
    const struct sweep_spec *sweep = worker->attempt->job->context->sweep;
    bool not_found = exit_status == 127 && !(sweep && sweep->typed);
    AUTO(drop_memory) char *reason =
        xformat("the %s %s%s",
                !worker->set_up                         ? "set-up"
                : worker->attempt->run.benchmark->probe ? "probe"
                                                        : "command",
                end,
                not_found ? " (not found); runs start in a folder of their own: use an absolute "
                            "path or $RACKDYNO_PLAN_DIR, or list the file in \"inputs\""
                          : "");
    result_set_status(worker->result, RUN_FAILED, reason);
}

static void fail_with(struct worker *worker, const struct error *cause)
{
    AUTO(drop_memory) char *reason = error_sentence(cause);
    result_set_status(worker->result, RUN_FAILED, reason);
    json_put_array(worker->result, "metrics");
}

static int harvest(struct worker *worker, struct error *err)
{
    const struct attempt *attempt = worker->attempt;
    if ((sweep_run_is_packed(attempt) ? pack_harvest(attempt, &worker->env, worker->result, err)
                                      : harvest_metrics(attempt, worker->work_folder, &worker->env,
                                                        worker->result, err)) < 0)
        return -1;
    return attempt->run.setting ? sweep_run_accept(attempt, &worker->station, worker->result, err)
                                : 0;
}

static void conclude(struct worker *worker, enum shell_event event, int wait_status)
{
    const struct benchmark *benchmark = worker->attempt->run.benchmark;
    struct error err;
    if (worker->mishap.kind) {
        fail_with(worker, &worker->mishap);
        return;
    }
    if (event == SHELL_TIMED_OUT) {
        AUTO(drop_memory) char *reason = xformat("%sstill running after its time_limit of %s",
                                                 worker->set_up ? "" : "the set-up was ",
                                                 format_duration(benchmark->time_limit_ns).text);
        result_set_status(worker->result, RUN_TIMEOUT, reason);
        return;
    }
    if (event == SHELL_FLOODED) {
        result_set_status(worker->result, RUN_FAILED,
                          "it printed more than 64 MiB; the first 1 MiB is kept");
        return;
    }
    json_put_integer(worker->result, "exit_status", process_exit_status(wait_status));
    /* A probe that finds its own arithmetic wrong says so in its answer, and exits with 1. */
    bool answered = wait_status == 0 || (benchmark->probe && process_exit_status(wait_status) == 1);
    AUTO(drop_memory) char *unavailable =
        answered ? NULL : harvest_why_unavailable(worker->attempt, &worker->excusable);
    if (unavailable) {
        result_set_status(worker->result, RUN_UNTESTED, unavailable);
    } else if (!worker->set_up || !answered) {
        fail_by_exit(worker, wait_status);
    } else if (harvest(worker, &err) < 0) {
        fail_with(worker, &err);
    } else {
        result_set_status(worker->result, RUN_OK, NULL);
    }
}

/* A scheduler that ends a job signals its processes one by one, and may reach the benchmark first.
 */
static void await_own_signal(int wait_status)
{
    if (process_exit_status(wait_status) == 128 + SIGTERM && !interrupt_signal())
        clock_sleep_ns(NS_PER_S);
}

/* Whether the benchmark is missing from this target by design. What worked at first is not. */
static bool is_excused(const struct worker *worker)
{
    struct job_run run = worker->attempt->run;
    if (!run.benchmark->optional || !worker->excusable || json_get_text(worker->result, "fault"))
        return false;
    run.repeat = 1;
    AUTO(drop_attempt) struct attempt first = attempt_latest(worker->attempt->job, run);
    AUTO(drop_json) json_t *result = attempt_load_result(&first);
    return !str_equal(json_get_text(result, "status"), run_status_names[RUN_OK]);
}

/* If our own files met a full disk, so may the benchmark's and its output: a failure is then not
 * the node's, and a figure may be cut short. Gives the message that says so, or NULL. */
static const char *find_full_disk(const struct worker *worker, const char *failure)
{
    const json_t *telemetry = json_object_get(worker->result, "telemetry");
    const json_t *metered = json_object_get(telemetry, "warnings");
    const struct strlist *own = &worker->station.warnings;
    for (size_t i = 0; i < own->count + json_array_size(metered); i++) {
        const char *said = i < own->count
                               ? own->items[i]
                               : json_string_value(json_array_get(metered, i - own->count));
        if (said && strstr(said, worker->attempt->id) && no_space_is_told(said))
            return said;
    }
    return failure && strstr(failure, worker->attempt->id) && no_space_is_told(failure) ? failure
                                                                                        : NULL;
}

int worker_run(const struct attempt *attempt, size_t run_index, struct error *err)
{
    AUTO(drop_worker) struct worker worker = {
        .attempt = attempt,
        .allocation = allocation_find(attempt->job, err),
        .result = result_new(attempt),
        .work_folder = path_join(attempt->folder, "work"),
        .shell = SHELL_NONE,
    };
    if (!worker.allocation)
        return -1;
    if (worker.allocation->job_id_variable)
        json_put_text(worker.result, "job_id", env_get(worker.allocation->job_id_variable));
    fcntl(WORKER_BARRIER_FD, F_SETFD, FD_CLOEXEC);
    interrupt_watch();
    process_adopt_orphans();

    struct error cause;
    bool prepared = prepare(&worker, run_index, &cause) == 0;
    enum shell_event event = prepared ? execute(&worker) : SHELL_ENDED;
    int wait_status = worker.shell.status;
    /* What prints without end gets no time to end in good order. */
    int64_t grace_ns = event == SHELL_FLOODED ? 0 : 2 * NS_PER_S;
    shell_stop(&worker.shell, grace_ns);
    process_stop_children(grace_ns);
    event = shell_is_flooded(&worker.shell) ? SHELL_FLOODED : event;
    drop_shell(&worker.shell);
    await_own_signal(wait_status);
    if (prepared && !interrupt_signal()) {
        conclude(&worker, event, wait_status);
        process_stop_children(0);
    } else if (!prepared) {
        AUTO(drop_memory) char *reason = error_sentence(&cause);
        worker.excusable = cause.kind == ERR_UNAVAILABLE;
        bool untested = worker.excusable || cause.kind == ERR_DENIED;
        result_set_status(worker.result, untested ? RUN_UNTESTED : RUN_FAILED, reason);
    }
    if (interrupt_signal())
        return error_set(err, ERR_SYSTEM, "run %s was stopped by signal %d", attempt->id,
                         interrupt_signal());
    const char *full = find_full_disk(&worker, prepared ? NULL : cause.message);
    if (full)
        return error_set(err, ERR_SYSTEM, "%s", full);

    json_put_text(worker.result, "fault", worker.station.fault);
    AUTO(drop_memory) char *here = host_node_name();
    companions_merge(&worker.companions, here, attempt->run.benchmark->per, worker.result);
    AUTO(drop_json) json_t *warnings = json_from_strlist(&worker.station.warnings);
    json_array_extend(json_object_get(worker.result, "warnings"), warnings);
    const char *status = json_get_text(worker.result, "status");
    if (str_equal(status, run_status_names[RUN_OK]))
        work_folder_tidy(attempt, worker.work_folder);
    else if (str_equal(status, run_status_names[RUN_UNTESTED]))
        json_put_bool(worker.result, "unavailable", is_excused(&worker));
    else
        result_add_output_tail(worker.result, attempt);
    return result_commit(attempt, worker.result, err);
}
