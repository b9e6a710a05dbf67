#include "job/pacing.h"

#include "base/clock.h"
#include "base/hostlist.h"

#define DEFAULT_WAIT_NS (10 * NS_PER_MIN)
#define DAY_NS (24 * NS_PER_H)

static void read_ramp(struct fields *parent, struct pacing *out)
{
    struct fields fields = fields_enter(parent, "start");
    field_duration_ns(&fields, "wait", &out->wait_ns);
    field_integer(&fields, "step", 1, HOSTLIST_LIMIT, &out->step);
    field_duration_ns(&fields, "every", &out->every_ns);
    if (!out->step != !out->every_ns)
        field_fail(&fields, NULL, "a ramp is like {\"step\": 20, \"every\": \"10s\"}",
                   "has one of \"step\" and \"every\" without the other");
    if (out->wait_ns > DAY_NS || out->every_ns > DAY_NS)
        field_fail(&fields, out->wait_ns > DAY_NS ? "wait" : "every", NULL, "must be at most 1d");
    fields_leave(parent, &fields);
}

static void read_start(struct fields *fields, enum per per, struct pacing *out)
{
    json_t *start = field_any(fields, "start");
    if (!start)
        return;
    out->wait_ns = DEFAULT_WAIT_NS;
    if (json_is_object(start))
        read_ramp(fields, out);
    else if (!str_equal(json_string_value(start), "together"))
        field_fail(fields, "start", "a ramp is like {\"step\": 20, \"every\": \"10s\"}",
                   "must be \"together\" or an object");
    if (per == PER_PAIR)
        field_fail(fields, "start", "use \"per\": \"group\" with \"size\": 2",
                   "pairs can share a node, so they cannot all start together");
    if (per == PER_ALL)
        field_fail(fields, "start", "leave it out, or ramp up with \"per\": \"node\"",
                   "one command starts all the nodes");
    if (out->step && !out->repeat_for_ns)
        field_fail(fields, "start", "add \"repeat_for\": how long all are to be loaded together",
                   "the first nodes of the ramp could finish before the last have started");
}

struct pacing pacing_read(struct fields *fields, enum per per)
{
    struct pacing pacing = {0};
    struct error cause;
    field_text(fields, "at_once", &pacing.at_once);
    if (pacing.at_once && host_name_check(pacing.at_once, &cause) < 0)
        field_fail_with(fields, "at_once", &cause);
    if (pacing.at_once && per != PER_NODE && per != PER_GPU)
        field_fail(fields, "at_once", "leave it out", "goes with \"per\": \"node\" or \"gpu\"");
    field_duration_ns(fields, "repeat_for", &pacing.repeat_for_ns);
    if (pacing.repeat_for_ns > 30 * DAY_NS)
        field_fail(fields, "repeat_for", NULL, "must be at most 30d");
    read_start(fields, per, &pacing);
    return pacing;
}

bool pacing_agrees(const struct pacing *a, const struct pacing *b)
{
    return a->repeat_for_ns == b->repeat_for_ns && a->wait_ns == b->wait_ns && a->step == b->step &&
           a->every_ns == b->every_ns;
}

int64_t pacing_delay_ns(const struct pacing *pacing, size_t place)
{
    const int64_t year_ns = 365 * DAY_NS;
    if (!pacing->step)
        return 0;
    int64_t steps = (int64_t)place / pacing->step;
    return steps < year_ns / pacing->every_ns ? steps * pacing->every_ns : year_ns;
}
