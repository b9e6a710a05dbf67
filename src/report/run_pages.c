#include <string.h>

#include "archive/run_files.h"
#include "base/file.h"
#include "report/fleet.h"
#include "report/run_trace.h"

#define PAGES_BYTES (3 * MIB / 2)
#define ONE_FILE_BYTES (32 * MIB)
#define ALL_FILES_BYTES (64 * MIB)
/* A run on a whole partition has a trace for each node. */
enum { MOST_RUNS = 400, MOST_TRACES = 8, TAIL_BYTES = 2000 };

struct shelf {
    const char *runs_folder;
    json_t *pages;
    size_t tried, bytes, read_bytes;
};

static void add_problem(json_t *page, const char *file, const struct error *err)
{
    AUTO(drop_memory) char *sentence = xformat("%s is left out: %s", file, err->message);
    json_array_append_new(json_object_get(page, "problems"), json_text(sentence));
}

static void add_trace(struct shelf *shelf, const char *id, const char *file, json_t *page)
{
    AUTO(drop_text) struct text csv = {0};
    AUTO(drop_json) json_t *channels = json_array();
    struct error err;
    if (run_file_read(shelf->runs_folder, id, file, ONE_FILE_BYTES, &csv, &err) < 0 ||
        run_trace_add(&csv, channels, &err) < 0)
        add_problem(page, file, &err);
    shelf->read_bytes += csv.length;
    if (json_array_size(channels) == 0)
        return;
    json_t *trace = json_append_object(json_object_get(page, "traces"));
    json_put_text(trace, "file", file);
    json_object_set(trace, "channels", channels);
}

/* A result has the end of the output only if the run failed. */
static void add_output(struct shelf *shelf, const char *id, json_t *page)
{
    AUTO(drop_text) struct text output = {0};
    AUTO(drop_text) struct text tail = {0};
    struct error err;
    int status = run_file_read(shelf->runs_folder, id, "stdout.txt", ONE_FILE_BYTES, &output, &err);
    shelf->read_bytes += output.length;
    if (status < 0) {
        add_problem(page, "stdout.txt", &err);
        return;
    }
    const char *end = text_str(&output) + output.length;
    const char *start = output.length > TAIL_BYTES ? end - TAIL_BYTES : text_str(&output);
    const char *line = output.length > TAIL_BYTES ? memchr(start, '\n', TAIL_BYTES / 2) : NULL;
    start = line ? line + 1 : start;
    text_add_printable(&tail, start, (size_t)(end - start));
    json_put_text(page, "output_tail", tail.data);
}

static void copy_keys(json_t *to, const json_t *from, const char *words)
{
    AUTO(drop_strlist) struct strlist keys = {0};
    strlist_split(&keys, words, " ");
    for (size_t i = 0; i < keys.count; i++) {
        json_t *value = json_object_get(from, keys.items[i]);
        if (value && !json_is_null(value))
            json_object_set(to, keys.items[i], value);
    }
}

static void add_result(json_t *page, const json_t *result)
{
    const json_t *telemetry = json_object_get(result, "telemetry");
    copy_keys(page, result,
              "campaign cluster benchmark target origin setting status reason fault time elapsed_s"
              " exit_status job_id metrics output_tail");
    json_put_text(page, "hardware", json_get_text(json_object_get(result, "hardware"), "class"));
    json_t *warnings = json_put_array(page, "warnings");
    json_array_extend(warnings, json_object_get(result, "warnings"));
    json_array_extend(warnings, json_object_get(telemetry, "warnings"));
    json_t *readings = json_object();
    json_object_set_new(page, "telemetry", readings);
    copy_keys(readings, telemetry,
              "energy_j mean_power_w peak_power_w clock_mhz temp_c coverage boundary estimated"
              " reason throttle_reasons");
    json_t *extra = json_put_array(page, "meters_not_in_total");
    const json_t *meters = json_object_get(telemetry, "meters");
    for (size_t i = 0; i < json_array_size(meters); i++)
        if (json_is_false(json_object_get(json_array_get(meters, i), "in_total")))
            json_array_append(extra, json_object_get(json_array_get(meters, i), "id"));
}

static void add_files(struct shelf *shelf, const char *id, json_t *page)
{
    AUTO(drop_strlist) struct strlist files = {0};
    AUTO(drop_json) json_t *state = NULL;
    struct error err;
    if (run_files_list(shelf->runs_folder, id, &files, &err) < 0)
        add_problem(page, "Its folder", &err);
    json_object_set_new(page, "files", json_from_strlist(&files));
    json_put_array(page, "traces");
    int64_t traces = 0;
    for (size_t i = 0; i < files.count; i++) {
        if (!str_starts(files.items[i], "trace") || !str_ends(files.items[i], ".csv"))
            continue;
        if (++traces <= MOST_TRACES)
            add_trace(shelf, id, files.items[i], page);
    }
    if (traces > MOST_TRACES)
        json_put_integer(page, "traces_left_out", traces - MOST_TRACES);
    if (!json_object_get(page, "output_tail") && strlist_has(&files, "stdout.txt"))
        add_output(shelf, id, page);
    if (strlist_has(&files, "state.json") &&
        run_file_load(shelf->runs_folder, id, "state.json", &state, &err) < 0)
        add_problem(page, "state.json", &err);
    copy_keys(page, state, "state");
}

static void add_page(struct shelf *shelf, const char *id, struct strlist *notes)
{
    /* An imported run has no files, and its id has one slash. */
    if (!id || strchr(id, '/') == strrchr(id, '/') || json_object_get(shelf->pages, id) ||
        shelf->tried == MOST_RUNS || shelf->bytes > PAGES_BYTES ||
        shelf->read_bytes > ALL_FILES_BYTES)
        return;
    AUTO(drop_json) json_t *result = NULL;
    AUTO(drop_json) json_t *page = json_object();
    struct error err;
    shelf->tried++;
    if (run_file_load(shelf->runs_folder, id, RESULT_FILE, &result, &err) < 0) {
        AUTO(drop_memory) char *note = xformat("A run's page is left out: %s", err.message);
        if (err.kind != ERR_UNAVAILABLE)
            strlist_add_new(notes, note);
        return;
    }
    json_put_array(page, "problems");
    add_result(page, result);
    add_files(shelf, id, page);
    shelf->bytes += json_dumpb(page, NULL, 0, JSON_COMPACT);
    json_object_set(shelf->pages, id, page);
}

static int gather(const struct report_source *source, json_t **out, struct error *err)
{
    AUTO(drop_json) json_t *pages = json_object();
    AUTO(duckdb_destroy_result) duckdb_result latest = {0};
    AUTO(drop_strlist) struct strlist suspects = {0};
    struct shelf shelf = {.runs_folder = source->workspace->runs_folder, .pages = pages};
    const struct findings *lists[] = {&source->study->findings,
                                      &source->study->acknowledged.findings};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            add_page(&shelf, lists[list]->items[i].run, source->notes);
            if (lists[list]->items[i].target)
                strlist_add(&suspects, lists[list]->items[i].target);
        }
    }
    /* Then the last run of each benchmark on each target, suspects first, and then those before. */
    AUTO(drop_memory) char *names = strlist_join(&suspects, "\n");
    AUTO(drop_memory) char *sql =
        xformat("SELECT run FROM (SELECT run, time, target, row_number() OVER (PARTITION BY "
                "cluster, target,"
                " benchmark ORDER BY time DESC NULLS LAST, run) AS age FROM internal.attempt"
                " WHERE NOT superseded AND status <> 'untested' AND " SQL_NOT_OF_A_SWEEP ")"
                " ORDER BY age, target IN (SELECT unnest(string_split($1, chr(10)))) DESC,"
                " time DESC NULLS LAST, run LIMIT %d",
                MOST_RUNS);
    if (duck_query(source->duck, sql, names, &latest, err) < 0)
        return -1;
    for (size_t row = 0, rows = duckdb_row_count(&latest); row < rows; row++) {
        AUTO(drop_memory) char *id = duck_text(&latest, 0, row);
        add_page(&shelf, id, source->notes);
    }
    if (json_object_size(pages))
        *out = TAKE(pages);
    return 0;
}

const struct report_section runs_section = {"runs", gather};
