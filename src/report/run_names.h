/* The run ids of many results at once. */
#pragma once

#include "store/series.h"

/* Starts as {0}. */
struct run_names {
    struct run_name {
        uint32_t row;
        char *id;
    } * items;
    size_t count;
};

/* `row` is one of a series' `rows`. */
void run_names_want(struct run_names *names, uint32_t row);
MUST_CHECK int run_names_load(const struct duck *duck, struct run_names *names, struct error *err);
/* "" unless it was wanted before the loading. */
NEVER_NULL const char *run_names_get(const struct run_names *names, uint32_t row);
void drop_run_names(struct run_names *names);
