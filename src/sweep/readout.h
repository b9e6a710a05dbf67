/* Measurements across settings, whether they come from our sweeps or from a user's table. */
#pragma once

#include "base/json.h"
#include "base/strlist.h"
#include "probe/probe.h"

/* One run, or one row. What is unknown is NaN. */
struct readout_row {
    char *target; /* "n017/gpu2"; NULL if the source names none */
    char *uuid;   /* of the GPU; may be NULL */
    /* Maps names to numbers or text: knobs by their own names, any other name being a parameter
     * of the command. It is {} for the default setting. */
    json_t *setting;
    double achieved_mhz; /* of the GPU if GPU knobs or a GPU's run, else of the CPUs */
    double power_w;
    double perf; /* more is better: a time has been inverted */
};

/* Starts as {0}, and owns all that it points to. */
struct readout {
    struct readout_row *items;
    size_t count;
    char *perf_unit;      /* may be NULL */
    bool node_power;      /* the power is that of the whole node, not of devices */
    bool estimated;       /* it is no measurement */
    struct strlist gpus;  /* the only ones that were swept, as --gpu takes them; empty for all */
    struct strlist notes; /* sentences about what was left out or assumed */
    /* Whose options the parameters are, or NULL. */
    const struct probe_ops *probe;
};

void drop_readout(struct readout *readout);
