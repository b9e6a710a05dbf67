#include "report/sweeps.h"

#include <math.h>

#include "store/saved.h"
#include "sweep/answer.h"
#include "sweep/record.h"

enum {
    MOST_SWEEPS = 12,       /* stored ones, and as many saved fits */
    MOST_POINTS = 600,      /* of one curve, apart from its Pareto front */
    TARGET_POINTS = 4000,   /* of all fleets' single targets together */
    CHOICES_AS_POINTS = 10, /* what the rest of a curve weighs */
};

static void keep_only(json_t *object, const char *keys)
{
    AUTO(drop_strlist) struct strlist kept = {0};
    const char *key;
    json_t *value;
    void *next;
    strlist_split(&kept, keys, " ");
    json_object_foreach_safe (object, next, key, value)
        if (!strlist_has(&kept, key))
            json_object_del(object, key);
}

static bool stands_out(const json_t *curve, const json_t *point)
{
    static const char *const choices[] = {"baseline", "best_efficiency", "best_edp", "best_ed2p",
                                          "best_within_slowdown"};
    const json_t *setting = json_object_get(point, "setting");
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (json_equal(json_object_get(json_object_get(curve, choices[i]), "setting"), setting))
            return true;
    return json_is_true(json_object_get(point, "pareto"));
}

/* A tuner's cache has thousands of settings. Gives the number that is left. */
static size_t trim_points(json_t *curve)
{
    json_t *points = json_object_get(curve, "points"), *kept = json_array();
    size_t count = json_array_size(points), stride = (count + MOST_POINTS - 1) / MOST_POINTS;
    for (size_t i = 0; i < count; i++) {
        json_t *point = json_array_get(points, i);
        if (i % stride && !stands_out(curve, point))
            continue;
        keep_only(point,
                  "setting achieved_mhz repeats perf ci95 power_w power_ci95_w efficiency "
                  "efficiency_ci95 gain_pct perf_loss_pct pareto plateau glitch jobs threads "
                  "job_time_s energy_per_job_j");
        json_array_append(kept, point);
    }
    json_put_integer(curve, "point_count", (int64_t)count);
    json_object_set_new(curve, "points", kept);
    json_object_del(curve, "boundaries");
    return json_array_size(kept);
}

/* Each target keeps its best setting, and its curve while there is `*room`. The first always does,
 * since packings have no mean curve. */
static void trim_targets(json_t *answer, size_t *room)
{
    json_t *targets = json_object_get(answer, "targets");
    /* A lone target's answer is at the top too. */
    if (json_array_size(targets) == 1)
        json_array_clear(targets);
    for (size_t i = 0; i < json_array_size(targets); i++) {
        json_t *target = json_array_get(targets, i);
        size_t points = trim_points(target) + CHOICES_AS_POINTS;
        if (points <= *room) {
            *room -= points;
        } else if (i) {
            keep_only(target, "target best_efficiency");
            keep_only(json_object_get(target, "best_efficiency"),
                      "setting power_w gain_pct perf_loss_pct");
        }
    }
    json_object_del(json_object_get(answer, "recommendation"), "apply");
}

static void add_sweep(const struct report_source *source, const char *id, json_t *entries)
{
    const struct advice_request as_swept = {.overhead_w = NAN,
                                            .pue = NAN,
                                            .max_slowdown_pct = NAN,
                                            .power_budget_w = NAN,
                                            .objective = OBJECTIVE_AS_SWEPT};
    AUTO(drop_json) json_t *answer = NULL;
    AUTO(drop_sweep_record) struct sweep_record record = {0};
    struct error err;
    if (sweep_record_load(source->workspace, id, &record, &err) < 0 ||
        sweep_answer(source->workspace, id, &as_swept, &answer, &err) < 0) {
        AUTO(drop_memory) char *cause = error_sentence(&err);
        strlist_adopt(source->notes, xformat("The sweep %s is left out: %s.", id, cause));
        return;
    }
    const json_t *benchmarks = json_object_get(record.description, "benchmarks");
    json_put_text(answer, "benchmark", json_get_text(json_array_get(benchmarks, 0), "name"));
    json_t *entry = json_append_object(entries);
    json_put_text(entry, "name", id);
    json_object_set(entry, "answer", answer);
}

static int gather(const struct report_source *source, json_t **out, struct error *err)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    AUTO(drop_json) json_t *entries = json_array();
    if (sweep_list(source->workspace, &ids, err) < 0)
        return -1;
    size_t older = ids.count > MOST_SWEEPS ? ids.count - MOST_SWEEPS : 0;
    for (size_t i = ids.count; i-- > older;)
        add_sweep(source, ids.items[i], entries);
    if (older)
        strlist_adopt(
            source->notes,
            xformat("Left out %zu older sweep%s; 'rackdyno fit ID --save NAME' brings one back.",
                    older, plural(older)));
    if (saved_list(source->workspace, SAVED_FIT, MOST_SWEEPS, entries, source->notes, err) < 0)
        return -1;
    size_t room = TARGET_POINTS;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        /* Its parts share values, and trimming one must not change another. */
        json_t *entry = json_array_get(entries, i);
        json_t *answer = json_deep_copy(json_object_get(entry, "answer"));
        json_object_set_new(entry, "answer", answer);
        trim_points(answer);
        trim_targets(answer, &room);
    }
    *out = json_array_size(entries) ? TAKE(entries) : NULL;
    return 0;
}

const struct report_section sweeps_section = {"sweeps", gather};
