/* A machine as `green500 plan` sees it: sets of identical nodes, in the units that can be metered.
 */
#pragma once

#include "site/site.h"

/* A node, a chassis or a rack. */
struct green_unit {
    int64_t node_count;
    struct strlist nodes;    /* their names or numbers; empty if a site file gives only a count */
    struct strlist channels; /* that meter it already; may be empty */
    const char *rack;        /* its name, if it is a whole rack */
};

struct green_set {
    char *name;
    const char *unit_word; /* "node", "chassis" or "rack" */
    bool numbered;         /* its nodes have no names */
    int64_t total;
    int64_t per_chassis; /* 0 unless its units are chassis */
    double node_power_w; /* under HPL; NaN if unknown */
    struct green_unit *units;
    size_t unit_count;
};

/* Starts as {0}. */
struct green_machine {
    struct green_set *sets;
    size_t set_count;
    struct strlist notes;
};

/* `spec` is "[NAME=]COUNT" or "[NAME=]HOSTLIST". Each `chassis` nodes in a row are one unit. */
MUST_CHECK int green_machine_add(struct green_machine *machine, const char *spec, int64_t chassis,
                                 struct error *err);
/* Nodes with the same number of cores are taken to be identical. It points into `site`. */
MUST_CHECK int green_machine_from_site(const struct site *site, int64_t chassis,
                                       struct green_machine *out, struct error *err);
/* `spec` is "WATTS" for every set, or "NAME=WATTS". */
MUST_CHECK int green_machine_set_power(struct green_machine *machine, const char *spec,
                                       struct error *err);
void drop_green_machine(struct green_machine *machine);
