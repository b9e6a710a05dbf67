/* A benchmark's figures of merit. Probes, parsers and plans all give them in this form. */
#pragma once

#include "base/json.h"

enum better { BETTER_HIGHER, BETTER_LOWER, BETTER_NEITHER };
/* "higher", "lower", "neither", NULL. */
extern const char *const better_names[];

struct metric {
    char *name;
    char *unit; /* NULL if it has none */
    double value;
    enum better better; /* a metric that is BETTER_NEITHER is kept but never judged */
};

/* Starts as {0}. The first is the headline. */
struct metrics {
    struct metric *items;
    size_t count;
};

void drop_metrics(struct metrics *metrics);
void metrics_add(struct metrics *metrics, const char *name, double value, const char *unit,
                 enum better better);
/* NULL if there is none. */
const struct metric *metrics_find(const struct metrics *metrics, const char *name);
/* An array of {name, value, unit, better}. */
NEVER_NULL json_t *metrics_to_json(const struct metrics *metrics);
/* Adds what metrics_to_json() wrote. Fails with ERR_INPUT if an item lacks a name or a value. */
MUST_CHECK int metrics_from_json(const json_t *array, struct metrics *metrics, struct error *err);
