#include "governor/engines.h"

#include <string.h>

static void drop_engine(struct engine *engine)
{
    free(engine->name);
    free(engine->gpus);
    free(engine->metrics_url);
    drop_knob_values(&engine->clocks);
}

void drop_engines(struct engines *engines)
{
    for (size_t i = 0; i < engines->count; i++)
        drop_engine(&engines->items[i]);
    free(engines->items);
    *engines = (struct engines){0};
}

static int split_gpus(const struct strlist *lists, struct strlist *words, struct error *err)
{
    for (size_t i = 0; i < lists->count; i++) {
        size_t before = words->count;
        strlist_split(words, lists->items[i], ", ");
        if (words->count > before && !strchr(lists->items[i], '/'))
            continue;
        error_set(err, ERR_INPUT, "--gpu and --engine must start with a GPU's index or UUID");
        return error_hint(err, "as in --gpu 0, or --engine 0,1=http://127.0.0.1:8000/metrics");
    }
    return 0;
}

static int choose(const struct gpus *visible, const struct strlist *words, struct engine *engine,
                  struct error *err)
{
    AUTO(drop_memory) bool *named = xcalloc(visible->count, sizeof *named);
    AUTO(drop_text) struct text name = {0};
    for (size_t i = 0; i < words->count; i++) {
        const struct gpu *gpu;
        if (gpus_find(visible, words->items[i], &gpu, err) < 0)
            return visible->problems.count ? error_hint(err, "%s", visible->problems.items[0]) : -1;
        named[gpu - visible->items] = true;
    }
    for (size_t i = 0; i < visible->count; i++) {
        if (words->count && !named[i])
            continue;
        *APPEND(engine->gpus, engine->gpu_count) = visible->items[i];
        text_format(&name, "%s%u", name.length ? "," : "", visible->items[i].node_index);
    }
    engine->name = text_take(&name);
    /* Slowing only some of a model's GPUs would hold up the rest. */
    if (engine->gpu_count && (words->count || !visible->some_failed))
        return 0;
    error_set(err, ERR_UNAVAILABLE, "%s",
              visible->problems.count ? visible->problems.items[0] : "there is no GPU to govern");
    return error_hint(err, engine->gpu_count ? "name the engine's GPUs with --gpu"
                                             : "'rackdyno doctor' shows which GPUs can be seen");
}

static int check_gpu(const struct engines *others, const struct gpu *gpu, struct error *err)
{
    if (gpu->vendor != GPU_NVIDIA) {
        error_set(err, ERR_INPUT, "GPU %u is not NVIDIA's, and the governor reads only NVML",
                  gpu->node_index);
        return error_hint(err, "'rackdyno sweep' finds a fixed clock for it");
    }
    if (gpu->partitioned) {
        error_set(err, ERR_INPUT, "GPU %u is partitioned (MIG), so its instances share one clock",
                  gpu->node_index);
        return error_hint(err, "name only whole GPUs, with --gpu");
    }
    for (const struct engine *other = others->items; other && other < others->items + others->count;
         other++) {
        for (size_t i = 0; i < other->gpu_count; i++) {
            if (!str_equal(other->gpus[i].uuid, gpu->uuid))
                continue;
            error_set(err, ERR_INPUT, "GPU %u is given to two engines", gpu->node_index);
            return error_hint(err, "a GPU has one clock: list engines that share it as one");
        }
    }
    return 0;
}

static int read_clocks(const struct host *host, const struct gpu *gpu, struct engine *engine,
                       struct error *err)
{
    AUTO(drop_knob_range) struct knob_range range = {0};
    struct knob_values *clocks = &engine->clocks;
    if (knob_range_read(host, &knobs[KNOB_GPU_CLOCK], gpu, &range, err) < 0)
        return -1;
    if (!range.steps.count)
        return error_set(err, ERR_UNAVAILABLE, "GPU %u offers no clocks", gpu->node_index);
    if (!clocks->count) {
        *clocks = range.steps;
        range.steps = (struct knob_values){0};
        return 0;
    }
    if (clocks->count == range.steps.count &&
        memcmp(clocks->items, range.steps.items, clocks->count * sizeof *clocks->items) == 0)
        return 0;
    error_set(err, ERR_INPUT, "GPUs %u and %u offer different clocks, so they cannot move together",
              engine->gpus[0].node_index, gpu->node_index);
    return error_hint(err, "say which GPUs serve each model, with --gpu or --engine");
}

int engines_add(struct engines *engines, const struct host *host, const struct gpus *visible,
                const struct strlist *words, const char *metrics_url, struct error *err)
{
    AUTO(drop_engine) struct engine engine = {.metrics_url = xstrdup(metrics_url)};
    AUTO(drop_strlist) struct strlist single = {0};
    if (split_gpus(words, &single, err) < 0 || choose(visible, &single, &engine, err) < 0)
        return -1;
    for (size_t i = 0; i < engine.gpu_count; i++)
        if (check_gpu(engines, &engine.gpus[i], err) < 0 ||
            read_clocks(host, &engine.gpus[i], &engine, err) < 0)
            return -1;
    *APPEND(engines->items, engines->count) = engine;
    engine = (struct engine){0};
    return 0;
}

int engines_read_profile(const struct engines *engines, const char *path,
                         struct clock_trait **traits, size_t *count, struct error *err)
{
    AUTO(drop_profile) struct profile profile = {0};
    if (profile_load(path, &profile, err) < 0) {
        err->kind = err->kind == ERR_NEWER ? ERR_NEWER : ERR_INPUT;
        return error_wrap(err, "--profile");
    }
    for (size_t i = 0; i < engines->count; i++) {
        const struct gpu *gpu = &engines->items[i].gpus[0];
        if (str_equal(profile.card, gpu->model))
            continue;
        error_set(err, ERR_INPUT, "--profile: it was made on '%s', but GPU %u is '%s'",
                  profile.card, gpu->node_index, gpu->model);
        return error_hint(err, "make one on this card with `govern characterise`, or leave it out");
    }
    *traits = profile_traits(&profile, count);
    if (*traits)
        return 0;
    error_set(err, ERR_INPUT, "--profile: '%s' has no locked clock with both decode and prefill",
              path);
    return error_hint(err, "make one with `govern characterise`, or leave it out");
}
