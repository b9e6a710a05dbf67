#include "campaign/notify.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/capture.h"
#include "base/env.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "campaign/act_record.h"
#include "campaign/drain.h"

enum { TRIES = 2 };
#define PAUSE_NS NS_PER_S

/* The record's "findings" map a key to {finding, notified}. The time is null while it waits. */

static int open_record(const struct workspace *workspace, const struct plan *plan,
                       struct act_record *out, struct error *err)
{
    int64_t patience_ns = TRIES * plan->on_finding.time_limit_ns + NS_PER_MIN;
    return act_record_open(workspace, NOTIFIED_RECORD, patience_ns, out, err);
}

static bool waits(const json_t *entry)
{
    return !json_get_text(entry, "notified");
}

/* A fault is not new because another of the benchmark's metrics now shows it best. */
static struct finding_id key_of(const struct finding *finding)
{
    struct finding plain = *finding;
    plain.metric = plain.kind == FINDING_EXPECTATION ? plain.metric : NULL;
    return finding_id(&plain);
}

static bool is_wanted(const struct actions *actions, const struct finding *finding)
{
    return actions->kinds.count ? strlist_has(&actions->kinds, finding_kind_names[finding->kind])
                                : finding->severity != SEVERITY_INFO;
}

/* `seen` gains each finding's key. With no `actions`, none is queued. */
static void take_in(const struct findings *findings, const struct actions *actions, json_t *seen,
                    json_t *entries)
{
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        struct finding_id key = key_of(finding);
        if (json_object_get(seen, key.text) ||
            (actions && finding->kind == FINDING_UNTESTED && !is_wanted(actions, finding)))
            continue;
        json_put_bool(seen, key.text, true);
        if (!actions || !is_wanted(actions, finding) || !waits(json_object_get(entries, key.text)))
            continue;
        json_t *entry = act_record_part(entries, key.text);
        json_object_set_new(entry, "finding", finding_to_json(finding));
        json_put_time(entry, "notified", 0);
    }
}

static bool is_of_plan(const struct plan *plan, const json_t *entry)
{
    return plan_find(plan, json_get_text(json_object_get(entry, "finding"), "benchmark"));
}

int notify_queue(const struct campaign *campaign, const struct verdict *verdict,
                 const struct study *study, struct error *err)
{
    const struct plan *plan = campaign->plan;
    AUTO(drop_act_record) struct act_record record = ACT_RECORD_CLOSED;
    AUTO(drop_json) json_t *seen = json_object();
    if (open_record(campaign->workspace, plan, &record, err) < 0)
        return -1;
    json_t *entries = act_record_part(record.document, "findings");
    take_in(&verdict->acknowledged.findings, NULL, seen, entries);
    if (study)
        take_in(&study->acknowledged.findings, NULL, seen, entries);
    take_in(&verdict->findings, &plan->on_finding, seen, entries);
    if (study)
        take_in(&study->findings, &plan->on_finding, seen, entries);

    const char *key;
    json_t *entry;
    void *next;
    json_object_foreach_safe (entries, next, key, entry) {
        const char *cluster = json_get_text(json_object_get(entry, "finding"), "cluster");
        if (study && !waits(entry) && !json_object_get(seen, key) && is_of_plan(plan, entry) &&
            str_equal(cluster, campaign->cluster))
            json_object_del(entries, key);
    }
    return act_record_save(&record, err);
}

static bool is_silenced(const struct workspace *workspace, const json_t *entry)
{
    AUTO(drop_findings) struct findings findings = {0};
    AUTO(drop_acknowledged) struct acknowledged acknowledged = {0};
    findings_add_from_json(&findings, json_object_get(entry, "finding"));
    acks_apply(workspace, &findings, &acknowledged);
    return findings.count == 0;
}

/* The input is a file in memory, so a command that never reads it cannot block us. */
static int run_once(const struct workspace *workspace, const struct plan *plan, const char *input,
                    bool *timed_out, struct error *err)
{
    AUTO(drop_fd) int fd = memfd_create("findings", MFD_CLOEXEC);
    AUTO(drop_captured) struct captured said = {0};
    AUTO(drop_strlist) struct strlist env = {0};
    if (fd < 0 || dprintf(fd, "%s", input) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return error_from_errno(err, errno, "cannot hand over the findings");
    env_copy_ours(&env);
    env_set(&env, "RACKDYNO_DIR", workspace->root);
    env_set(&env, "RACKDYNO_DB_DIR", workspace->db_folder);
    env_set(&env, "RACKDYNO_PLAN_DIR", plan->folder);
    char *argv[] = {"bash", "-o", "pipefail", "-c", (char *)plan->on_finding.command, NULL};
    struct spawn spawn = {
        .argv = argv, .env = &env, .folder = plan->folder, .stdin_fd = fd, .die_with_us = true};
    if (process_capture(spawn, plan->on_finding.time_limit_ns, &said, err) < 0)
        return -1;
    *timed_out = said.timed_out;
    return captured_check(&said, "the command", err);
}

/* One that timed out may have sent its message, so it is not repeated at once. */
static int run_command(const struct workspace *workspace, const struct plan *plan,
                       const json_t *message, struct error *err)
{
    AUTO(drop_memory) char *line = json_canonical(message);
    AUTO(drop_memory) char *input = xformat("%s\n", line);
    bool timed_out = false;
    for (int tried = 1; run_once(workspace, plan, input, &timed_out, err) < 0; tried++) {
        if (tried == TRIES || timed_out || interrupt_signal())
            return -1;
        clock_sleep_ns(PAUSE_NS);
    }
    return 0;
}

static int note_sent(const struct act_record *record, const json_t *sent, const char *campaign,
                     struct error *err)
{
    for (size_t i = 0; i < json_array_size(sent); i++)
        json_put_time(json_array_get(sent, i), "notified", clock_utc_ns());
    if (act_record_save(record, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(sent); i++) {
        const json_t *finding = json_object_get(json_array_get(sent, i), "finding");
        const char *target = json_get_text(finding, "target");
        AUTO(drop_memory) char *detail =
            xformat("%s in %s: %s", target ? target : "the whole group",
                    json_get_text(finding, "benchmark"), json_get_text(finding, "summary"));
        if (act_record_log(record, "notified", json_get_text(finding, "id"), campaign, detail,
                           err) < 0)
            return -1;
    }
    return 0;
}

int notify_send(const struct workspace *workspace, const struct plan *plan, const char *campaign,
                struct strlist *notes, struct error *err)
{
    AUTO(drop_act_record) struct act_record record = ACT_RECORD_CLOSED;
    AUTO(drop_json) json_t *sent = json_array();
    AUTO(drop_json) json_t *message = json_document();
    if (open_record(workspace, plan, &record, err) < 0)
        return -1;
    json_put_text(message, "campaign", campaign);
    json_t *findings = json_put_array(message, "findings");
    json_t *entries = act_record_part(record.document, "findings");
    const char *key;
    json_t *entry;
    void *next;
    json_object_foreach_safe (entries, next, key, entry) {
        if (!waits(entry) || !is_of_plan(plan, entry))
            continue;
        if (is_silenced(workspace, entry)) {
            json_object_del(entries, key);
            continue;
        }
        json_array_append(sent, entry);
        json_array_append(findings, json_object_get(entry, "finding"));
    }
    size_t count = json_array_size(sent);
    if (count == 0)
        return act_record_save(&record, err);
    struct error minor;
    if (drain_list(workspace, json_put_array(message, "drained"), &minor) < 0)
        json_put_text(message, "drained", NULL);
    if (run_command(workspace, plan, message, err) < 0) {
        if (act_record_log(&record, "notify_failed", NULL, campaign, err->message, &minor) < 0)
            strlist_adopt(notes, error_sentence(&minor));
        err->kind = ERR_SYSTEM;
        error_wrap(err, "%zu finding%s not sent", count, plural(count));
        return error_hint(err, "the next check tries again, and so does 'rackdyno actions "
                               "--notify PLAN'");
    }
    strlist_adopt(notes, xformat("on_finding was told of %zu new finding%s", count, plural(count)));
    return note_sent(&record, sent, campaign, err);
}

int notify_list_waiting(const struct workspace *workspace, json_t *findings, struct error *err)
{
    AUTO(drop_json) json_t *document = NULL;
    if (act_record_peek(workspace, NOTIFIED_RECORD, &document, err) < 0)
        return -1;
    const char *key;
    json_t *entry;
    json_object_foreach (json_object_get(document, "findings"), key, entry)
        if (waits(entry) && !is_silenced(workspace, entry))
            json_array_append(findings, json_object_get(entry, "finding"));
    return 0;
}
