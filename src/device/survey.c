#include "device/survey.h"

#include <fcntl.h>
#include <string.h>

#include "base/background.h"
#include "base/clock.h"

struct visit {
    survey_reader *read;
    struct host *host; /* the thread's own, since the caller's may be gone before it ends */
    struct gpu gpu;
    struct nvml nvml;
    bool has_gpu, has_nvml;
    json_t *found;
};

static void run_visit(void *data)
{
    struct visit *visit = data;
    struct survey survey = {.host = visit->host, .facts = json_object()};
    if (visit->has_gpu) {
        survey.gpu = &visit->gpu;
        survey_prefix(&survey, "gpu%u.", visit->gpu.node_index);
    }
    if (visit->has_nvml && NV_TRY(&visit->nvml, by_uuid, visit->gpu.uuid, &survey.device) == NV_OK)
        survey.nvml = &visit->nvml;
    visit->read(&survey);
    visit->found = survey.facts;
    drop_host(&visit->host);
}

/* False if it was given up on. */
static bool pay_visit(const struct host *host, struct visit visit, int64_t timeout_ns,
                      json_t *facts)
{
    visit.host = xcalloc(1, sizeof *visit.host);
    *visit.host = *host;
    visit.host->root_fd = fcntl(host->root_fd, F_DUPFD_CLOEXEC, 0);
    visit.host->root = xstrdup(host->root);
    struct error ignored;
    if (background_call(run_visit, &visit, sizeof visit, timeout_ns, &ignored) < 0)
        return false;
    json_object_update(facts, visit.found);
    json_decref(visit.found);
    return true;
}

/* The drivers are awake by now, so they need less than NVML does to start. */
static int64_t patience_ns(void)
{
    int64_t timeout_ns = nvml_timeout_ns();
    return timeout_ns > 0 && timeout_ns < 5 * NS_PER_S ? timeout_ns : 5 * NS_PER_S;
}

void survey_node(const struct host *host, survey_reader *read, json_t *facts)
{
    pay_visit(host, (struct visit){.read = read}, patience_ns(), facts);
}

void survey_gpus(const struct host *host, const struct gpus *gpus, survey_reader *read,
                 json_t *facts)
{
    struct nvml nvml = {0};
    bool tried = false;
    bool opened = false;
    bool stuck = false;
    for (size_t i = 0; gpus && i < gpus->count; i++) {
        struct visit visit = {.read = read, .gpu = gpus->items[i], .has_gpu = true};
        bool nvidia = visit.gpu.vendor == GPU_NVIDIA;
        if (nvidia && !tried) {
            struct error ignored;
            tried = true;
            opened = nvml_open(&nvml, &ignored) == 0;
        }
        visit.nvml = nvml;
        visit.has_nvml = opened && nvidia;
        /* One stuck call can hold the driver's lock, so the rest get less patience. */
        if (!pay_visit(host, visit, stuck ? patience_ns() / 4 : patience_ns(), facts))
            stuck = true;
    }
    /* Shutting down under a call that is still running could crash it. */
    if (opened && !stuck)
        nvml_close(&nvml);
}

void survey_prefix(struct survey *survey, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(survey->prefix, sizeof survey->prefix, format, args);
    va_end(args);
}

void survey_put(struct survey *survey, const char *key, json_t *value)
{
    AUTO(drop_memory) char *whole = xformat("%s%s", survey->prefix, key);
    json_object_set_new(survey->facts, whole, value);
}

void survey_text(struct survey *survey, const char *key, const char *text)
{
    if (text && text[0])
        survey_put(survey, key, json_text(text));
}

void survey_count(struct survey *survey, const char *key, int64_t count)
{
    if (count >= 0)
        survey_put(survey, key, json_integer(count));
}

void survey_scaled(struct survey *survey, const char *key, int64_t count, double per_unit)
{
    if (count >= 0)
        survey_put(survey, key, json_real((double)count / per_unit));
}

void survey_file(struct survey *survey, const char *key, const char *folder, const char *name)
{
    AUTO(drop_memory) char *text = host_line(survey->host, "%s/%s", folder, name);
    survey_text(survey, key, text);
}

int64_t survey_labelled(const struct survey *survey, const char *folder, const char *name,
                        const char *label)
{
    AUTO(drop_memory) char *text = host_line(survey->host, "%s/%s", folder, name);
    const char *start = text ? strstr(text, label) : NULL;
    if (!start)
        return -1;
    start += strlen(label);
    char *end;
    int64_t value = strtoll(start, &end, 10);
    return end > start && value >= 0 && value < INT64_MAX ? value : -1;
}
