#include "job/station.h"

#include "base/file.h"
#include "device/error_counters.h"
#include "device/hardware.h"
#include "device/nvml.h"
#include "device/state.h"

/* A GPU that was less busy than this may never have woken its link. */
#define LOADED_UTIL_PCT 20

/* The GPU that the run is about. When all are present they are numbered in PCI order. When one has
 * dropped out, counting would give its name to its neighbour, so the place in sysfs decides. */
static const struct gpu *pick_gpu(const struct attempt *attempt, const struct gpus *gpus)
{
    unsigned expected = attempt->job->gpu_count;
    if (gpus->count == expected && !attempt->job->context->sweep)
        return &gpus->items[attempt->run.gpu];
    for (size_t i = 0; i < gpus->count; i++)
        if (gpus->items[i].node_index == attempt->run.gpu)
            return &gpus->items[i];
    return NULL;
}

static char *describe_shortfall(const struct attempt *attempt, const struct gpus *gpus)
{
    AUTO(drop_memory) char *problems = strlist_join(&gpus->problems, "; ");
    return xformat("the node should have %u GPUs but shows %zu%s%s", attempt->job->gpu_count,
                   gpus->count, problems[0] ? ": " : "", problems);
}

static int narrow_to_gpu(const struct attempt *attempt, struct station *out, struct error *err)
{
    struct gpus *gpus = &out->gpus;
    if (gpus_any_partitioned(gpus)) {
        const char *how = gpus->items[0].vendor == GPU_AMD ? "compute partitioning" : "MIG";
        error_set(err, ERR_UNAVAILABLE, "the node's GPUs are split with %s", how);
        return error_hint(err, "turn %s off, or exclude the node from this benchmark", how);
    }
    const struct gpu *gpu = pick_gpu(attempt, gpus);
    if (!gpu) {
        AUTO(drop_memory) char *shortfall = describe_shortfall(attempt, gpus);
        error_set(err, ERR_SYSTEM, "the GPU is missing: %s", shortfall);
        return error_hint(err, "look at nvidia-smi and the kernel log on the node");
    }
    gpus->items[0] = *gpu;
    gpus->count = 1;
    json_decref(out->hardware);
    out->hardware = hardware_describe(out->host, gpus);
    json_put_text(out->hardware, "gpu_pci_address", gpus->items[0].pci_address);
    return 0;
}

int station_open(const struct attempt *attempt, const char *suffix, struct station *out,
                 struct error *err)
{
    bool per_gpu = attempt->run.benchmark->per == PER_GPU;
    if (host_open(&out->host, err) < 0)
        return -1;
    bool listed = gpus_list(out->host, &out->gpus, err) == 0;
    out->hardware = hardware_describe(out->host, &out->gpus);
    if (!listed)
        gpus_blame_driver(out->host, attempt->job->gpu_count, err);
    if (!listed && per_gpu)
        return error_wrap(err, "cannot find the node's GPUs");
    if (!listed && err->kind == ERR_SYSTEM && attempt->job->gpu_count)
        out->fault = xformat("the GPU driver does not work: %s", err->message);
    else if (!listed && (attempt->job->gpu_count || err->kind != ERR_UNAVAILABLE))
        strlist_adopt(&out->warnings, xformat("the GPUs are not metered: %s", err->message));
    if (listed && !per_gpu && gpus_fall_short(&out->gpus, attempt->job->gpu_count))
        out->fault = describe_shortfall(attempt, &out->gpus);
    if (per_gpu && narrow_to_gpu(attempt, out, err) < 0)
        return -1;

    /* Starting the driver can take a second, and the meters, the state and the counters each need
     * it. This keeps it started until the process ends. */
    struct nvml held;
    struct error no_nvidia;
    if (out->gpus.count && nvml_open(&held, &no_nvidia) < 0 && no_nvidia.kind != ERR_UNAVAILABLE)
        strlist_add(&out->warnings, no_nvidia.message);

    out->trace_path = xformat("%s/trace%s.csv", attempt->folder, suffix);
    out->state_path = xformat("%s/state%s.json", attempt->folder, suffix);
    out->config = (struct sampler_config){.interval_ns = attempt->run.benchmark->interval_ns,
                                          .meters = &attempt->run.benchmark->meters,
                                          .gpus = &out->gpus,
                                          .gpus_only = per_gpu,
                                          .trace_path = out->trace_path};
    if (sampler_open(out->host, &out->config, &out->sampler, err) == 0)
        return 0;
    /* No other meter stands in for one that the plan names. That is no fault of the node's. */
    if (!attempt->run.benchmark->meters.count)
        err->kind = ERR_SYSTEM;
    else if (err->kind != ERR_UNAVAILABLE)
        err->kind = ERR_DENIED;
    return -1;
}

void station_take_stock(struct station *station, json_t *more)
{
    struct error err;
    AUTO(drop_json) json_t *state = state_capture(station->host, &station->gpus);
    json_object_update(state, more);
    AUTO(drop_json) json_t *document = state_document(state);
    if (json_save(station->state_path, document, &err) < 0)
        strlist_adopt(&station->warnings, xformat("the node's state is not kept: %s", err.message));
    station->errors_before =
        error_counters_read(station->host, &station->gpus, station->config.gpus_only);
}

static void look_for_lost_gpus(struct station *station)
{
    AUTO(drop_gpus) struct gpus now = {0};
    struct error err;
    bool listed = gpus_list(station->host, &now, &err) == 0;
    for (size_t i = 0; !station->fault && i < station->gpus.count; i++) {
        const struct gpu *gpu = &station->gpus.items[i];
        const struct gpu *found;
        if (!listed)
            station->fault =
                xformat("the GPU driver stopped working during the run: %s", err.message);
        else if (gpus_find(&now, gpu->uuid, &found, &err) < 0)
            station->fault =
                xformat("GPU %u (%s) was lost during the run", gpu->node_index, gpu->uuid);
    }
}

bool station_watch_link(struct station *station)
{
    struct pcie_link now = state_read_link(station->host, &station->gpus.items[0]);
    if (now.generation > station->link.generation)
        station->link = now;
    return now.generation && station->link.generation < station->link.max_generation;
}

static void judge_link(struct station *station, json_t *summary)
{
    const struct pcie_link *link = &station->link;
    if (!station->fault && (!link->generation || link->generation < link->max_generation))
        station_watch_link(station);
    bool loaded = !(json_get_number(summary, "util_pct") < LOADED_UTIL_PCT);
    if (!loaded || !link->generation)
        return;
    json_put_integer(summary, "pcie_generation", link->generation);
    if (link->generation < link->max_generation)
        strlist_adopt(&station->warnings,
                      xformat("the GPU's PCIe link stayed at generation %d under load, though it "
                              "can do %d; reseat the card, and check the slot's BIOS settings",
                              link->generation, link->max_generation));
}

static void judge_errors(struct station *station, json_t *rises)
{
    const char *name;
    json_t *count;
    json_object_foreach (rises, name, count) {
        if (!(json_number_value(count) > 0))
            continue;
        char *sentence =
            xformat("the error counter %s rose by %.0f", name, json_number_value(count));
        if (!station->fault && error_counter_is_grave(name))
            station->fault = xstrdup(sentence);
        strlist_adopt(&station->warnings, sentence);
    }
    json_object_foreach (station->errors_before, name, count) {
        if (!station->fault && error_counter_is_lasting(name) && json_number_value(count) > 0)
            station->fault = xformat("%s is set: the GPU's memory is beyond repair", name);
        if (error_counter_is_full(name, json_integer_value(count)))
            strlist_adopt(&station->warnings,
                          xformat("the error counter %s is full, and hides new errors; check the "
                                  "cable, and clear it with perfquery -R",
                                  name));
    }
}

json_t *station_stop(struct station *station)
{
    json_t *summary = sampler_stop(station->sampler);
    /* A GPU that fails makes its meter warn, so otherwise there is no need to ask the driver. */
    if (station->gpus.count && json_array_size(json_object_get(summary, "warnings")))
        look_for_lost_gpus(station);
    AUTO(drop_json) json_t *after =
        error_counters_read(station->host, &station->gpus, station->config.gpus_only);
    json_t *errors = error_counters_rise(station->errors_before, after);
    json_object_set_new(summary, "errors", errors);
    judge_errors(station, errors);
    if (station->config.gpus_only)
        judge_link(station, summary);
    return summary;
}

void drop_station(struct station *station)
{
    drop_sampler(&station->sampler);
    free(station->fault);
    free(station->trace_path);
    free(station->state_path);
    json_decref(station->errors_before);
    drop_strlist(&station->warnings);
    json_decref(station->hardware);
    drop_gpus(&station->gpus);
    drop_host(&station->host);
}
