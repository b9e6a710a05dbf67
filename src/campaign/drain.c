#include "campaign/drain.h"

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/interrupt.h"
#include "job/service.h"
#include "scheduler/scheduler.h"

#define DRAIN_ASKED "asked" /* Slurm may not have heard of it */
#define SLURM_LIMIT_NS NS_PER_MIN
#define ANSWER_LIMIT_NS (30 * NS_PER_S)
#define PATIENCE_NS (5 * NS_PER_MIN)

static json_t *entry_of(const struct drains *drains, const char *node)
{
    return json_object_get(drains->nodes, node);
}

bool drains_is(const struct drains *drains, const char *node, const char *state)
{
    return str_equal(json_get_text(entry_of(drains, node), "state"), state);
}

/* An entry's time is when we last changed the node, so only later checks can speak of it. */
static void stamp(const struct drains *drains, const char *node)
{
    json_put_time(entry_of(drains, node), "time", clock_utc_ns());
}

static int set_state(struct drains *drains, const char *node, const char *state, const char *action,
                     const char *detail, struct error *err)
{
    json_put_text(entry_of(drains, node), "state", state);
    if (act_record_save(&drains->record, err) < 0)
        return -1;
    return action ? act_record_log(&drains->record, action, node, drains->campaign, detail, err)
                  : 0;
}

/* Another workspace may give the very same reason later, and the node is not ours then. */
static void disown(const struct drains *drains, const char *node)
{
    json_put_text(entry_of(drains, node), "reason", NULL);
}

static int reconcile(struct drains *drains, const char *node, struct error *err)
{
    const char *ours = json_get_text(entry_of(drains, node), "reason");
    const char *now = service_reason(drains->states, node);
    if (now && str_equal(now, ours))
        return drains_is(drains, node, DRAIN_HELD)
                   ? 0
                   : set_state(drains, node, DRAIN_HELD, "drained", ours, err);
    if (drains_is(drains, node, DRAIN_ASKED)) {
        json_object_del(drains->nodes, node);
        return act_record_save(&drains->record, err);
    }
    if (drains_is(drains, node, DRAIN_RELEASED) ||
        (drains_is(drains, node, DRAIN_ON_TRIAL) && !now))
        return 0;
    AUTO(drop_memory) char *why =
        now ? xformat("its reason is now: %s", now) : xstrdup("it is no longer drained");
    /* One that is merely in no partition for a while is still ours when it comes back. */
    if (json_object_get(drains->states, node))
        disown(drains, node);
    return set_state(drains, node, DRAIN_RELEASED, "released", why, err);
}

int drains_refresh(struct drains *drains, struct error *err)
{
    json_decref(TAKE(drains->states));
    if (service_states(NULL, SLURM_LIMIT_NS, &drains->states, err) < 0)
        return -1;
    const char *node;
    json_t *entry;
    void *next;
    json_object_foreach_safe (drains->nodes, next, node, entry)
        if (reconcile(drains, node, err) < 0)
            return -1;
    return 0;
}

int drains_open(const struct workspace *workspace, const char *campaign, struct drains *out,
                struct error *err)
{
    /* Slurm's own name, since a plan may call the cluster what it likes. */
    AUTO(drop_memory) char *cluster = NULL;
    if (slurm_scheduler.cluster_name(&cluster, err) < 0 ||
        act_record_open(workspace, DRAINED_RECORD, PATIENCE_NS, &out->record, err) < 0)
        return -1;
    out->campaign = campaign;
    out->nodes = act_record_part(act_record_part(out->record.document, "clusters"), cluster);
    return drains_refresh(out, err);
}

void drop_drains(struct drains *drains)
{
    drop_act_record(&drains->record);
    json_decref(TAKE(drains->states));
}

size_t drains_count(const struct drains *drains, const char *candidate)
{
    size_t count = service_count_ours(drains->states);
    if (drains_is(drains, candidate, DRAIN_ON_TRIAL))
        return count;
    const char *node;
    json_t *entry;
    json_object_foreach (drains->nodes, node, entry)
        count += drains_is(drains, node, DRAIN_ON_TRIAL);
    return count;
}

/* A command that failed may still have done its work. If Slurm cannot say, the next use asks. */
static void look_again(struct drains *drains, const char *node)
{
    AUTO(drop_json) json_t *now = NULL;
    struct error later;
    if (service_states(node, SLURM_LIMIT_NS, &now, &later) < 0)
        return;
    json_object_update(drains->states, now);
    int recorded = reconcile(drains, node, &later);
    (void)recorded;
}

static int drain(struct drains *drains, const char *node, struct error *err)
{
    const char *reason = json_get_text(entry_of(drains, node), "reason");
    if (service_drain(node, reason, SLURM_LIMIT_NS, err) < 0) {
        look_again(drains, node);
        return -1;
    }
    json_put_text(json_object_get(drains->states, node), "state", "drained");
    json_put_text(json_object_get(drains->states, node), "reason", reason);
    stamp(drains, node);
    return set_state(drains, node, DRAIN_HELD, "drained", reason, err);
}

int drains_take(struct drains *drains, const char *node, json_t *findings, struct error *err)
{
    const json_t *first = json_array_get(findings, 0);
    AUTO(drop_memory) char *text =
        xformat("%s %s in %s: %s", json_get_text(first, "id"), json_get_text(first, "target"),
                json_get_text(first, "benchmark"), json_get_text(first, "summary"));
    AUTO(drop_memory) char *reason = service_make_reason(REASON_OF_CHECK, text);
    json_t *entry = act_record_part(drains->nodes, node);
    json_put_text(entry, "reason", reason);
    json_put_text(entry, "campaign", drains->campaign);
    json_object_set(entry, "findings", findings);
    stamp(drains, node);
    return set_state(drains, node, DRAIN_ASKED, NULL, NULL, err) < 0 ? -1
                                                                     : drain(drains, node, err);
}

static int undrain(struct drains *drains, const char *node, struct error *err)
{
    if (service_undrain(node, SLURM_LIMIT_NS, err) < 0)
        return -1;
    json_put_text(json_object_get(drains->states, node), "reason", NULL);
    return 0;
}

int drains_begin_trial(struct drains *drains, const char *node, struct error *err)
{
    stamp(drains, node);
    if (set_state(drains, node, DRAIN_ON_TRIAL, NULL, NULL, err) < 0 ||
        undrain(drains, node, err) < 0)
        return -1;
    return act_record_log(&drains->record, "on_trial", node, drains->campaign,
                          "resumed, to be tested again", err);
}

int drains_await(const struct strlist *nodes, struct error *err)
{
    AUTO(drop_memory) char *names = hostlist_compress(nodes);
    int64_t deadline_ns = clock_mono_ns() + ANSWER_LIMIT_NS;
    for (int64_t pause_ns = 200 * NS_PER_MS; nodes->count; pause_ns += pause_ns / 2) {
        AUTO(drop_json) json_t *states = NULL;
        bool silent = false;
        if (service_states(names, SLURM_LIMIT_NS, &states, err) < 0)
            return -1;
        for (size_t i = 0; i < nodes->count; i++) {
            const char *state = json_get_text(json_object_get(states, nodes->items[i]), "state");
            silent = silent || (state && str_ends(state, "*"));
        }
        if (!silent || clock_mono_ns() + pause_ns > deadline_ns || interrupt_signal())
            break;
        clock_sleep_ns(pause_ns);
    }
    return 0;
}

int drains_fail_trial(struct drains *drains, const char *node, struct error *err)
{
    return drain(drains, node, err);
}

int drains_release(struct drains *drains, const char *node, const char *why, struct error *err)
{
    if (drains_is(drains, node, DRAIN_HELD) && undrain(drains, node, err) < 0)
        return -1;
    stamp(drains, node);
    disown(drains, node);
    return set_state(drains, node, DRAIN_RELEASED, "resumed", why, err);
}

int drain_list(const struct workspace *workspace, json_t *nodes, struct error *err)
{
    AUTO(drop_json) json_t *document = NULL;
    if (act_record_peek(workspace, DRAINED_RECORD, &document, err) < 0)
        return -1;
    const char *cluster;
    const char *node;
    json_t *entries;
    json_t *entry;
    json_object_foreach (json_object_get(document, "clusters"), cluster, entries) {
        json_object_foreach (entries, node, entry) {
            if (str_equal(json_get_text(entry, "state"), DRAIN_RELEASED))
                continue;
            json_t *item = json_append_object(nodes);
            json_put_text(item, "cluster", cluster);
            json_put_text(item, "node", node);
            json_object_update(item, entry);
        }
    }
    return 0;
}
