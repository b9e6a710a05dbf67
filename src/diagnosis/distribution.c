#include "diagnosis/distribution.h"

#include "analysis/correlation.h"
#include "analysis/stats.h"

/* The spread of fewer runs is too rough to count, unless no target has more. */
enum { RUNS_FOR_A_SPREAD = 5 };
/* A correlation has a sign worth speaking of from this size, and 2 standard errors from zero. */
#define TELLING_R 0.2

/* Of those that are not NaN. Disturbs `values`. */
static double median_of_known(double *values, size_t count)
{
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i]))
            values[known++] = values[i];
    return stats_select_median(values, known);
}

double series_median(const struct result_series *series, enum quantity quantity, size_t first,
                     size_t count)
{
    if (quantity != QUANTITY_METRIC && !series->readings[quantity])
        return NAN;
    AUTO(drop_memory) double *values = xreallocarray(NULL, count, sizeof *values);
    series_copy(series, quantity, first, count, values);
    return median_of_known(values, count);
}

struct telemetry series_telemetry(const struct result_series *series, size_t first, size_t count)
{
    struct telemetry medians = TELEMETRY_UNKNOWN;
    medians.clock_mhz = series_median(series, QUANTITY_CLOCK, first, count);
    medians.power_w = series_median(series, QUANTITY_POWER, first, count);
    medians.memory_power_w = series_median(series, QUANTITY_MEMORY_POWER, first, count);
    medians.temp_c = series_median(series, QUANTITY_TEMP, first, count);
    return medians;
}

struct telemetry telemetry_median(const struct telemetry *all, size_t count)
{
    /* The struct holds nothing but doubles. */
    struct telemetry medians = TELEMETRY_UNKNOWN;
    AUTO(drop_memory) double *values = xcalloc(count, sizeof *values);
    for (size_t offset = 0; offset < sizeof medians; offset += sizeof(double)) {
        for (size_t i = 0; i < count; i++)
            values[i] = *(const double *)((const char *)&all[i] + offset);
        *(double *)((char *)&medians + offset) = median_of_known(values, count);
    }
    return medians;
}

static double cv_pct(const double *values, size_t count)
{
    return 100 * stats_deviation(values, count) / fabs(stats_mean(values, count));
}

static void describe_spread(const struct result_series *const *parts, size_t count,
                            struct distribution *out)
{
    AUTO(drop_memory) double *all = xreallocarray(NULL, out->runs, sizeof *all);
    AUTO(drop_memory) double *spreads = xcalloc(count, sizeof *spreads);
    size_t enough = 2;
    for (size_t i = 0, filled = 0; i < count; filled += parts[i++]->count) {
        series_copy(parts[i], QUANTITY_METRIC, 0, parts[i]->count, all + filled);
        enough = parts[i]->count >= RUNS_FOR_A_SPREAD ? RUNS_FOR_A_SPREAD : enough;
    }
    out->median = stats_select_median(all, out->runs);
    out->p5 = stats_select_quantile(all, out->runs, 0.05);
    out->p95 = stats_select_quantile(all, out->runs, 0.95);
    for (size_t i = 0; i < count; i++)
        spreads[i] = parts[i]->count >= enough ? cv_pct(parts[i]->values, parts[i]->count) : NAN;
    out->within_cv_pct = median_of_known(spreads, count);
}

/* What the four kinds of correlation are made from. */
struct sums {
    struct comoments pooled[QUANTITIES][QUANTITIES], within[QUANTITIES][QUANTITIES];
    double *medians[QUANTITIES], *latest[QUANTITIES]; /* for each part */
};

static void add_part(struct sums *sums, const struct result_series *series, size_t place)
{
    AUTO(drop_memory) double *columns =
        xreallocarray(NULL, series->count, QUANTITIES * sizeof *columns);
    for (enum quantity x = 0; x < QUANTITIES; x++) {
        double *column = columns + x * series->count;
        series_copy(series, x, 0, series->count, column);
        sums->latest[x][place] = column[series->count - 1];
        for (enum quantity y = 0; series->readings[x] && y < x; y++) {
            struct comoments part =
                comoments_of(columns + y * series->count, column, series->count);
            comoments_pool(&sums->pooled[y][x], part);
            comoments_pool_within(&sums->within[y][x], part);
        }
    }
    for (enum quantity x = 0; x < QUANTITIES; x++)
        sums->medians[x][place] = median_of_known(columns + x * series->count, series->count);
}

static struct correlation correlate(const struct sums *sums, enum quantity x, enum quantity y,
                                    size_t count)
{
    struct comoments views[] = {
        sums->pooled[x][y], comoments_of(sums->medians[x], sums->medians[y], count),
        sums->within[x][y], comoments_of(sums->latest[x], sums->latest[y], count)};
    double r[COUNT_OF(views)];
    bool positive = false;
    bool negative = false;
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        r[i] = comoments_correlation(views[i]);
        bool telling =
            fabs(r[i]) >= TELLING_R && fabs(atanh(r[i])) * sqrt(fmax(0, views[i].count - 3)) >= 2;
        positive = positive || (telling && r[i] > 0);
        negative = negative || (telling && r[i] < 0);
    }
    return (struct correlation){x, y, r[0], r[1], r[2], r[3], positive && negative};
}

struct distribution distribution_of(const struct result_series *const *parts, size_t count)
{
    struct distribution out = {0};
    AUTO(drop_memory) struct sums *sums = xcalloc(1, sizeof *sums);
    AUTO(drop_memory) double *per_part = xcalloc(count, 2 * QUANTITIES * sizeof *per_part);
    for (size_t x = 0; x < QUANTITIES; x++) {
        sums->medians[x] = per_part + 2 * x * count;
        sums->latest[x] = per_part + (2 * x + 1) * count;
    }
    for (size_t i = 0; i < count; i++) {
        const struct result_series *series = parts[i];
        size_t dated = series_first_dated(series);
        out.targets += i == 0 || !str_equal(series->target, parts[i - 1]->target) ? 1 : 0;
        out.runs += series->count;
        if (dated < series->count &&
            (!out.first_utc_ns || series->times_ns[dated] < out.first_utc_ns))
            out.first_utc_ns = series->times_ns[dated];
        if (dated < series->count && series->times_ns[series->count - 1] > out.last_utc_ns)
            out.last_utc_ns = series->times_ns[series->count - 1];
        add_part(sums, series, i);
    }
    describe_spread(parts, count, &out);
    out.between_cv_pct = cv_pct(sums->medians[QUANTITY_METRIC], count);
    for (enum quantity x = 0; x < QUANTITIES; x++)
        for (enum quantity y = x + 1; y < QUANTITIES; y++)
            if (sums->pooled[x][y].count > 0)
                out.correlations[out.correlation_count++] = correlate(sums, x, y, count);
    return out;
}
