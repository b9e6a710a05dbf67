/* A submission file: what its author declares. docs/green500.md has the format. */
#pragma once

#include "base/json.h"
#include "site/green_rules.h"

struct green_time {
    bool given;
    bool zoned; /* both ends name their offset, so no "timezone" went into them */
    struct period period;
};

/* A set of identical compute nodes, or another subsystem. */
struct green_part {
    struct green_part_facts facts; /* without `measured_w` */
    const char *basis;             /* may be NULL */
    double power_w;                /* of an estimate; else NaN */
    double cv_pct;                 /* between its nodes; NaN if not given */
    int64_t nodes_per_column;      /* 0 if not given */
};

struct green_load_point {
    double load_w, efficiency_pct;
};

struct green_meter {
    json_t *json;
    char *file, *idle_file; /* NULL for recorded data; `idle_file` also if not given */
    const char *unit, *time_column;
    struct sheet_options sheet;
    struct strlist columns; /* or recorded channels; empty for all */
    struct strlist channel_columns, where;
    int64_t interleaved;
    double wrap;
    struct strlist nodes;    /* whose recorded feeds these are, in place of `columns` */
    json_t *scale;           /* a number, or an object of them by column; may be NULL */
    struct green_part *part; /* what it covers; NULL only if no part needs scaling */
    struct green_spec spec;
    bool stamp_starts;
    int64_t clock_offset_ns; /* added to its stamps */
    /* Of the conversion before it, by rising load. None if the readings hold the loss already. */
    struct green_load_point *curve;
    size_t curve_count;
};

/* Starts as {0}. Its text points into `json`. */
struct green_submission {
    json_t *json;
    enum green_rules rules;
    int64_t level;                       /* that is claimed; 0 if none */
    const char *timezone, *hpl_timezone; /* NULL if not given */
    char *hpl_log;                       /* NULL if not given */
    int64_t hpl_result;                  /* from 1; 0 if not given */
    double rmax_gflops;                  /* NaN if not given */
    struct green_time core, run, idle, window;
    int64_t independent_meters;
    struct green_part *parts; /* the node sets first */
    size_t part_count;
    struct green_meter *meters;
    size_t meter_count;
};

/* Opens none of the files that it names. */
MUST_CHECK int green_submission_load(const char *path, struct green_submission *out,
                                     struct error *err);
void drop_green_submission(struct green_submission *submission);
/* The sentence with each --option spelt as a key, for the caller to free. */
NEVER_NULL char *green_keys_for_options(const char *sentence);
/* Makes an error of the table reader speak of a submission: a missing file is bad input, and the
 * hint names keys, not options. Returns -1. */
int green_blame_input(struct error *err);
