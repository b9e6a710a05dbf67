/* Taking nodes out of Slurm's service, and putting them back. Hosts and nodes both do that. */
#pragma once

#include "base/json.h"

/* How the reasons start that a check and `health` give. */
#define REASON_OF_CHECK "rackdyno: "
#define REASON_OF_HEALTH "rackdyno health: "

/* Each call that talks to Slurm gives up after `limit_ns`. */

/* Gives {NODE: {state, reason}} for the caller to release: of one node, or of all for NULL. The
 * reason is null if there is none. */
MUST_CHECK int service_states(const char *node, int64_t limit_ns, json_t **out, struct error *err);
/* The node's reason in `states`, or NULL. */
const char *service_reason(const json_t *states, const char *node);
/* How many of `states` are out of service for a reason that this program gave. */
size_t service_count_ours(const json_t *states);
/* NULL if the node may be drained, else why it is left alone. The caller frees it. */
char *service_obstacle(const json_t *states, const char *node);
/* `prefix` and as much of `text` as suits a reason, in characters that Slurm gives back unchanged.
 * The caller frees it. */
NEVER_NULL char *service_make_reason(const char *prefix, const char *text);

/* Running jobs go on. After a failure the node may or may not have been drained. */
MUST_CHECK int service_drain(const char *node, const char *reason, int64_t limit_ns,
                             struct error *err);
/* A node that is also down stays down. */
MUST_CHECK int service_undrain(const char *node, int64_t limit_ns, struct error *err);
/* Adds the id of each job that holds the node. ERR_UNAVAILABLE if Slurm is not installed. */
MUST_CHECK int service_jobs(const char *node, int64_t limit_ns, struct strlist *ids,
                            struct error *err);
