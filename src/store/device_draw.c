#include "store/device_draw.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define LEAST_COVERAGE 0.99

static bool says(const json_t *meter, const char *key)
{
    return json_is_true(json_object_get(meter, key));
}

/* Two back ends may read the same parts, so only the first counts. */
static double sum_scope_w(const json_t *meters, const char *scope, size_t *count)
{
    const char *first = NULL;
    double sum_w = 0;
    *count = 0;
    for (size_t i = 0; i < json_array_size(meters); i++) {
        const json_t *meter = json_array_get(meters, i);
        const char *id = json_get_text(meter, "id");
        if (!id || !str_equal(json_get_text(meter, "scope"), scope) || says(meter, "mirrored"))
            continue;
        first = first ? first : id;
        if (strncmp(id, first, strcspn(first, "/") + 1) != 0)
            continue;
        bool sound = json_get_number(meter, "coverage") >= LEAST_COVERAGE &&
                     !says(meter, "estimated") && !says(meter, "shared");
        sum_w += sound ? json_get_number(meter, "mean_power_w") : NAN;
        ++*count;
    }
    return sum_w;
}

static void add_node(struct device_draw *draw, const json_t *telemetry, const json_t *hardware)
{
    const json_t *meters = json_object_get(telemetry, "meters");
    const json_t *scopes = json_object_get(telemetry, "scopes");
    size_t modules, packages, gpus;
    double module_w = sum_scope_w(meters, "module", &modules);
    double package_w = sum_scope_w(meters, "package", &packages);
    double gpu_w = sum_scope_w(meters, "gpu", &gpus);
    size_t seen = (size_t)json_get_integer(hardware, "gpu_count");
    draw->gpus_seen += seen;
    if (modules) {
        /* Only a total of modules alone shows that they hold all the other parts. */
        bool whole = json_array_size(scopes) == 1 &&
                     str_equal(json_string_value(json_array_get(scopes, 0)), "module");
        draw->cpu_w += whole ? module_w : NAN;
        draw->gpus_read += seen;
        return;
    }
    bool all_sockets = packages && (int64_t)packages >= json_get_integer(hardware, "sockets");
    draw->cpu_w += all_sockets ? package_w : NAN;
    draw->gpu_w += gpu_w;
    draw->gpus_read += gpus;
}

struct device_draw device_draw_of(const json_t *result)
{
    const json_t *telemetry = json_object_get(result, "telemetry");
    const json_t *hardware = json_object_get(result, "hardware");
    if (json_is_object(json_object_get(telemetry, "own")))
        telemetry = json_object_get(telemetry, "own");
    json_t *nodes = json_object_get(telemetry, "nodes");
    struct device_draw draw = {0};
    const char *node;
    json_t *theirs;
    json_object_foreach (nodes, node, theirs)
        add_node(&draw, theirs, json_object_get(json_object_get(hardware, "nodes"), node));
    if (!nodes)
        add_node(&draw, telemetry, hardware);
    if ((nodes ? json_object_size(nodes) : 1) < json_array_size(json_object_get(result, "nodes")))
        draw.cpu_w = NAN;
    return draw;
}
