/* What the verdict says of one run. */
#pragma once

#include "analysis/outlier.h"

enum health { HEALTH_UNJUDGED, HEALTH_HEALTHY, HEALTH_SUSPECT, HEALTH_UNTESTED, HEALTH_KINDS };

#define JUDGEMENT_STRAY "one repeat is far behind the others, as with a fault that comes and goes"

struct judgement {
    enum health health;
    const char *why_unjudged;
    double deviation_pct;   /* of the headline from its peers' median; NaN if there are none */
    enum standing standing; /* of its target: an outlier in any metric, else as in the headline */
    bool stray;             /* it is far behind the other repeats of its target */
    const char *blamed;     /* of a bad pair: the one end that is at fault; or NULL */
    const char *note;       /* why a bad run led to no finding; or NULL */
};
