/* Which channels add up to a rack, a node, a subsystem and the total, with nothing counted twice.
 */
#pragma once

#include "site/site.h"

enum load_kind { LOAD_RACK, LOAD_SUBSYSTEM, LOAD_NODE, LOAD_CHANNEL, LOAD_TOTAL };
/* "rack", "subsystem", "node", "channel", NULL. */
extern const char *const load_kind_names[];

struct load {
    enum load_kind kind;
    char *name;
    struct strlist feeds;     /* sorted */
    struct strlist unmetered; /* what belongs to it and has no meter, in words */
    int64_t servers, cores;   /* 0 if unknown */
};

/* Starts as {0}. The first is the total. */
struct loads {
    struct load *items;
    size_t count;
    /* If there are any, the total is whatever channels match these names or shell patterns. */
    struct strlist patterns;
    /* Meters of no rack, node or subsystem. They may repeat others, and are in no load. */
    struct strlist loose;
    struct strlist warnings;
};

/* At most one of the lists has entries. With none, it is the whole site. */
struct load_choice {
    struct strlist racks, subsystems, nodes, channels;
    bool each_node; /* list every node of a rack, too */
};

void drop_loads(struct loads *loads);
/* `site` is NULL if there is none; a node is then the channel of its name. */
MUST_CHECK int loads_choose(const struct site *site, const struct load_choice *choice,
                            struct loads *out, struct error *err);
/* The total, the racks and the subsystems, without the total's size. */
struct loads loads_of_site(const struct site *site);
/* NULL if there is none. */
const struct load *loads_find(const struct loads *loads, enum load_kind kind, const char *name);
