/* Keeps one plan to its schedule. Before each start it asks `status` for the plan's unfinished
 * campaigns: it waits for one that another process follows, and resumes one that nobody does. */
#pragma once

#include "campaign/daemon_crew.h"
#include "campaign/daemon_plan.h"

/* Starts as {0}, with `plan` opened. */
struct duty {
    struct daemon_plan plan;
    enum { DUTY_IDLE, DUTY_LOOKING, DUTY_RESUMING, DUTY_CHECKING } stage;
    struct errand errand;
    char *campaign;        /* that is being resumed or waited for */
    struct strlist passed; /* unfinished campaigns that resuming cannot help */
    bool all_clear;        /* no campaign is known to be left unattended */
    bool finished;         /* for `once` */
    int64_t pause_ns, paused_until_mono_ns;
};

/* Does what can be done without waiting. True if a campaign has ended. */
bool duty_tend(struct duty *duty, struct crew *crew);
/* How long it has nothing to do, unless a child ends. */
int64_t duty_rest_ns(const struct duty *duty);
/* Logs when the plan is due. */
void duty_log_next(const struct duty *duty, const struct crew *crew);
/* Reads the plan again, and keeps the old one if the new one is bad. */
void duty_reload(struct duty *duty, struct crew *crew);
void drop_duty(struct duty *duty);
