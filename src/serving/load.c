/* A step, from its traffic and its meters to its result. */
#include <math.h>

#include "base/clock.h"
#include "serving/load_arrivals.h"
#include "serving/load_client.h"
#include "serving/load_traffic.h"

const char *const load_verdict_names[] = {"unknown", "within", "beyond", NULL};

void drop_load_result(struct load_result *result)
{
    free(result->energy_reason);
    json_decref(result->meters);
    json_decref(result->failures);
    drop_strlist(&result->warnings);
    *result = (struct load_result){0};
}

static void add_energy(struct load_result *result, const char *absence)
{
    /* The meters' window is within moments of ours, and their mean power holds for both. */
    result->mean_power_w = json_get_number(result->meters, "mean_power_w");
    result->energy_j = result->mean_power_w * result->window_s;
    result->output_tokens_per_j =
        result->energy_j > 0 ? result->output_tokens_per_s / result->mean_power_w : NAN;
    result->energy_reason =
        xstrdup(result->meters ? json_get_text(result->meters, "reason") : absence);
    json_get_strlist(result->meters, "warnings", &result->warnings);
}

int load_run(struct load_client *client, const struct load_step *step,
             const struct load_meters *meters, struct load_result *out, struct error *err)
{
    if (!(step->level > 0) ||
        (step->kind == LOAD_REPLAY && !(step->trace && load_lap_s(step->trace) > 0)))
        return error_set(err, ERR_INPUT, "the step has no requests to send");
    AUTO(drop_load_energy) struct load_energy *energy = NULL;
    if (meters && client->same_machine && load_energy_open(meters, &energy, err) < 0)
        return -1;
    AUTO(drop_load_result) struct load_result result = {0};
    AUTO(drop_load_traffic) struct load_traffic traffic = {0};
    if (load_traffic_send(client, step, energy, &traffic, &result, err) < 0)
        return -1;
    result.meters = energy ? load_energy_finish(energy) : NULL;
    for (size_t i = 0; i < json_array_size(result.failures); i++) {
        const json_t *failure = json_array_get(result.failures, i);
        size_t count = (size_t)json_get_integer(failure, "requests");
        strlist_adopt(&result.warnings, xformat("%zu request%s failed: %s", count, plural(count),
                                                json_get_text(failure, "cause")));
    }
    latency_sum_up(traffic.exchanges, traffic.count, step, &result);
    add_energy(&result, energy   ? "the step ended in its warm-up"
                        : meters ? "the server is on another machine, or in a container; run this "
                                   "there, or use a port that it publishes on localhost"
                                 : "energy was not asked for");
    *out = result;
    result = (struct load_result){0};
    return 0;
}

struct load_capacity load_capacity(const struct load_result *results, size_t count)
{
    struct load_capacity capacity = {0};
    for (size_t i = 0; i < count && !capacity.beyond; i++) {
        if (results[i].verdict == LOAD_WITHIN)
            capacity.within = &results[i];
        if (results[i].verdict == LOAD_BEYOND)
            capacity.beyond = &results[i];
    }
    return capacity;
}

static void put_percentiles(json_t *object, const char *key, struct percentiles percentiles)
{
    json_t *inner = json_object();
    json_put_number(inner, "p50_s", percentiles.p50_s);
    json_put_number(inner, "p90_s", percentiles.p90_s);
    json_put_number(inner, "p99_s", percentiles.p99_s);
    json_object_set_new(object, key, inner);
}

json_t *load_result_json(const struct load_step *step, const struct load_result *result)
{
    json_t *object = json_object();
    json_put_text(object, "kind", load_pattern_names[step->kind]);
    json_put_number(object, "level", step->level);
    json_put_number(object, "warm_up_s", ns_to_s(step->warm_up_ns));
    json_put_number(object, "window_s", result->window_s);
    json_put_text(object, "verdict", load_verdict_names[result->verdict]);
    json_put_integer(object, "requests", (int64_t)result->requests);
    json_put_integer(object, "failed", (int64_t)result->failed);
    json_put_integer(object, "late", (int64_t)result->late);
    json_put_integer(object, "unfinished", (int64_t)result->unfinished);
    json_object_set_new(object, "failures",
                        result->failures ? json_incref(result->failures) : json_array());
    put_percentiles(object, "ttft", result->ttft);
    put_percentiles(object, "tpot", result->tpot);
    json_put_number(object, "mean_prompt_tokens", result->mean_prompt_tokens);
    json_put_number(object, "mean_output_tokens", result->mean_output_tokens);
    json_put_number(object, "offered_per_s", result->offered_per_s);
    json_put_number(object, "requests_per_s", result->requests_per_s);
    json_put_number(object, "prompt_tokens_per_s", result->prompt_tokens_per_s);
    json_put_number(object, "output_tokens_per_s", result->output_tokens_per_s);
    json_put_number(object, "energy_j", result->energy_j);
    json_put_number(object, "mean_power_w", result->mean_power_w);
    json_put_number(object, "output_tokens_per_j", result->output_tokens_per_j);
    json_put_text(object, "energy_reason", result->energy_reason);
    json_object_set(object, "meters", result->meters ? result->meters : json_null());
    json_put_number(object, "client_cpu_pct", result->client_cpu_pct);
    json_put_number(object, "client_busy_pct", result->client_busy_pct);
    json_put_number(object, "client_lag_p99_s", result->client_lag_p99_s);
    json_put_bool(object, "client_bound", result->client_bound);
    json_put_bool(object, "interrupted", result->interrupted);
    json_object_set_new(object, "warnings", json_from_strlist(&result->warnings));
    return object;
}
