/* Which nodes a plan, or one of its benchmarks, is meant for. */
#pragma once

#include "base/fields.h"

/* Starts as {0}. An empty list does not narrow. */
struct selection {
    struct strlist partitions; /* in any of these, the preferred first */
    struct strlist nodes;      /* among these, sorted */
    struct strlist exclude;    /* not among these, sorted */
    struct strlist features;   /* with all of these */
};

void selection_read(struct fields *fields, struct selection *out);
/* Removes from a JSON object the keys that selection_read() takes. */
void selection_strip(json_t *object);
void drop_selection(struct selection *selection);
/* Adds the names of each host list, and sorts. */
MUST_CHECK int selection_add_hosts(struct strlist *names, const struct strlist *lists,
                                   struct error *err);
bool selection_admits(const struct selection *selection, const char *node,
                      const struct strlist *partitions, const struct strlist *features);

/* How many of the nodes to test; all if both are 0. */
struct sample_size {
    size_t count;
    double pct;
};

/* Reads "40" or "10%". */
MUST_CHECK int sample_size_parse(const char *text, struct sample_size *out, struct error *err);
/* At least one, if there are any. */
size_t sample_size_of(struct sample_size size, size_t available);
