#include "sweep/packing_mix.h"

#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "sweep/packing_setting.h"

#define MOST_JOBS 1e12

static int read_part(const char *part, struct strlist *terms, double *jobs, struct error *err)
{
    const char *colon = strrchr(part, ':');
    bool sound = colon && parse_number(colon + 1, jobs, err) >= 0 && *jobs >= 1 &&
                 *jobs <= MOST_JOBS && *jobs == floor(*jobs);
    AUTO(drop_memory) char *list = xstrndup(part, colon ? (size_t)(colon - part) : 0);
    strlist_split(terms, list, ",");
    for (size_t i = 0; i < terms->count; i++)
        sound = sound && strchr(terms->items[i], '=');
    if (sound && terms->count)
        return 0;
    error_set(err, ERR_INPUT, "--mix '%s' is not KEY=VALUE:JOBS", part);
    return error_hint(err, "write it as in --mix workload=sim:100, once for each workload");
}

static bool has_terms(const json_t *setting, const struct strlist *terms)
{
    for (size_t i = 0; i < terms->count; i++) {
        const char *sign = strchr(terms->items[i], '=');
        AUTO(drop_memory) char *key = xstrndup(terms->items[i], (size_t)(sign - terms->items[i]));
        const json_t *value = json_object_get(setting, key);
        AUTO(drop_memory) char *name = packing_value_name(key, value);
        if (!value || strcasecmp(name, sign + 1) != 0)
            return false;
    }
    return true;
}

static const json_t *most_efficient(const json_t *points, const struct strlist *terms)
{
    const json_t *best = NULL;
    double least = INFINITY;
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        double cost = json_get_number(point, "power_w") / json_get_number(point, "perf");
        if (cost < least && has_terms(json_object_get(point, "setting"), terms)) {
            least = cost;
            best = point;
        }
    }
    return best;
}

/* Fails with ERR_UNAVAILABLE if the target lacks a part. */
static int put_mix(json_t *target, const struct strlist *parts, struct error *err)
{
    AUTO(drop_json) json_t *mix = json_object();
    json_t *entries = json_put_array(mix, "parts");
    double total_j = 0;
    for (size_t i = 0; i < parts->count; i++) {
        AUTO(drop_strlist) struct strlist terms = {0};
        double jobs = NAN;
        if (read_part(parts->items[i], &terms, &jobs, err) < 0)
            return -1;
        const json_t *point = most_efficient(json_object_get(target, "points"), &terms);
        if (!point)
            return error_set(err, ERR_UNAVAILABLE, "no packing with energy matches --mix '%s'",
                             parts->items[i]);
        /* E*unit times the cores of a job, which a table need not give. */
        double energy_j = json_get_number(point, "energy_per_job_j") * jobs;
        json_t *entry = json_append_object(entries);
        json_put_integer(entry, "job_count", (int64_t)jobs);
        static const char *const kept[] = {"setting", "threads", "energy_per_core_j"};
        for (size_t k = 0; k < COUNT_OF(kept); k++)
            json_object_set(entry, kept[k], json_object_get(point, kept[k]));
        json_put_number(entry, "energy_j", energy_j);
        total_j += energy_j;
    }
    json_put_number(mix, "energy_j", total_j);
    json_object_set(target, "mix", mix);
    return 0;
}

int packing_mix_add(json_t *answer, const struct strlist *parts, struct error *err)
{
    json_t *targets = json_object_get(answer, "targets");
    bool any = false;
    for (size_t i = 0; i < json_array_size(targets); i++) {
        json_t *target = json_array_get(targets, i);
        if (put_mix(target, parts, err) == 0) {
            any = true;
            continue;
        }
        if (err->kind != ERR_UNAVAILABLE)
            return -1;
        const char *name = json_get_text(target, "target");
        AUTO(drop_memory) char *warning = xformat("%s: %s", name ? name : "", err->message);
        json_array_append_new(json_object_get(answer, "warnings"), json_text(warning));
        json_object_set_new(target, "mix", json_null());
    }
    if (!any) {
        err->kind = ERR_INPUT;
        return error_hint(err, "name values of the setting; --param-column adds a column to it");
    }
    json_object_set(answer, "mix",
                    json_array_size(targets) == 1
                        ? json_object_get(json_array_get(targets, 0), "mix")
                        : json_null());
    return 0;
}
