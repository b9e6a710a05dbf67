/* Files: plans, site files, profiles, tables, traces, rates, recorded readings and journals. */
#include "fuzz.h"

#include "governor/profile.h"
#include "plan/definition.h"
#include "plan/plan.h"
#include "serving/requests.h"
#include "site/gauge.h"
#include "site/hour_file.h"
#include "site/rate.h"
#include "store/journal.h"
#include "table/column.h"

int define_without_inputs(struct benchmark *benchmark, const char *folder, struct error *err)
    IN_PLACE_OF(definition_compute);
int define(struct benchmark *benchmark, const char *folder, struct error *err)
    THE_REAL(definition_compute);

/* A made-up plan must not lead to this machine's files. */
int define_without_inputs(struct benchmark *benchmark, const char *folder, struct error *err)
{
    drop_strlist(&benchmark->inputs);
    return define(benchmark, folder, err);
}

/* Parquet is DuckDB's to parse, and it takes long to start. NULL for that. */
static const char *write_input(struct input input)
{
    return str_starts(input.text, "PAR1") ? NULL : fuzz_write("./input", input.text, input.length);
}

static void fuzz_plan(struct input input)
{
    struct error err = {0};
    const char *path = write_input(input);
    AUTO(drop_plan) struct plan plan = {0};
    if (!path || !works(plan_load(path, &plan, &err), &err))
        return;
    REQUIRE(plan.entry_count + plan.fault_count > 0);
    for (size_t i = 0; i < plan.entry_count; i++) {
        const struct benchmark *benchmark = &plan.entries[i].benchmark;
        REQUIRE(benchmark->name[0] != '.' && !strpbrk(benchmark->name, "/ $`'\"\\;\n"));
        REQUIRE(benchmark_allowance_ns(benchmark) > 0);
    }
}

static void fuzz_site(struct input input)
{
    struct error err = {0};
    const char *path = write_input(input);
    AUTO(drop_site) struct site site = {0};
    AUTO(drop_profile) struct profile profile = {0};
    if (path && !works(site_load(path, &site, &err), &err))
        works(profile_load(path, &profile, &err), &err);
}

static void read_columns(struct sheet *sheet)
{
    struct error err = {0};
    AUTO(drop_time_column) struct time_column times = {0};
    bool timed = works(time_column_open(sheet, 0, &times, &err), &err);
    struct number_column numbers = number_column(sheet, sheet->column_count - 1, NULL);
    for (int status; works(status = sheet_next(sheet, &err), &err) && status > 0;) {
        double value;
        int64_t utc_ns;
        for (size_t i = 0; i < sheet->column_count; i++)
            for (const char *at = sheet->cells[i]; *at; at += utf8_length(at, strlen(at)))
                REQUIRE(utf8_length(at, strlen(at)) > 0);
        if (works(number_column_read(&numbers, &value, &err), &err))
            REQUIRE(!isinf(value));
        if (timed)
            works(time_column_read(&times, &utc_ns, &err), &err);
    }
}

static void fuzz_table(struct input input)
{
    struct error err = {0};
    const char *path = write_input(input);
    AUTO(drop_sheet) struct sheet sheet = {0};
    if (path && works(sheet_open(path, &(struct sheet_options){0}, &sheet, &err), &err) &&
        sheet.column_count)
        read_columns(&sheet);
}

static void fuzz_requests(struct input input)
{
    struct error err = {0};
    const char *path = write_input(input);
    AUTO(drop_requests) struct requests requests = {0};
    if (!path || !works(requests_read(path, NULL, &requests, &err), &err))
        return;
    REQUIRE(requests.count > 0 && isfinite(requests_span_s(&requests)));
    for (size_t i = 0; i < requests.count; i++) {
        const struct request *request = &requests.items[i];
        REQUIRE(request->prompt_tokens > 0 && request->output_tokens > 0);
        REQUIRE(request->arrival_s >= (i ? request[-1].arrival_s : 0));
    }
}

static void fuzz_power(struct input input)
{
    struct error err = {0};
    struct gauge_file file = {.path = write_input(input)};
    AUTO(drop_gauges) struct gauges gauges = {0};
    if (!file.path || !works(gauges_from_file(&file, ALL_TIME, &gauges, &err), &err))
        return;
    for (size_t i = 0; i < gauges.count; i++) {
        const struct gauge *gauge = &gauges.items[i];
        for (size_t r = 1; r < gauge->count; r++)
            REQUIRE(gauge->readings[r].utc_ns > gauge->readings[r - 1].utc_ns);
        double coverage = gauge_account(gauge, ALL_TIME).coverage;
        REQUIRE(coverage >= 0 && coverage <= 1 + 1e-9);
    }
}

static void fuzz_rate(struct input input)
{
    struct error err = {0};
    const char *path = write_input(input);
    AUTO(drop_rate) struct rate rate = {0};
    if (!path || !works(rate_load(path, RATE_CARBON, CARBON_LIFE_CYCLE, NULL, &rate, &err), &err))
        return;
    for (size_t i = 0; i < rate.count; i++) {
        const struct rate_step *step = &rate.steps[i];
        REQUIRE(isfinite(step->value) && step->from_utc_ns < step->to_utc_ns);
        REQUIRE(i == 0 || step->from_utc_ns >= step[-1].to_utc_ns);
    }
}

/* A series is the time of its last reading, in a string that the list in `context` owns. */
static void *begin_series(void *context, const char *channel, enum reading_kind kind)
{
    REQUIRE(channel[0] && (kind == READING_POWER_W || kind == READING_ENERGY_J));
    int64_t *last_utc_ns = xcalloc(1, sizeof *last_utc_ns);
    *last_utc_ns = -1;
    strlist_adopt(context, (char *)last_utc_ns);
    return last_utc_ns;
}

static void take_reading(void *series, const struct site_reading *reading)
{
    int64_t *last_utc_ns = series;
    REQUIRE(reading->utc_ns > *last_utc_ns && isfinite(reading->value));
    *last_utc_ns = reading->utc_ns;
}

static void fuzz_recording(struct input input)
{
    struct error err = {0};
    AUTO(drop_memory) char *path = hour_path(".", 0);
    AUTO(drop_strlist) struct strlist series = {0};
    AUTO(drop_strlist) struct strlist notes = {0};
    struct recording_visitor visitor = {begin_series, take_reading, &series};
    AUTO(drop_hour_reader) struct hour_reader *reader = hour_reader_new(ALL_TIME, &visitor);
    fuzz_write(path, input.text, input.length);
    works(hour_read(reader, ".", 0, &notes, &err), &err);
}

static void fuzz_journal(struct input input)
{
    struct error err = {0};
    int64_t offset = 0;
    AUTO(drop_json) json_t *events = json_array();
    fuzz_write("./journal.jsonl", input.text, input.length);
    if (works(journal_read(".", &offset, events, &err), &err))
        REQUIRE(offset <= (int64_t)input.length && (!offset || input.text[offset - 1] == '\n'));
}

const struct target file_targets[] = {
    {"plan", fuzz_plan},           {"site", fuzz_site},       {"table", fuzz_table},
    {"requests", fuzz_requests},   {"power", fuzz_power},     {"rate", fuzz_rate},
    {"recording", fuzz_recording}, {"journal", fuzz_journal}, {0},
};
