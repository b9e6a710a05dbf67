/* The nodes that a workspace's checks have drained. Each change is written down before Slurm is
 * asked for it, and the record is held against Slurm whenever it is opened, so a kill at any moment
 * neither loses a node nor claims someone else's. */
#pragma once

#include "campaign/act_record.h"

#define DRAIN_HELD "drained"
#define DRAIN_ON_TRIAL "on_trial" /* in service, so that a check can test it again */
#define DRAIN_RELEASED "released"

/* Starts as DRAINS_CLOSED. */
struct drains {
    struct act_record record;
    json_t *nodes;        /* lent: {NODE: {state, time, reason, campaign, findings[]}} */
    json_t *states;       /* as service_states() gives them, kept up to date with our changes */
    const char *campaign; /* that acts, or NULL */
};

#define DRAINS_CLOSED ((struct drains){.record = {.lock_fd = -1}})

/* Releases the nodes that someone else has resumed, or given another reason. */
MUST_CHECK int drains_open(const struct workspace *workspace, const char *campaign,
                           struct drains *out, struct error *err);
/* Asks Slurm again, and releases likewise. */
MUST_CHECK int drains_refresh(struct drains *drains, struct error *err);
void drop_drains(struct drains *drains);

bool drains_is(const struct drains *drains, const char *node, const char *state);
/* How many nodes count against a limit when `candidate` is to be drained: all that bear a reason of
 * ours and, unless it is one of them, those on trial, whose places are kept. */
size_t drains_count(const struct drains *drains, const char *candidate);

/* Drains a node for the `findings`, an array that is not empty. */
MUST_CHECK int drains_take(struct drains *drains, const char *node, json_t *findings,
                           struct error *err);
/* Resumes a held node for a trial. */
MUST_CHECK int drains_begin_trial(struct drains *drains, const char *node, struct error *err);
/* Slurm shows a resumed node as not responding until it has pinged it, and a check would leave it
 * untested. This waits for that, for up to half a minute. */
MUST_CHECK int drains_await(const struct strlist *nodes, struct error *err);
/* Drains a node on trial again. */
MUST_CHECK int drains_fail_trial(struct drains *drains, const char *node, struct error *err);
/* Lets go of a node that is on trial or held, resuming it in the latter case. */
MUST_CHECK int drains_release(struct drains *drains, const char *node, const char *why,
                              struct error *err);

/* Adds {cluster, node, state, time, reason, campaign, findings[]} to the array for each node that
 * is not released, by the record alone. */
MUST_CHECK int drain_list(const struct workspace *workspace, json_t *nodes, struct error *err);
