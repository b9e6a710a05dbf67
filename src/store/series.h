/* Results from the database, in memory and in order of time, for analysis. About 36 bytes each. */
#pragma once

#include "base/metric.h"
#include "base/text.h"
#include "store/duck.h"
#include "store/workspace.h"

enum quantity {
    QUANTITY_METRIC,
    QUANTITY_CLOCK,
    QUANTITY_POWER,
    QUANTITY_MEMORY_POWER,
    QUANTITY_TEMP,
    QUANTITIES
};
/* "metric", "clock_mhz", "power_w", "memory_power_w", "temp_c". */
extern const char *const quantity_names[];

/* A result with no time has its place among those instead, which is less than this. */
#define SERIES_FIRST_DATE_NS INT64_C(1000000000000000)

/* The results of one metric of one part, among one set of peers. Its text belongs to its set. */
struct result_series {
    uint64_t key;
    const char *cluster, *benchmark, *definition, *setting, *origin, *hardware, *metric, *unit;
    const char *target, *part_uuid, *scopes;
    enum better better;
    bool headline, estimated;
    bool is_run_time; /* the metric is just how long the command took */

    size_t count;
    int64_t *times_ns;
    double *values;
    uint32_t *rows;              /* for series_run_ids() */
    float *readings[QUANTITIES]; /* NULL for the metric, and for what it never has */
};

/* Starts as {0}. */
struct series_set {
    struct result_series
        *items; /* peers follow each other, the headline's first, and are ordered by target */
    size_t count;
    json_t *texts;
};

/* SQL that lists the checks and imports, the oldest first. An import is as old as its first result.
 */
#define CAMPAIGNS_BY_AGE                                                                           \
    "SELECT campaign FROM campaigns LEFT JOIN (SELECT campaign, min(time) AS first"                \
    " FROM internal.result GROUP BY 1) USING (campaign) WHERE " SQL_NOT_OF_A_SWEEP                 \
    " ORDER BY coalesce(first, started)"

/* An empty list, a NULL and a 0 do not narrow. A time leaves out the results that have none. */
struct series_filter {
    struct strlist benchmarks, metrics, clusters;
    const char *campaign;
    int64_t from_utc_ns, to_utc_ns;
};

/* Adds the filter's " AND ..." conditions, apart from that on metrics. Sweeps never pass. */
void series_filter_add_sql(const struct series_filter *filter, struct text *sql);
MUST_CHECK int series_load(const struct duck *duck, const struct series_filter *filter,
                           struct series_set *out, struct error *err);
void drop_series_set(struct series_set *set);

/* Zero for peers. */
int series_compare_peerage(const struct result_series *a, const struct result_series *b);
/* The order of a set, for qsort and bsearch. */
int series_compare(const void *left, const void *right);
/* The place of its first result that has a time; its count if none has. */
size_t series_first_dated(const struct result_series *series);
/* Gives it empty arrays with room for `count` results, and for the readings that it `has`. */
void series_reserve(struct result_series *series, size_t count, const bool has[QUANTITIES]);
/* Puts its results in order of time. */
void series_order(struct result_series *series);
/* Copies `count` values of a quantity from result `first` on, with NaN for what is missing. */
void series_copy(const struct result_series *series, enum quantity quantity, size_t first,
                 size_t count, double *out);
/* Makes one series of several that are peers, under the name `target`. drop_result_series() frees
 * it. */
struct result_series series_merge(const struct result_series *const *parts, size_t count,
                                  const char *target);
void drop_result_series(struct result_series *series);

/* Sets the value of each key of the object `ids`, a row number in decimal, to that row's run id. */
MUST_CHECK int series_run_ids(const struct duck *duck, json_t *ids, struct error *err);
