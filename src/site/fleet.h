/* A fleet, as groups of like servers, and a table that lists them. docs/carbon.md has the format.
 */
#pragma once

#include "site/reading.h"
#include "table/sheet.h"

struct fleet_group {
    char *rack; /* may be NULL */
    double servers;
    double server_power_w; /* the mean of each */
};

/* Starts as {0}. */
struct fleet {
    struct fleet_group *groups;
    size_t count;
    struct strlist notes; /* sentences about what was assumed or passed over */
};

void drop_fleet(struct fleet *fleet);

/* A column that is NULL is found by its usual names. */
struct fleet_table {
    const char *power_column, *energy_column, *servers_column, *rack_column;
    int64_t servers;     /* in each row, if no column says; 0 if not given */
    int64_t duration_ns; /* that an energy is for; 0 if not given */
};

/* A row that lacks a figure is ERR_INPUT, since the sum would be too low without it. */
MUST_CHECK int fleet_read(const char *path, const struct fleet_table *table,
                          const struct sheet_options *options, struct fleet *out,
                          struct error *err);
/* ERR_INPUT if no server can draw this. */
MUST_CHECK int fleet_check_power(double server_power_w, struct error *err);
