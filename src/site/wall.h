/* Wall power: recorded readings, joined to runs by their time and their nodes' feeds.
 * docs/wall-power.md has the rules. */
#pragma once

#include "site/reading.h"
#include "store/runs.h"

/* What is unknown is NaN. */
struct wall_power {
    double energy_j, mean_power_w; /* of the run alone */
    char *reason;                  /* why those are unknown, with the remedy; else NULL */
    double node_power_w;           /* of its nodes meanwhile, whatever else ran on them */
    double coverage;
    char *feeds;         /* "pdu-a/7+pdu-b/7"; may be NULL */
    size_t side_by_side; /* the runs on its nodes meanwhile, itself among them */
    double rest_power_w; /* the part of `node_power_w` that is neither CPU nor GPU */
    char *rest_reason;   /* why that is unknown though `node_power_w` is not; else NULL */
    double overhead_w;   /* its share of what those runs' own totals leave out */
};

/* Starts as {0}. */
struct wall_powers {
    struct wall_power *items; /* one for each run, in their order */
    size_t count;
    bool recorded; /* something was being recorded while they ran */
};

/* `runs` are all those of one campaign. Whatever goes wrong becomes a reason. */
struct wall_powers wall_join(const struct workspace *workspace, const struct runs *runs);
void drop_wall_powers(struct wall_powers *walls);
/* Gives a recorder that is at work a few seconds to write what it read of the last run. */
void wall_await_readings(const struct workspace *workspace, const struct runs *runs);

/* When the command ran. False if it never did. */
MUST_CHECK bool wall_period_of(const struct run *run, struct period *out);
double wall_rest_pct(const struct wall_power *wall);
/* With the keys that the view `wall_power` has for it. The caller releases it. */
NEVER_NULL json_t *wall_to_json(const struct wall_power *wall);
