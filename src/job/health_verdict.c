#include "job/health_verdict.h"

#include "base/clock.h"
#include "base/text.h"
#include "job/health_service.h"

/* The first fault of `checks` that `again` has too, or NULL. */
static const json_t *recurring_fault(const json_t *checks, const json_t *again)
{
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        for (size_t k = 0; k < json_array_size(again); k++) {
            const json_t *other = json_array_get(again, k);
            if (str_equal(json_get_text(check, "status"), "fault") &&
                str_equal(json_get_text(other, "status"), "fault") &&
                str_equal(json_get_text(check, "name"), json_get_text(other, "name")))
                return check;
        }
    }
    return NULL;
}

static const char *verdict_of(const json_t *checks)
{
    return health_first(checks, "fault")                                    ? "suspect"
           : health_first(checks, "unknown") || !health_first(checks, "ok") ? "unjudged"
                                                                            : "healthy";
}

static int64_t look_limit_ns(const struct health_policy *policy)
{
    return policy->time_limit_ns / 5 * 2;
}

static int act(const struct health_policy *policy, const struct health_request *request,
               int64_t deadline_ns, json_t *answer, struct error *err)
{
    const json_t *checks = json_object_get(answer, "checks");
    bool resume = policy->resume && str_equal(verdict_of(checks), "healthy") &&
                  !health_first(checks, "skipped");
    bool drain = policy->drain && health_first(checks, "fault");
    if (policy->dry_run && (drain || resume)) {
        json_put_text(answer, "action", "dry_run");
        json_put_text(answer, "action_detail",
                      drain ? "it would be drained, if the fault recurs and the limit allows"
                            : "it would be resumed, if this command has drained it");
        return 0;
    }
    if (!drain)
        return resume ? health_resume(request->node, checks, deadline_ns, answer, err) : 0;
    AUTO(drop_json) json_t *again = health_look(request, look_limit_ns(policy));
    const json_t *fault = recurring_fault(checks, again);
    if (fault)
        return health_drain(request->node, fault, policy->max_drained, deadline_ns, answer, err);
    json_put_text(answer, "action", "spared");
    json_put_text(answer, "action_detail", "a second look did not show the fault");
    return 0;
}

int health_judge(const struct health_request *request, const struct health_policy *policy,
                 json_t *answer, struct error *err)
{
    int64_t deadline_ns = clock_mono_ns() + policy->time_limit_ns;
    json_t *checks = health_look(request, look_limit_ns(policy));
    json_put_text(answer, "node", request->node);
    json_put_time(answer, "time", clock_utc_ns());
    json_put_text(answer, "verdict", verdict_of(checks));
    json_object_set_new(answer, "checks", checks);
    json_put_text(answer, "action", NULL);
    json_put_text(answer, "action_detail", NULL);
    int status = act(policy, request, deadline_ns, answer, err);
    json_put_text(answer, "error", status < 0 ? err->message : NULL);
    return status;
}
