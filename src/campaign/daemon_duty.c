#include "campaign/daemon_duty.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/quantity.h"
#include "diagnosis/saved_verdict.h"

#define FIRST_PAUSE_NS NS_PER_S
#define LONGEST_WAIT_NS NS_PER_MIN /* between looks at another process's campaign */
#define LONGEST_RETRY_NS (15 * NS_PER_MIN)
#define LATE_NS NS_PER_MIN

static void pause_duty(struct duty *duty, const struct crew *crew, int64_t longest_ns)
{
    duty->pause_ns = duty->pause_ns ? 2 * duty->pause_ns : FIRST_PAUSE_NS;
    duty->pause_ns = duty->pause_ns > longest_ns ? longest_ns : duty->pause_ns;
    duty->paused_until_mono_ns = clock_mono_ns() + duty->pause_ns;
    duty->finished = crew->once;
}

static void retry_later(struct duty *duty, struct crew *crew, struct error *cause)
{
    pause_duty(duty, crew, LONGEST_RETRY_NS);
    if (!crew->once)
        error_wrap(cause, "trying again in %s", format_duration(duty->pause_ns).text);
    crew_log_error(crew, duty->plan.name, cause);
}

static void save_plan(const struct duty *duty, struct crew *crew)
{
    struct error err;
    if (daemon_plan_save(&duty->plan, &err) < 0)
        crew_log_error(crew, duty->plan.name, &err);
}

static void set_campaign(struct duty *duty, const char *id)
{
    free(duty->campaign);
    duty->campaign = xstrdup(id);
}

static json_t *due_to_json(const struct duty *duty)
{
    json_t *more = json_object();
    json_put_time(more, "due", duty->plan.due_utc_ns);
    return more;
}

void duty_log_next(const struct duty *duty, const struct crew *crew)
{
    const struct daemon_plan *plan = &duty->plan;
    if (!plan->accepted.schedule)
        return;
    bool missed = plan->due_utc_ns <= clock_utc_ns();
    crew_log(crew, missed ? "missed" : "next", plan->name, NULL, due_to_json(duty),
             missed ? "the start of %s has passed, and is made up once" : "the next start is at %s",
             time_format(plan->due_utc_ns).text);
}

static int start_check(struct duty *duty, struct crew *crew, struct error *err)
{
    struct daemon_plan *plan = &duty->plan;
    const char *words[] = {"check", plan->path, "--plan-copy", plan->copy_path, NULL};
    plan->tried_utc_ns = clock_utc_ns();
    if (file_commit(plan->copy_path, plan->accepted.text, strlen(plan->accepted.text), err) < 0 ||
        daemon_plan_save(plan, err) < 0 || errand_start(crew, words, false, &duty->errand, err) < 0)
        return -1;
    duty->stage = DUTY_CHECKING;
    int64_t late_ns = plan->tried_utc_ns - plan->due_utc_ns;
    AUTO(drop_memory) char *late = xformat(", %s late", format_duration(late_ns).text);
    crew_log(crew, "start", plan->name, NULL, due_to_json(duty), "starting a campaign%s",
             late_ns > LATE_NS ? late : "");
    return 0;
}

static int start_resume(struct duty *duty, struct crew *crew, const char *id, struct error *err)
{
    set_campaign(duty, id);
    if (errand_start(crew, (const char *[]){"resume", id, NULL}, false, &duty->errand, err) < 0)
        return -1;
    duty->stage = DUTY_RESUMING;
    crew_log(crew, "resume", duty->plan.name, id, NULL, "resuming %s, which nobody follows", id);
    return 0;
}

static void wait_for(struct duty *duty, struct crew *crew, const char *id)
{
    if (!str_equal(duty->campaign, id))
        crew_log(crew, "wait", duty->plan.name, id, NULL,
                 "another process follows %s; no campaign starts until that has ended", id);
    set_campaign(duty, id);
    duty->all_clear = false;
    pause_duty(duty, crew, LONGEST_WAIT_NS);
}

static void list_campaigns(const struct duty *duty, const json_t *campaigns, const char *state,
                           struct strlist *ids)
{
    for (size_t i = 0; i < json_array_size(campaigns); i++) {
        const json_t *item = json_array_get(campaigns, i);
        const char *id = json_get_text(item, "campaign"), *path = json_get_text(item, "plan");
        if (!id || !path || campaign_is_sweep(id) ||
            json_is_false(json_object_get(item, "resumable")) ||
            !str_equal(json_get_text(item, "state"), state))
            continue;
        if (daemon_plan_is_at(&duty->plan, path))
            strlist_add(ids, id);
    }
}

static int after_look(struct duty *duty, struct crew *crew, int status, struct error *err)
{
    AUTO(drop_json) json_t *answer = errand_take_answer(&duty->errand);
    AUTO(drop_strlist) struct strlist running = {0};
    AUTO(drop_strlist) struct strlist unattended = {0};
    AUTO(drop_memory) char *how = process_describe(status);
    const json_t *campaigns = json_object_get(answer, "campaigns");
    if (!campaigns)
        return error_set(err, ERR_SYSTEM, "'status' %s", how);
    list_campaigns(duty, campaigns, "running", &running);
    list_campaigns(duty, campaigns, "unattended", &unattended);
    if (running.count) {
        wait_for(duty, crew, running.items[0]);
        return 0;
    }
    for (size_t i = 0; i < unattended.count; i++)
        if (!strlist_has(&duty->passed, unattended.items[i]))
            return start_resume(duty, crew, unattended.items[i], err);
    drop_strlist(&duty->passed);
    strlist_add_all(&duty->passed, &unattended);
    /* The check of a daemon that was killed may have begun its campaign after we first looked. */
    AUTO(drop_memory) char *begun = NULL;
    if (daemon_plan_settle(&duty->plan, crew->workspace, &begun, err) < 0)
        return -1;
    if (begun)
        save_plan(duty, crew);
    duty->all_clear = true;
    if (duty->plan.due_utc_ns <= clock_utc_ns())
        return start_check(duty, crew, err);
    duty->pause_ns = 0;
    duty->finished = crew->once;
    return 0;
}

/* False if the campaign has no verdict, so that jobs of it may still be queued. */
static bool log_end(struct duty *duty, struct crew *crew, int status)
{
    static const char *const outcomes[] = {"is fine", "has findings", "lacks a faulty benchmark",
                                           "is incomplete"};
    AUTO(drop_json) json_t *verdict = saved_verdict_read(crew->workspace, duty->campaign);
    int code = process_exit_status(status);
    crew_note_status(crew, code);
    if (!verdict && code > CHILD_FINDING)
        return false;
    json_t *more = json_object();
    json_put_integer(more, "status", code);
    crew_log(crew, "end", duty->plan.name, duty->campaign, more, "%s has ended, and %s",
             duty->campaign, outcomes[code > CHILD_UNFINISHED ? CHILD_UNFINISHED : code]);
    duty->pause_ns = 0;
    return true;
}

static int after_resume(struct duty *duty, struct crew *crew, int status, struct error *err)
{
    AUTO(drop_memory) char *how = process_describe(status);
    bool ended = log_end(duty, crew, status);
    duty->all_clear = false;
    if (!ended && process_exit_status(status) != CHILD_BAD_INPUT) {
        error_set(err, ERR_SYSTEM, "'resume %s' %s", duty->campaign, how);
        return error_hint(err, "the plan waits for it, unless you run 'rackdyno cancel %s'",
                          duty->campaign);
    }
    if (!ended)
        crew_log(crew, "error", duty->plan.name, duty->campaign, NULL,
                 "%s cannot be resumed, so the schedule goes on without it", duty->campaign);
    /* A child that was killed after its verdict may have had more to do. */
    if (process_exit_status(status) > CHILD_UNFINISHED)
        return error_set(err, ERR_SYSTEM, "'resume %s' %s", duty->campaign, how);
    strlist_add(&duty->passed, duty->campaign);
    return 0;
}

static int after_check(struct duty *duty, struct crew *crew, int status, struct error *err)
{
    AUTO(drop_memory) char *how = process_describe(status);
    AUTO(drop_memory) char *id = NULL;
    if (daemon_plan_settle(&duty->plan, crew->workspace, &id, err) < 0)
        return -1;
    if (!id) {
        /* Or a check by hand before the next try, perhaps of one node, would pass for this start.
         */
        duty->plan.tried_utc_ns = 0;
        save_plan(duty, crew);
        return error_set(err, ERR_SYSTEM, "'check' %s before a campaign began", how);
    }
    set_campaign(duty, id);
    save_plan(duty, crew);
    duty->all_clear = process_exit_status(status) < CHILD_UNFINISHED;
    duty->finished = crew->once;
    bool ended = log_end(duty, crew, status);
    duty_log_next(duty, crew);
    return ended ? 0 : error_set(err, ERR_SYSTEM, "'check' %s, and left %s unfinished", how, id);
}

int64_t duty_rest_ns(const struct duty *duty)
{
    if (duty->finished || duty->stage != DUTY_IDLE)
        return INT64_MAX;
    int64_t paused_ns = duty->paused_until_mono_ns - clock_mono_ns();
    int64_t until_due_ns = duty->all_clear ? duty->plan.due_utc_ns - clock_utc_ns() : 0;
    return paused_ns > until_due_ns ? paused_ns : until_due_ns;
}

bool duty_tend(struct duty *duty, struct crew *crew)
{
    struct error err;
    int status = 0;
    bool campaign_ended = false;
    if (errand_ended(&duty->errand, &status)) {
        int stage = (int)duty->stage;
        duty->stage = DUTY_IDLE;
        if ((stage == DUTY_LOOKING    ? after_look
             : stage == DUTY_RESUMING ? after_resume
                                      : after_check)(duty, crew, status, &err) < 0)
            retry_later(duty, crew, &err);
        else
            campaign_ended = stage != DUTY_LOOKING;
    }
    if (duty_rest_ns(duty) > 0)
        return campaign_ended;
    if (errand_start(crew, (const char *[]){"status", NULL}, true, &duty->errand, &err) < 0)
        retry_later(duty, crew, &err);
    else
        duty->stage = DUTY_LOOKING;
    return campaign_ended;
}

static int read_again(const struct duty *duty, const struct crew *crew, struct accepted_plan *fresh,
                      struct error *err)
{
    AUTO(drop_memory) char *copy = daemon_file(crew->workspace, "candidate.json");
    if (accepted_plan_read(duty->plan.path, true, fresh, err) < 0)
        return -1;
    if (fresh->faults.count)
        return error_set(err, ERR_INPUT, "%s", fresh->faults.items[0]);
    if (file_commit(copy, fresh->text, strlen(fresh->text), err) < 0)
        return -1;
    int vetted = crew_vet(crew, duty->plan.path, copy, err);
    file_remove(copy);
    return vetted < 0 ? error_wrap(err, "holding it against the cluster") : 0;
}

void duty_reload(struct duty *duty, struct crew *crew)
{
    AUTO(drop_accepted_plan) struct accepted_plan fresh = {0};
    struct error err;
    if (read_again(duty, crew, &fresh, &err) < 0) {
        AUTO(drop_memory) char *sentence = error_sentence(&err);
        crew_log(crew, "refused", duty->plan.name, NULL, NULL, "keeping the old plan: %s",
                 sentence);
        return;
    }
    if (daemon_plan_replace(&duty->plan, &fresh, &err) < 0)
        crew_log_error(crew, duty->plan.name, &err);
    save_plan(duty, crew);
    duty->pause_ns = duty->paused_until_mono_ns = 0;
    crew_log(crew, "reloaded", duty->plan.name, NULL, NULL, "the new plan is accepted");
    if (duty->stage != DUTY_CHECKING)
        duty_log_next(duty, crew);
}

void drop_duty(struct duty *duty)
{
    drop_errand(&duty->errand);
    drop_daemon_plan(&duty->plan);
    drop_strlist(&duty->passed);
    free(duty->campaign);
}
