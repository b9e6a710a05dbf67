/* Reading a user's table as results. */
#pragma once

#include "store/import_labels.h"
#include "table/column.h"

/* What a column may be. Those from ROLE_VALUE on are numbers. */
enum role {
    ROLE_TARGET,
    ROLE_UUID,
    ROLE_HARDWARE,
    ROLE_TIME,
    ROLE_VALUE,
    ROLE_POWER,
    ROLE_CLOCK,
    ROLE_TEMPERATURE,
    ROLE_MEMORY_POWER,
    ROLE_COUNT
};
/* "target", "uuid", "hardware", "time", "value", "power_w"..., NULL. */
extern const char *const role_names[];

struct import_request {
    const char *path, *benchmark, *cluster;
    const char *metric, *unit; /* NULL for the value column's */
    const char *target;        /* of every row, or NULL */
    /* NULL looks for a usual name. "none" says that there is no such column. */
    const char *columns[ROLE_COUNT];
    bool lower_is_better;
    struct sheet_options sheet;
};

struct import_row {
    uint64_t key;   /* the same in every file that holds this result */
    int64_t place;  /* its line or row in the file */
    int64_t repeat; /* its place among its target's rows, from 1 */
    int64_t time_utc_ns;
    const char *texts[ROLE_TIME]; /* by role; NULL if missing */
    double numbers[ROLE_COUNT];   /* likewise; NaN */
};

/* Starts as {0}, and must not move once open. */
struct import_reader {
    const struct import_request *request;
    struct sheet sheet;
    int indexes[ROLE_COUNT]; /* -1 where there is no column */
    struct number_column numbers[ROLE_COUNT];
    struct time_column time;
    uint64_t *column_hashes;
    struct counts seen, repeats;
    json_t *target_numbers;
    struct strlist targets;
    struct import_labels labels;
    int64_t rows, duplicates, without_value, without_target, without_time, runs;
    int64_t first_utc_ns, last_utc_ns;
};

MUST_CHECK int import_reader_open(const struct import_request *request, struct import_reader *out,
                                  struct error *err);
void drop_import_reader(struct import_reader *reader);
/* Returns 1 with the next result, whose texts last until the next call; 0 at the end; or -1. */
MUST_CHECK int import_reader_next(struct import_reader *reader, struct import_row *out,
                                  struct error *err);
/* After the last row: adds what was read, and how, to the description of an import. */
void import_reader_describe(const struct import_reader *reader, json_t *description);
