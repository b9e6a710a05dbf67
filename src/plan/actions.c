#include "plan/actions.h"

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/suggest.h"

static void read_command(struct fields *fields, struct actions *out)
{
    static const char *const kinds[] = {"outlier", "change",   "drift", "expectation",
                                        "failed",  "untested", NULL};
    struct error cause;
    field_text(fields, "command", &out->command);
    field_duration_ns(fields, "time_limit", &out->time_limit_ns);
    field_texts(fields, "kinds", &out->kinds);
    for (size_t i = 0; i < out->kinds.count; i++)
        if (choice_find("kind", out->kinds.items[i], kinds, &cause) < 0)
            field_fail_with(fields, "kinds", &cause);
    if (field_any(fields, "kinds") && !out->kinds.count)
        field_fail(fields, "kinds", "name some, or leave it out", "is empty");
    if (out->kinds.count && !out->command)
        field_fail(fields, "kinds", "add \"command\"; \"kinds\" does not choose what is drained",
                   "there is no command to tell");
}

static void read_draining(struct fields *fields, struct actions *out)
{
    bool drain = false;
    field_bool(fields, "drain", &drain);
    field_integer(fields, "max_drained", 1, HOSTLIST_LIMIT, &out->max_drained);
    field_duration_ns(fields, "retest_after", &out->retest_after_ns);
    if (drain && !out->max_drained)
        field_fail(fields, "drain", "add \"max_drained\": 2, or as many nodes as you can spare",
                   "needs a limit");
    if (!field_any(fields, "drain") && (out->max_drained || out->retest_after_ns))
        field_fail(fields, out->max_drained ? "max_drained" : "retest_after", "add \"drain\": true",
                   "does nothing by itself");
    if (!drain)
        out->max_drained = out->retest_after_ns = 0;
}

void actions_read(struct fields *plan, struct actions *out)
{
    const json_t *value = field_any(plan, "on_finding");
    out->time_limit_ns = NS_PER_MIN;
    if (!json_is_object(value)) {
        if (value && !json_is_string(value))
            field_fail(plan, "on_finding", "docs/acting.md has examples",
                       "must be a shell command in double quotes, or an object");
        field_text(plan, "on_finding", &out->command);
        return;
    }
    struct fields fields = fields_enter(plan, "on_finding");
    read_command(&fields, out);
    read_draining(&fields, out);
    if (!out->command && !field_any(&fields, "drain"))
        field_fail(&fields, NULL, "give it \"command\", \"drain\" or both", "asks for nothing");
    fields_leave(plan, &fields);
}

void drop_actions(struct actions *actions)
{
    drop_strlist(&actions->kinds);
}
