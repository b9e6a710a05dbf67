#include "knob/rapl_relay.h"

#include "base/process.h"
#include "knob/wire.h"

#define POWERCAP "sys/class/powercap"
#define FETCH_PATIENCE_NS (30 * NS_PER_S)

int rapl_relay_open(const struct host *host, struct rapl_relay *out, struct error *err)
{
    /* Each refusal is a line in the security log, and a run opens its meters many times. */
    static _Thread_local struct error refusal;
    AUTO(drop_json) json_t *greeting = NULL;
    if (refusal.kind) {
        *err = refusal;
        return -1;
    }
    if (helper_start(host, "rapl", &out->helper, &greeting, err) == 0)
        return 0;
    if (err->kind == ERR_DENIED)
        refusal = *err;
    return -1;
}

int rapl_relay_fetch(struct rapl_relay *relay, struct error *err)
{
    json_decref(TAKE(relay->latest));
    return helper_ask(&relay->helper, "read", FETCH_PATIENCE_NS, &relay->latest, err);
}

int rapl_relay_value(const struct rapl_relay *relay, const char *zone, bool second,
                     uint64_t *out_uj, struct error *err)
{
    const json_t *value = json_array_get(json_object_get(relay->latest, zone), second);
    if (!json_is_integer(value) || json_integer_value(value) < 0)
        return error_set(err, ERR_SYSTEM, "rackdyno-knob cannot read it either");
    *out_uj = (uint64_t)json_integer_value(value);
    return 0;
}

void drop_rapl_relay(struct rapl_relay *relay)
{
    drop_helper(&relay->helper);
    json_decref(TAKE(relay->latest));
}

static json_t *read_zones(const struct host *host, const struct strlist *zones)
{
    json_t *answer = json_object();
    for (size_t i = 0; i < zones->count; i++)
        json_put_array(answer, zones->items[i]);
    for (size_t i = 0; i < 2 * zones->count; i++) {
        const char *zone = zones->items[i % zones->count];
        json_array_append_new(json_object_get(answer, zone),
                              json_integer(host_integer(host, -1, POWERCAP "/%s/energy_uj", zone)));
    }
    return answer;
}

void rapl_relay_serve(const struct host *host)
{
    AUTO(drop_strlist) struct strlist names = {0};
    AUTO(drop_strlist) struct strlist zones = {0};
    host_list(host, POWERCAP, "intel-rapl:", &names);
    /* The cores' own zone would give away the most, and no total uses it. */
    for (size_t i = 0; i < names.count; i++) {
        AUTO(drop_memory) char *name = host_line(host, POWERCAP "/%s/name", names.items[i]);
        if (!str_equal(name, "core") && !str_equal(name, "uncore"))
            strlist_add(&zones, names.items[i]);
    }
    AUTO(drop_json) json_t *greeting = json_document();
    AUTO(drop_text) struct text pending = {0};
    int64_t next_ns = 0;
    for (bool heard = wire_answer(greeting, NULL); heard;) {
        AUTO(drop_memory) char *line = NULL;
        if (wire_read(STDIN_FILENO, &pending, 64, NO_DEADLINE, &line) < 0)
            return;
        while (clock_mono_ns() < next_ns)
            clock_sleep_ns(NS_PER_MS);
        /* Time saved up pays for the reading at a window's end, which must not be late. */
        int64_t earliest_ns = clock_mono_ns() - 2 * RELAY_PERIOD_NS;
        next_ns = (next_ns > earliest_ns ? next_ns : earliest_ns) + RELAY_PERIOD_NS;
        AUTO(drop_json) json_t *answer = read_zones(host, &zones);
        heard = wire_answer(answer, NULL);
    }
}
