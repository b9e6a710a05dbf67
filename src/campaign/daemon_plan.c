#include "campaign/daemon_plan.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "campaign/campaign.h"

static int read_schedule(const struct plan *plan, bool needed, struct accepted_plan *out,
                         struct error *err)
{
    out->schedule = xstrdup(plan->schedule);
    out->timezone = xstrdup(plan->timezone ? plan->timezone : "UTC");
    if (!plan->schedule && needed) {
        error_set(err, ERR_INPUT, "it has no \"schedule\"");
        return error_hint(err, "add one, such as \"schedule\": \"30 2 * * sun\", or use --once");
    }
    if (plan->schedule && cron_parse(plan->schedule, &out->cron, err) < 0)
        return error_wrap(err, "schedule");
    if (zone_open(out->timezone, &out->zone, err) < 0) {
        if (strstr(err->hint, "--timezone"))
            error_hint(err, "write a name such as Europe/Berlin, or +02:00");
        return error_wrap(err, "timezone");
    }
    int64_t next_ns;
    return accepted_plan_next(out, clock_utc_ns(), &next_ns, err) < 0 ? error_wrap(err, "schedule")
                                                                      : 0;
}

int accepted_plan_read(const char *path, bool needs_schedule, struct accepted_plan *out,
                       struct error *err)
{
    AUTO(drop_plan) struct plan plan = {0};
    if (plan_load(path, &plan, err) < 0)
        return -1;
    if (plan.entry_count == 0) {
        *err = plan.faults[0].error;
        return -1;
    }
    for (size_t i = 0; i < plan.fault_count; i++)
        strlist_adopt(&out->faults, error_sentence(&plan.faults[i].error));
    /* Compact, so that it stays within the limit on a plan's size; and in the user's order. */
    out->text = json_dumps(plan.json, JSON_COMPACT);
    if (!out->text)
        return error_set(err, ERR_SYSTEM, "cannot copy '%s'", path);
    return read_schedule(&plan, needs_schedule, out, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

int accepted_plan_next(const struct accepted_plan *plan, int64_t after_utc_ns, int64_t *next_utc_ns,
                       struct error *err)
{
    *next_utc_ns = NEVER_DUE;
    return plan->schedule ? cron_next(&plan->cron, plan->zone, after_utc_ns, next_utc_ns, err) : 0;
}

void drop_accepted_plan(struct accepted_plan *plan)
{
    free(plan->text);
    free(plan->schedule);
    free(plan->timezone);
    drop_zone(&plan->zone);
    drop_strlist(&plan->faults);
    *plan = (struct accepted_plan){0};
}

char *daemon_file(const struct workspace *workspace, const char *name)
{
    return xformat("%s/daemon/%s", workspace->root, name);
}

char *daemon_plan_identity(const char *path)
{
    AUTO(drop_memory) char *absolute = path_absolute(path);
    AUTO(drop_memory) char *folder = path_parent(absolute);
    AUTO(drop_memory) char *name = path_last(absolute);
    AUTO(drop_memory) char *real_folder = realpath(folder, NULL);
    return path_join(real_folder ? real_folder : folder, name);
}

bool daemon_plan_is_at(const struct daemon_plan *plan, const char *path)
{
    AUTO(drop_memory) char *theirs = daemon_plan_identity(path);
    /* A link on the way to the plan may have been moved since we opened it. */
    AUTO(drop_memory) char *ours = daemon_plan_identity(plan->path);
    return str_equal(theirs, ours) || str_equal(theirs, plan->identity);
}

static int reckon_due(struct daemon_plan *plan, int64_t after_utc_ns, struct error *err)
{
    int64_t next_ns;
    if (accepted_plan_next(&plan->accepted, after_utc_ns, &next_ns, err) < 0)
        return -1;
    plan->due_utc_ns = next_ns;
    plan->tried_utc_ns = 0;
    return 0;
}

int daemon_plan_follow_clock(struct daemon_plan *plan, struct error *err)
{
    int64_t now_ns = clock_utc_ns(), latest_ns;
    if (accepted_plan_next(&plan->accepted, now_ns + 24 * NS_PER_H, &latest_ns, err) < 0)
        return -1;
    return plan->due_utc_ns > latest_ns ? reckon_due(plan, now_ns, err) : 0;
}

int daemon_plan_recall(struct daemon_plan *plan, const struct workspace *workspace,
                       struct error *err)
{
    AUTO(drop_json) json_t *state = NULL;
    AUTO(drop_memory) char *campaign = NULL;
    if (!plan->accepted.schedule) {
        plan->due_utc_ns = clock_utc_ns();
        return 0;
    }
    if (file_exists(plan->state_path) && json_load_document(plan->state_path, MIB, &state, err) < 0)
        return err->kind == ERR_NEWER
                   ? -1
                   : error_hint(err, "delete it; only a missed start is then forgotten");
    int64_t now_ns = clock_utc_ns();
    bool same = str_equal(json_get_text(state, "schedule"), plan->accepted.schedule) &&
                str_equal(json_get_text(state, "timezone"), plan->accepted.timezone);
    plan->due_utc_ns = json_get_time_ns(state, "due");
    plan->tried_utc_ns = json_get_time_ns(state, "tried");
    if (!plan->due_utc_ns || (!same && plan->due_utc_ns > now_ns))
        return reckon_due(plan, now_ns, err);
    return daemon_plan_settle(plan, workspace, &campaign, err) < 0
               ? -1
               : daemon_plan_follow_clock(plan, err);
}

int daemon_plan_open(const struct workspace *workspace, const char *name, bool needs_schedule,
                     struct daemon_plan *out, struct error *err)
{
    out->name = name;
    out->path = path_absolute(name);
    out->identity = daemon_plan_identity(name);
    struct hex_text key = hash_hex(hash_string(HASH_START, out->identity), 16);
    AUTO(drop_memory) char *stem = daemon_file(workspace, key.text);
    out->copy_path = xformat("%s.plan.json", stem);
    out->state_path = xformat("%s.state.json", stem);
    return accepted_plan_read(name, needs_schedule, &out->accepted, err);
}

int daemon_plan_replace(struct daemon_plan *plan, struct accepted_plan *fresh, struct error *err)
{
    int64_t now_ns = clock_utc_ns();
    bool same = str_equal(fresh->schedule, plan->accepted.schedule) &&
                str_equal(fresh->timezone, plan->accepted.timezone);
    drop_accepted_plan(&plan->accepted);
    plan->accepted = *fresh;
    *fresh = (struct accepted_plan){0};
    return same || plan->due_utc_ns <= now_ns ? 0 : reckon_due(plan, now_ns, err);
}

int daemon_plan_save(const struct daemon_plan *plan, struct error *err)
{
    AUTO(drop_json) json_t *state = json_document();
    json_put_text(state, "plan", plan->identity);
    json_put_text(state, "schedule", plan->accepted.schedule);
    json_put_text(state, "timezone", plan->accepted.timezone);
    json_put_time(state, "due", plan->accepted.schedule ? plan->due_utc_ns : 0);
    json_put_time(state, "tried", plan->tried_utc_ns);
    return json_save(plan->state_path, state, err);
}

static bool is_fruit_of_try(const struct daemon_plan *plan, const struct workspace *workspace,
                            const char *id)
{
    AUTO(drop_json) json_t *description = NULL;
    struct error unbegun;
    if (campaign_is_sweep(id) ||
        campaign_read_description(workspace, id, &description, &unbegun) < 0 ||
        !json_get_text(description, "plan"))
        return false;
    int64_t started_ns = json_get_time_ns(description, "started");
    /* Saved times are cut to the millisecond. */
    return daemon_plan_is_at(plan, json_get_text(description, "plan")) &&
           started_ns / NS_PER_MS >= plan->tried_utc_ns / NS_PER_MS &&
           started_ns < clock_utc_ns() + NS_PER_H;
}

int daemon_plan_settle(struct daemon_plan *plan, const struct workspace *workspace, char **campaign,
                       struct error *err)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    *campaign = NULL;
    if (!plan->tried_utc_ns || !folder_exists(workspace->campaigns_folder))
        return 0;
    /* An id begins with its time. Holding the older ones would make the daemon grow. */
    if (folder_list_from(workspace->campaigns_folder, time_stamp(plan->tried_utc_ns).text, &ids,
                         err) < 0)
        return -1;
    for (size_t i = 0; i < ids.count; i++) {
        if (is_fruit_of_try(plan, workspace, ids.items[i])) {
            *campaign = xstrdup(ids.items[i]);
            return reckon_due(plan, plan->tried_utc_ns, err);
        }
    }
    return 0;
}

void drop_daemon_plan(struct daemon_plan *plan)
{
    free(plan->path);
    free(plan->identity);
    free(plan->copy_path);
    free(plan->state_path);
    drop_accepted_plan(&plan->accepted);
}
