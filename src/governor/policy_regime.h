/* What bounds the GPUs' work, from their telemetry alone. */
#pragma once

#include "governor/policy.h"

struct regime_watch {
    enum regime regime;
    double decode_ratio; /* the memory ratio of pure decode, as far as it has been seen */
    /* The share of time spent on compute-bound work: in the last reading, and over half a second.
     */
    double share, recent_share;
    /* That share, and that of all work, over a few seconds. */
    double mix_share, mix_busy;
    bool prompts_only;  /* what work there is has been compute-bound for that long */
    double undecoded_s; /* the busy time since a reading last looked like decode */
    double halting_s;   /* the same since one had no pauses in it */
    bool halting;       /* work comes only in pieces too short to be replies */
    /* That share times the clock, which is the clock at which such work would take all the time:
     * over a few seconds, and over many. */
    double demand_mhz, lasting_demand_mhz;
    double free_mhz;   /* where the card decodes with no lock */
    double capped_mhz; /* where the power limit holds compute-bound work, or the top clock */
};

struct regime_watch regime_start(double top_mhz);
/* `unlocked` says that no lock has been asked for in a while. */
void regime_update(struct regime_watch *watch, const struct gpu_view *view, bool unlocked,
                   double step_s);
