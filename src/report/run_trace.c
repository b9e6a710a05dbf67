#include "report/run_trace.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "report/fleet_column.h"
#include "table/record.h"

enum { POWER, CLOCK, TEMP, DRAWN, ENERGY = DRAWN, ELAPSED, METER, FIELDS };
static const char *const field_names[FIELDS] = {"power_w",  "clock_mhz", "temp_c",
                                                "energy_j", "elapsed_s", "meter"};
enum { MOST_METERS = 64 };

struct trace_sample {
    double fields[METER];
};

struct meter_trace {
    char *name;
    struct trace_sample *samples;
    size_t count;
};

struct traces {
    struct meter_trace items[MOST_METERS];
    size_t count;
};

static void drop_traces(struct traces *traces)
{
    for (size_t i = 0; i < traces->count; i++) {
        free(traces->items[i].name);
        free(traces->items[i].samples);
    }
}

static int add_sample(struct traces *traces, const struct record_reader *reader,
                      const size_t *places, struct error *err)
{
    struct trace_sample sample;
    for (size_t i = 0; i < METER; i++) {
        const char *cell = reader->cells[places[i]];
        char *end = NULL;
        sample.fields[i] = *cell ? strtod(cell, &end) : NAN;
        if (end ? *end || !isfinite(sample.fields[i]) : i == ELAPSED)
            return error_set(err, ERR_INPUT, "its %s is no number", field_names[i]);
    }
    const char *name = reader->cells[places[METER]];
    struct meter_trace *meter = traces->items;
    while (meter < traces->items + traces->count && !str_equal(meter->name, name))
        meter++;
    if (meter == traces->items + MOST_METERS)
        return error_set(err, ERR_INPUT, "there are more than %d meters", MOST_METERS);
    if (!meter->name)
        traces->items[traces->count++].name = xstrdup(name);
    *APPEND(meter->samples, meter->count) = sample;
    return 0;
}

static int read_traces(FILE *file, struct traces *traces, struct error *err)
{
    AUTO(drop_record_reader) struct record_reader reader = {.file = file, .delimiter = ','};
    size_t places[FIELDS] = {0};
    int more = record_next(&reader, err);
    if (more <= 0)
        return more;
    size_t width = reader.count;
    for (size_t i = 0; i < FIELDS; i++) {
        while (places[i] < width && !str_equal(reader.cells[places[i]], field_names[i]))
            places[i]++;
        if (places[i] == width)
            return error_set(err, ERR_INPUT, "it has no column %s", field_names[i]);
    }
    while ((more = record_next(&reader, err)) > 0) {
        if (reader.count != width)
            return error_set(err, ERR_INPUT, "line %lld has %zu cells, not %zu",
                             (long long)reader.line, reader.count, width);
        if (add_sample(traces, &reader, places, err) < 0)
            return error_wrap(err, "line %lld", (long long)reader.line);
    }
    return more;
}

/* A counter that has not moved gives no power, and yet it was read. */
static bool is_gap(const struct trace_sample *sample, size_t quantity)
{
    return isnan(sample->fields[quantity]) && (quantity != POWER || isnan(sample->fields[ENERGY]));
}

static void add_channel(const struct meter_trace *meter, size_t quantity, json_t *channels)
{
    AUTO(drop_fleet_column) struct fleet_column times_ms = {0};
    AUTO(drop_fleet_column) struct fleet_column values = {0};
    size_t stride = (meter->count + RUN_TRACE_POINTS - 1) / RUN_TRACE_POINTS;
    size_t samples = 0;
    for (size_t first = 0; first < meter->count; first += stride) {
        double sum = 0;
        double sum_s = 0;
        size_t known = 0;
        bool gap = false;
        for (size_t i = first; i < first + stride && i < meter->count; i++) {
            const double *fields = meter->samples[i].fields;
            gap = gap || is_gap(&meter->samples[i], quantity);
            if (!isnan(fields[quantity])) {
                sum += fields[quantity];
                sum_s += fields[ELAPSED];
                known++;
            }
        }
        if (!known && !gap)
            continue;
        samples += known;
        fleet_column_add(&times_ms, 1000 * (known ? sum_s / (double)known
                                                  : meter->samples[first].fields[ELAPSED]));
        fleet_column_add(&values, known ? sum / (double)known : NAN);
    }
    if (!samples)
        return;
    json_t *channel = json_append_object(channels);
    json_put_text(channel, "meter", meter->name);
    json_put_text(channel, "quantity", field_names[quantity]);
    json_put_integer(channel, "samples_per_point", (int64_t)stride);
    json_object_set_new(channel, "elapsed_ms", fleet_column_pack(&times_ms, 0));
    json_object_set_new(channel, "values", fleet_column_pack(&values, 4));
}

int run_trace_add(const struct text *csv, json_t *channels, struct error *err)
{
    AUTO(drop_traces) struct traces traces = {0};
    const char *last = memrchr(text_str(csv), '\n', csv->length);
    if (!last)
        return 0;
    FILE *file = fmemopen(csv->data, (size_t)(last - csv->data) + 1, "r");
    if (!file)
        return error_from_errno(err, errno, "cannot read it");
    int status = read_traces(file, &traces, err);
    fclose(file);
    for (size_t i = 0; status == 0 && i < traces.count; i++)
        for (size_t quantity = 0; quantity < DRAWN; quantity++)
            add_channel(&traces.items[i], quantity, channels);
    return status;
}
