/* What fio's two output formats have in common: jobs, added up by reporting group. */
#pragma once

#include "parser/parser.h"

enum { FIO_DIRECTIONS = 3, FIO_MOST_GROUPS = 64 };
/* "read", "write", "trim". */
extern const char *const fio_directions[FIO_DIRECTIONS];

/* One direction of one group. Jobs that end early must not count as if they had run throughout, so
 * amounts are added, and divided by the longest run time. */
struct fio_flow {
    double bytes, operations;
    double latency_sum_us; /* over all operations; NaN if a job gave none */
    double longest_s;      /* 0 if the group has no such I/O */
};

/* Starts as {0}. */
struct fio_groups {
    struct fio_flow flows[FIO_MOST_GROUPS][FIO_DIRECTIONS];
    size_t count; /* the highest group's number, plus 1 */
};

/* Makes room for the group. Fails if its number is out of range. */
MUST_CHECK int fio_group_open(struct fio_groups *groups, double number, size_t *out,
                              struct error *err);
/* Reads the format "normal". */
MUST_CHECK int fio_text_read(const struct lines *lines, struct fio_groups *groups,
                             struct parsed *out, struct error *err);
