#include "job/health_service.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "job/service.h"

#define MOST_STAGGER_NS (500 * NS_PER_MS)

/* A share of the time that is left, so that one slow command does not starve the next. */
static int64_t share_ns(int64_t deadline_ns)
{
    int64_t half_ns = (deadline_ns - clock_mono_ns()) / 2;
    return half_ns > 100 * NS_PER_MS ? half_ns : 100 * NS_PER_MS;
}

static int conclude(json_t *answer, const char *action, const char *detail)
{
    json_put_text(answer, "action", action);
    json_put_text(answer, "action_detail", detail);
    return 0;
}

/* `health` keeps no record, so a reason ends with its own hash: any edit makes it someone else's.
 */
static char *seal(const char *text)
{
    return xformat("%s [%s]", text, hash_hex(hash_string(HASH_START, text), 6).text);
}

static bool is_sealed(const char *reason)
{
    const char *bracket = reason ? strrchr(reason, '[') : NULL;
    if (!bracket || bracket == reason)
        return false;
    AUTO(drop_memory) char *text = xstrndup(reason, (size_t)(bracket - reason) - 1);
    AUTO(drop_memory) char *sealed = seal(text);
    return str_equal(sealed, reason);
}

int health_drain(const char *node, const json_t *check, int64_t max_drained,
                 int64_t deadline_mono_ns, json_t *answer, struct error *err)
{
    AUTO(drop_json) json_t *before = NULL;
    AUTO(drop_json) json_t *after = NULL;
    AUTO(drop_memory) char *full = xformat("--max-drained is %lld", (long long)max_drained);
    /* Slurm starts the health checks of all nodes together. */
    clock_sleep_ns((int64_t)(random_fresh() % MOST_STAGGER_NS));
    if (service_states(NULL, share_ns(deadline_mono_ns), &before, err) < 0)
        return -1;
    AUTO(drop_memory) char *obstacle = service_obstacle(before, node);
    if (obstacle || service_count_ours(before) >= (size_t)max_drained)
        return conclude(answer, "spared", obstacle ? obstacle : full);

    AUTO(drop_memory) char *text =
        xformat("%s: %s", json_get_text(check, "name"), json_get_text(check, "detail"));
    AUTO(drop_memory) char *plain = service_make_reason(REASON_OF_HEALTH, text);
    AUTO(drop_memory) char *reason = seal(plain);
    if (service_drain(node, reason, share_ns(deadline_mono_ns), err) < 0)
        return -1;
    conclude(answer, "drained", reason);
    /* Others may have seen the same room. Whoever now sees too many steps back. */
    if (service_states(NULL, share_ns(deadline_mono_ns), &after, err) < 0)
        return -1;
    if (service_count_ours(after) <= (size_t)max_drained ||
        !str_equal(service_reason(after, node), reason))
        return 0;
    return service_undrain(node, share_ns(deadline_mono_ns), err) < 0
               ? -1
               : conclude(answer, "spared", full);
}

int health_resume(const char *node, const json_t *checks, int64_t deadline_mono_ns, json_t *answer,
                  struct error *err)
{
    AUTO(drop_json) json_t *states = NULL;
    if (service_states(node, share_ns(deadline_mono_ns), &states, err) < 0)
        return -1;
    const char *reason = service_reason(states, node);
    for (size_t i = 0; is_sealed(reason) && i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        AUTO(drop_memory) char *start =
            xformat(REASON_OF_HEALTH "%s: ", json_get_text(check, "name"));
        if (str_starts(reason, start) && str_equal(json_get_text(check, "status"), "ok"))
            return service_undrain(node, share_ns(deadline_mono_ns), err) < 0
                       ? -1
                       : conclude(answer, "resumed", reason);
    }
    return 0;
}
