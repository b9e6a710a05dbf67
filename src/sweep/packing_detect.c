#include "sweep/packing_detect.h"

#include <string.h>

#include "base/text.h"
#include "sweep/packing_columns.h"
#include "sweep/readout_filter.h"

static bool is_count(enum packing_role role)
{
    return role == ROLE_JOBS || role == ROLE_CORES || role == ROLE_THREADS;
}

static bool names_a_count(const struct sheet *sheet, const struct strlist *names)
{
    struct error ignored;
    for (size_t i = 0; i < names->count; i++) {
        int column = sheet_find(sheet, names->items[i], &ignored);
        if (column >= 0 && is_count(packing_header_read(&sheet->columns[column]).role))
            return true;
    }
    return false;
}

/* Whether the chosen rows differ in one of two columns, of which either may be -1. */
static bool rows_differ(struct sheet *sheet, const struct strlist *where, int one, int other)
{
    struct error ignored;
    AUTO(drop_readout_filter) struct readout_filter filter = {0};
    if (readout_filter_open(sheet, where, &filter, &ignored) < 0)
        return false;
    AUTO(drop_memory) char *first = NULL;
    while (sheet_next(sheet, &ignored) > 0) {
        if (!readout_filter_passes(&filter, sheet, NULL))
            continue;
        AUTO(drop_memory) char *cells = xformat("%s\n%s", one < 0 ? "" : sheet->cells[one],
                                                other < 0 ? "" : sheet->cells[other]);
        if (!first)
            first = TAKE(cells);
        else if (!str_equal(first, cells))
            return true;
    }
    return false;
}

static bool is_named(const char *column)
{
    return column && !str_equal(column, "none");
}

bool packing_table_detect(const char *path, const struct readout_request *request)
{
    static const char *const knob_words[] = {"clock", "freq", "hz", "cap", "limit"};
    if (is_named(request->jobs_column) || is_named(request->cores_column))
        return true;
    struct error ignored;
    AUTO(drop_sheet) struct sheet sheet = {0};
    if (readout_request_names_knobs(request) || request->as_repeats ||
        sheet_open(path, &request->sheet, &sheet, &ignored) < 0 ||
        names_a_count(&sheet, &request->params) || names_a_count(&sheet, &request->targets))
        return false;
    int jobs = -1, cores = -1;
    bool seen[ROLE_UNKNOWN + 1] = {false};
    bool knobbed = false;
    for (size_t i = 0; i < sheet.column_count; i++) {
        enum packing_role role = packing_header_read(&sheet.columns[i]).role;
        jobs = role == ROLE_JOBS && !request->jobs_column ? (int)i : jobs;
        cores = role == ROLE_CORES && !request->cores_column ? (int)i : cores;
        seen[role] = true;
        for (size_t word = 0; word < COUNT_OF(knob_words); word++)
            knobbed = knobbed || strcasestr(sheet.columns[i].header, knob_words[word]);
    }
    bool timed = seen[ROLE_TIME] || seen[ROLE_JOB_TIME] || seen[ROLE_ENERGY] ||
                 seen[ROLE_JOB_ENERGY] || is_named(request->columns[READING_TIME]) ||
                 is_named(request->columns[READING_ENERGY]);
    bool rated = seen[ROLE_PERF] || is_named(request->columns[READING_PERF]);
    if ((jobs < 0 && cores < 0) || (rated && !timed))
        return false;
    if (knobbed || request->params.count)
        return rows_differ(&sheet, &request->where, jobs, knobbed ? -1 : cores);
    return true;
}
