#include "governor/status.h"

#include <math.h>

#include "base/clock.h"
#include "output/exposition.h"

#define PREFIX "rackdyno_govern_"

static double mean_of(struct integral integral)
{
    return integral.time_s > 0 ? integral.sum / integral.time_s : NAN;
}

static void put_history(json_t *out, const struct loop_record *record, bool scrapes)
{
    json_put_number(out, "duration_s", loop_record_time_s(record));
    json_put_number(out, "locked_s", record->locked_s);
    json_put_number(out, "mean_clock_mhz", mean_of(record->clock));
    json_put_number(out, "mean_power_w", mean_of(record->power));
    json_put_integer(out, "periods", record->periods);
    json_put_integer(out, "clock_changes", record->clock_changes);
    json_put_integer(out, "failed_changes", record->failed_changes);
    json_put_integer(out, "lease_lapses", record->lapses);
    json_object_set_new(out, "scrapes", scrapes ? json_integer(record->scrapes) : json_null());
    json_object_set_new(out, "failed_scrapes",
                        scrapes ? json_integer(record->failed_scrapes) : json_null());
    json_t *reasons = json_put_array(out, "reasons");
    for (size_t i = 0; i < record->reason_count; i++) {
        json_t *item = json_append_object(reasons);
        json_put_text(item, "reason", record->reasons[i].reason);
        json_put_number(item, "time_s", record->reasons[i].time_s);
    }
}

json_t *status_describe(struct loop *loop)
{
    const struct engine *engine = loop_engine(loop);
    struct loop_record record = loop_inspect(loop);
    AUTO(drop_memory) char *failure = record.failed ? error_sentence(&record.failure) : NULL;
    json_t *out = json_object();
    json_put_text(out, "name", engine->name);
    json_t *uuids = json_put_array(out, "uuids");
    for (size_t i = 0; i < engine->gpu_count; i++)
        json_array_append_new(uuids, json_text(engine->gpus[i].uuid));
    json_put_bool(out, "gpm", loop_has_gpm(loop));
    json_put_text(out, "metrics_url", loop_metrics_url(loop));
    json_put_text(out, "kind", record.engine_kind);
    json_put_text(out, "failure", failure);
    put_history(out, &record, loop_metrics_url(loop) != NULL);
    if (record.ended)
        return out;
    json_t *now = json_object();
    json_put_number(now, "lock_mhz", record.decision.clock_mhz);
    json_put_text(now, "reason", record.decision.reason);
    json_put_text(now, "regime", regime_names[record.decision.regime]);
    json_put_number(now, "clock_mhz", record.clock_mhz);
    json_put_number(now, "power_w", record.power_w);
    json_put_number(now, "waiting", record.waiting);
    json_put_number(now, "running", record.running);
    json_object_set_new(out, "now", now);
    return out;
}

/* Gauges are keys of "now", and counters are keys of the engine. */
static const struct {
    const char *name;
    enum exposition_type type;
    const char *key;
    double scale;
    const char *help;
} numbers[] = {
    {PREFIX "lock_hertz", EXPOSITION_GAUGE, "lock_mhz", 1e6,
     "The clock that was decided on; absent at the default clock."},
    {PREFIX "clock_hertz", EXPOSITION_GAUGE, "clock_mhz", 1e6, "The GPUs' mean clock."},
    {PREFIX "power_watts", EXPOSITION_GAUGE, "power_w", 1, "The GPUs' total power."},
    {PREFIX "waiting_requests", EXPOSITION_GAUGE, "waiting", 1, "As last read from the engine."},
    {PREFIX "running_requests", EXPOSITION_GAUGE, "running", 1, "As last read from the engine."},
    {PREFIX "locked_seconds_total", EXPOSITION_COUNTER, "locked_s", 1, "Time with a lock."},
    {PREFIX "periods_total", EXPOSITION_COUNTER, "periods", 1, "Decisions made."},
    {PREFIX "clock_changes_total", EXPOSITION_COUNTER, "clock_changes", 1, "Changes of clock."},
    {PREFIX "failed_changes_total", EXPOSITION_COUNTER, "failed_changes", 1,
     "Changes that the driver failed to make."},
    {PREFIX "lease_lapses_total", EXPOSITION_COUNTER, "lease_lapses", 1,
     "Times that the guardian restored the clock of a stalled loop."},
    {PREFIX "scrapes_total", EXPOSITION_COUNTER, "scrapes", 1,
     "Attempts to read the engine's metrics."},
    {PREFIX "failed_scrapes_total", EXPOSITION_COUNTER, "failed_scrapes", 1,
     "Attempts to read the engine's metrics that failed."},
};

static void add_numbers(const json_t *engines, struct text *out)
{
    size_t place;
    const json_t *engine;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        exposition_family(out, numbers[i].name, numbers[i].type, numbers[i].help);
        json_array_foreach (engines, place, engine) {
            const json_t *source =
                numbers[i].type == EXPOSITION_GAUGE ? json_object_get(engine, "now") : engine;
            exposition_sample(out, numbers[i].name, LABELS("gpus", json_get_text(engine, "name")),
                              numbers[i].scale * json_get_number(source, numbers[i].key));
        }
    }
}

static void add_reasons(const json_t *engines, struct text *out)
{
    size_t place;
    const json_t *engine;
    exposition_family(out, PREFIX "decision", EXPOSITION_GAUGE, "1 for the decision in force.");
    json_array_foreach (engines, place, engine) {
        const json_t *now = json_object_get(engine, "now");
        exposition_sample(out, PREFIX "decision",
                          LABELS("gpus", json_get_text(engine, "name"), "reason",
                                 json_get_text(now, "reason"), "regime",
                                 json_get_text(now, "regime")),
                          now ? 1 : NAN);
    }
    exposition_family(out, PREFIX "reason_seconds_total", EXPOSITION_COUNTER,
                      "Time under decisions with this reason.");
    json_array_foreach (engines, place, engine) {
        const json_t *reasons = json_object_get(engine, "reasons");
        for (size_t i = 0; i < json_array_size(reasons); i++) {
            const json_t *item = json_array_get(reasons, i);
            exposition_sample(out, PREFIX "reason_seconds_total",
                              LABELS("gpus", json_get_text(engine, "name"), "reason",
                                     json_get_text(item, "reason")),
                              json_get_number(item, "time_s"));
        }
    }
}

void status_add_metrics(const json_t *answer, struct text *out)
{
    const json_t *engines = json_object_get(answer, "engines");
    const char *observe = json_is_true(json_object_get(answer, "observe")) ? "true" : "false";
    size_t place;
    const json_t *engine;
    exposition_family(out, PREFIX "up", EXPOSITION_GAUGE, "1 until the control loop ends.");
    json_array_foreach (engines, place, engine)
        exposition_sample(out, PREFIX "up",
                          LABELS("gpus", json_get_text(engine, "name"), "mode",
                                 json_get_text(answer, "mode"), "observe", observe),
                          json_object_get(engine, "now") != NULL);
    add_numbers(engines, out);
    add_reasons(engines, out);
}
