/* A plan in the daemon's care: as it was last accepted, and when it is due. */
#pragma once

#include "base/json.h"
#include "plan/cron.h"
#include "store/workspace.h"

#define NEVER_DUE INT64_MAX

/* Starts as {0}. */
struct accepted_plan {
    char *text;                /* for the copy that a campaign runs */
    char *schedule, *timezone; /* `schedule` is NULL if it has none */
    struct cron cron;
    struct zone *zone;
    struct strlist faults; /* a sentence for each benchmark that would be skipped */
};

/* Fails if no benchmark is usable, or the schedule is bad, or is missing though `needs_schedule`.
 */
MUST_CHECK int accepted_plan_read(const char *path, bool needs_schedule, struct accepted_plan *out,
                                  struct error *err);
/* NEVER_DUE if it has no schedule. */
MUST_CHECK int accepted_plan_next(const struct accepted_plan *plan, int64_t after_utc_ns,
                                  int64_t *next_utc_ns, struct error *err);
void drop_accepted_plan(struct accepted_plan *plan);

/* Starts as {0}. */
struct daemon_plan {
    const char *name; /* as the user gave it */
    char *path;       /* absolute */
    char *identity;   /* the same however the path is spelt */
    char *copy_path, *state_path;
    struct accepted_plan accepted;
    int64_t due_utc_ns; /* in the past while a start is owed */
    /* When the owed start was last tried, or 0. It is saved before a check starts, and a campaign
     * that is no older proves the start made: so whatever is killed, it is made just once. */
    int64_t tried_utc_ns;
};

/* The caller frees it. A plan that is itself a link stays the same plan when the link is moved. */
NEVER_NULL char *daemon_plan_identity(const char *path);
/* Whether a campaign that names `path` as its plan is of this one. */
bool daemon_plan_is_at(const struct daemon_plan *plan, const char *path);
/* Reads the plan. Writes nothing. */
MUST_CHECK int daemon_plan_open(const struct workspace *workspace, const char *name,
                                bool needs_schedule, struct daemon_plan *out, struct error *err);
/* Works out when it is due, from what the workspace remembers. Writes nothing. */
MUST_CHECK int daemon_plan_recall(struct daemon_plan *plan, const struct workspace *workspace,
                                  struct error *err);
/* Takes over `fresh`. A start that is owed stays so. */
MUST_CHECK int daemon_plan_replace(struct daemon_plan *plan, struct accepted_plan *fresh,
                                   struct error *err);
/* Brings forward a start that was worked out while the clock was more than a day ahead. */
MUST_CHECK int daemon_plan_follow_clock(struct daemon_plan *plan, struct error *err);
MUST_CHECK int daemon_plan_save(const struct daemon_plan *plan, struct error *err);
/* If the start that was tried has made a campaign, moves on to the next start and gives the
 * campaign's id, for the caller to free. Otherwise `*campaign` is NULL. */
MUST_CHECK int daemon_plan_settle(struct daemon_plan *plan, const struct workspace *workspace,
                                  char **campaign, struct error *err);
void drop_daemon_plan(struct daemon_plan *plan);

/* The path of a file of the daemon's in the workspace, for the caller to free. */
NEVER_NULL char *daemon_file(const struct workspace *workspace, const char *name);
