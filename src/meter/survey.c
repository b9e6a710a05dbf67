/* Trying every back end once, for `doctor`. */
#include "meter/sampler.h"
#include "meter/worker.h"

/* Fails unless every one of the back end's meters gives a value. Adds the ids of those that do. */
static int try_backend(const struct host *host, const struct meter_ops *ops, json_t *ids,
                       struct error *err)
{
    AUTO(drop_meters) struct meters meters = {0};
    int result = ops->open(&(struct meter_request){.host = host}, &meters, err);
    if (meters.incomplete) {
        error_set(err, ERR_SYSTEM, "%s", meters.warnings.items[meters.warnings.count - 1]);
        error_hint(err, "look in the kernel log for a fault of the device or its driver");
    }
    if (result < 0)
        return -1;
    result = meters.incomplete ? -1 : 0;
    for (size_t i = 0; i < meters.count; i++) {
        AUTO(drop_json) json_t *channels = json_array();
        for (size_t k = 0; k < meters.items[i].channel_count; k++)
            json_array_append_new(channels, json_text(meters.items[i].channels[k].id));
        AUTO(drop_worker) struct worker *worker = NULL;
        if (worker_start(&meters.items[i], NS_PER_S, NULL, &worker, err) < 0)
            return -1;
        worker_ask(worker);
        worker_await(worker, clock_mono_ns() + TRIAL_LIMIT_NS);
        if (worker_check(worker, err) == 0)
            json_array_extend(ids, channels);
        else
            result = error_wrap(err, "%s", json_string_value(json_array_get(channels, 0)));
    }
    return result;
}

json_t *meters_survey(const struct host *host)
{
    json_t *survey = json_array();
    for (const struct meter_ops *const *ops = meter_backends; *ops; ops++) {
        if ((*ops)->argument_name)
            continue;
        struct error err = {0};
        json_t *ids = json_array();
        bool sound = try_backend(host, *ops, ids, &err) == 0;
        json_t *item = json_append_object(survey);
        json_put_text(item, "name", (*ops)->name);
        json_put_bool(item, "available", json_array_size(ids) > 0);
        json_put_bool(item, "present", sound || err.kind != ERR_UNAVAILABLE);
        json_put_bool(item, "gives_energy", (*ops)->metered);
        json_object_set_new(item, "channels", ids);
        json_put_text(item, "problem", sound ? NULL : err.message);
        json_put_text(item, "remedy", sound || !err.hint[0] ? NULL : err.hint);
    }
    return survey;
}
