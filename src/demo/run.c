#include "demo/run.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "demo/faults.h"
#include "demo/metering.h"
#include "device/state.h"
#include "job/companion.h"

#define CRASH_OUTPUT "simulated: Bus error (core dumped)"

/* One node's share of a run. */
struct share {
    struct demo *demo;
    const struct attempt *attempt;
    const struct demo_node *node;
    enum demo_work work;
    int week;
    int64_t start_utc_ns;
    bool crashes, on_bad_link;
    struct operating_point point;
};

static enum demo_work work_of(const struct benchmark *benchmark)
{
    return benchmark->per == PER_GPU                    ? WORK_GPU
           : benchmark->per == PER_PAIR                 ? WORK_NETWORK
           : str_equal(benchmark->probe->name, "triad") ? WORK_MEMORY
                                                        : WORK_FLOPS;
}

/* A run's id holds its date, and the same seed is to give the same figures on any day. */
static uint64_t sequence_of(const struct share *share, const char *purpose)
{
    const struct attempt *attempt = share->attempt;
    AUTO(drop_memory) char *name =
        xformat("%s %s %s %d", purpose, share->node->name,
                attempt->id + strlen(attempt->job->context->campaign), share->week);
    return demo_sequence(share->demo, name);
}

static void settle(struct share *share, const char *node)
{
    const struct job_run *run = &share->attempt->run;
    share->node = demo_node_named(share->demo, node);
    share->point = share->work == WORK_GPU
                       ? machine_gpu(share->demo, share->node, run->gpu,
                                     json_number_value(json_object_get(run->setting, "gpu-clock")),
                                     share->week)
                       : machine_cpu(share->demo, share->node, share->work, share->week);
    uint64_t random = sequence_of(share, "speed");
    share->point.speed *= 1 + 0.003 * demo_chance_next(&random);
    share->point.power_w *= 1 + 0.008 * demo_chance_next(&random);
}

static json_t *count_errors(const struct share *share)
{
    json_t *errors = json_object();
    double decay = fault_memory_decay(share->demo, share->node, share->week);
    if (share->work == WORK_MEMORY && decay > 0)
        json_put_integer(errors, "edac.mc1.ecc_corrected", llround(900 * decay));
    if (share->on_bad_link)
        json_put_integer(errors, "ib.mlx5_0.port1.symbol_error", 4096);
    return errors;
}

/* Writes the node's state and trace. `suffix` is that of their names. */
static int observe(const struct share *share, const char *suffix, json_t **telemetry,
                   struct error *err)
{
    const struct attempt *attempt = share->attempt;
    AUTO(drop_memory) char *state_name = xformat("state%s.json", suffix);
    AUTO(drop_memory) char *trace_path = xformat("%s/trace%s.csv", attempt->folder, suffix);
    AUTO(drop_json) json_t *state = machine_state(share->demo, share->node, share->week);
    AUTO(drop_json) json_t *document = state_document(state);
    json_put_text(document, "node", share->node->name);
    json_put_time(document, "time", share->start_utc_ns);
    struct metering metering = {
        .point = share->point,
        .of_one_gpu = share->work == WORK_GPU,
        .gpu = attempt->run.gpu,
        .demo = share->demo,
        .node = share->node,
        .start_utc_ns = share->start_utc_ns,
        .elapsed_ns = share->crashes ? DEMO_RUN_NS / 5 : DEMO_RUN_NS,
        .random = sequence_of(share, "meters"),
    };
    if (demo_write_json(attempt->folder, state_name, document, err) < 0 ||
        metering_run(&metering, trace_path, telemetry, err) < 0)
        return -1;
    json_object_set_new(*telemetry, "errors", count_errors(share));
    *APPEND(share->demo->spells, share->demo->spell_count) = (struct demo_spell){
        .node = share->node,
        .from_utc_ns = share->start_utc_ns,
        .to_utc_ns = share->start_utc_ns + metering.elapsed_ns,
        .extra_w = (share->point.power_w - share->point.idle_power_w) *
                   (metering.of_one_gpu ? 1 : DEMO_SOCKETS),
    };
    return 0;
}

/* Adds the second node of a pair to the result, and slows `first` down to it. */
static int join_partner(struct share *first, json_t *result, struct error *err)
{
    struct share second = *first;
    settle(&second, first->attempt->job->nodes.items[1]);
    AUTO(drop_memory) char *suffix = xformat("-%s", second.node->name);
    AUTO(drop_json) json_t *hardware = machine_hardware(second.node);
    AUTO(drop_json) json_t *telemetry = NULL;
    if (observe(&second, suffix, &telemetry, err) < 0)
        return -1;
    struct companion partner = {second.node->name, hardware, telemetry};
    companions_merge(&(struct companions){.items = &partner, .count = 1}, first->node->name,
                     PER_PAIR, result);
    first->point.speed =
        fmin(first->point.speed, second.point.speed) * (first->on_bad_link ? 0.52 : 1);
    return 0;
}

static int conclude(const struct share *share, json_t *result, struct error *err)
{
    json_put_integer(result, "exit_status", share->crashes ? 135 : 0);
    if (share->crashes) {
        result_set_status(result, RUN_FAILED, "the probe was killed by signal 7 (Bus error)");
        json_put_text(result, "output_tail", CRASH_OUTPUT);
        return demo_write(share->attempt->folder, "stderr.txt", CRASH_OUTPUT "\n", err);
    }
    bool flops = share->work == WORK_FLOPS || share->work == WORK_GPU;
    AUTO(drop_metrics) struct metrics metrics = {0};
    metrics_add(&metrics, flops ? "flops" : "bandwidth", round(share->point.speed * 1000) / 1000,
                flops ? "GFLOP/s" : "GB/s", BETTER_HIGHER);
    json_object_set_new(result, "metrics", metrics_to_json(&metrics));
    result_set_status(result, RUN_OK, NULL);
    return 0;
}

int demo_run(struct demo *demo, const struct attempt *attempt, int week, int64_t start_utc_ns,
             json_t **out, struct error *err)
{
    struct share share = {
        .demo = demo,
        .attempt = attempt,
        .work = work_of(attempt->run.benchmark),
        .week = week,
        .start_utc_ns = start_utc_ns,
        .on_bad_link = str_equal(attempt->target, demo->bad_link),
    };
    settle(&share, attempt->job->nodes.items[0]);
    share.crashes = share.work == WORK_MEMORY && fault_crashes(demo, share.node, week);
    AUTO(drop_json) json_t *result = demo_result_new(attempt, start_utc_ns);
    AUTO(drop_json) json_t *telemetry = NULL;
    if (folder_make(attempt->folder, err) < 0 || observe(&share, "", &telemetry, err) < 0)
        return -1;
    json_object_set_new(result, "hardware", machine_hardware(share.node));
    json_object_set(result, "telemetry", telemetry);
    json_put_number(result, "elapsed_s", json_get_number(telemetry, "elapsed_s"));
    if (share.work == WORK_GPU) {
        AUTO(drop_memory) char *uuid = machine_gpu_uuid(demo, share.node, attempt->run.gpu);
        json_put_text(result, "part_uuid", uuid);
    }
    if ((share.work == WORK_NETWORK && join_partner(&share, result, err) < 0) ||
        conclude(&share, result, err) < 0)
        return -1;
    *out = TAKE(result);
    return 0;
}

json_t *demo_result_new(const struct attempt *attempt, int64_t start_utc_ns)
{
    json_t *result = result_new(attempt);
    json_put_text(result, "origin", "simulated");
    json_put_time(result, "time", start_utc_ns);
    return result;
}

int demo_result_commit(struct demo *demo, const struct attempt *attempt, const json_t *result,
                       struct error *err)
{
    demo->run_count++;
    return folder_make(attempt->folder, err) < 0
               ? -1
               : demo_write_json(attempt->folder, RESULT_FILE, result, err);
}
