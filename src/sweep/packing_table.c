#include "sweep/packing_table.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "sweep/packing_cells.h"
#include "sweep/packing_review.h"
#include "sweep/packing_setting.h"
#include "sweep/readout_filter.h"

#define S_PER_H 3600
#define ROW_LIMIT 100000

struct reader {
    struct packing_sheet table;
    struct readout_filter filter;
    struct packing_data *data;
    struct packing_cell cells[ROLE_SINGLE_COUNT]; /* of the current row */
    json_t *targets; /* from each name in lower case to its first spelling */
    struct packing_review review;
    bool nameless; /* the target column is empty so far */
};

static void drop_reader(struct reader *reader)
{
    drop_packing_sheet(&reader->table);
    drop_readout_filter(&reader->filter);
    json_decref(reader->targets);
    drop_packing_review(&reader->review);
}

static bool has(const struct reader *reader, enum packing_role role)
{
    return reader->table.place[role] >= 0;
}

static double measured(const struct reader *reader, enum packing_role role)
{
    return packing_cell_measured(reader->cells[role]);
}

static double first_known(double preferred, double otherwise)
{
    return isnan(preferred) ? otherwise : preferred;
}

static char *list_unknown(const struct reader *reader)
{
    struct text list = {0};
    const struct sheet *sheet = &reader->table.sheet;
    for (size_t i = 0; i < sheet->column_count; i++)
        if (reader->table.headers[i].role == ROLE_UNKNOWN && sheet->columns[i].header[0])
            text_format(&list, "%s'%s'", list.length ? ", " : "", sheet->columns[i].header);
    return text_take(&list);
}

static int check_columns(struct reader *reader, struct error *err)
{
    struct sheet *sheet = &reader->table.sheet;
    AUTO(drop_memory) char *unknown = list_unknown(reader);
    bool energy = has(reader, ROLE_ENERGY) || has(reader, ROLE_JOB_ENERGY);
    bool timed =
        has(reader, ROLE_TIME) || has(reader, ROLE_JOB_TIME) || (energy && has(reader, ROLE_POWER));
    bool counted = has(reader, ROLE_JOBS) || has(reader, ROLE_CORES);
    if (!counted || !timed) {
        error_set(err, ERR_INPUT, "%s has %s%s%s", sheet->path,
                  counted ? "no column of run times, nor both energy and power"
                          : "no column of jobs or cores",
                  *unknown ? "; not understood: " : "", unknown);
        return error_hint(err, "name the columns jobs, cores, and two of elapsed_s, power_w and "
                               "energy_wh, or give --time-column and its like");
    }
    if (*unknown)
        sheet_note(sheet, "these columns are not read: %s", unknown);
    if (!has(reader, ROLE_JOBS))
        sheet_note(sheet, "there is no column 'jobs', so each row is taken to be one job");
    if ((has(reader, ROLE_HOUR_POWER) || has(reader, ROLE_HOUR_ENERGY)) &&
        reader->data->window_s == 0)
        reader->data->window_s = S_PER_H;
    return 0;
}

static int fail_on_cell(struct reader *reader, enum packing_role role, const char *cause,
                        const char *remedy, struct error *err)
{
    error_set_(err, ERR_INPUT, "%s", cause);
    error_hint_(err, "%s", remedy);
    return sheet_blame_cell(&reader->table.sheet, (size_t)reader->table.place[role], err);
}

static int read_target(struct reader *reader, const char **out, struct error *err)
{
    *out = NULL;
    if (!has(reader, ROLE_TARGET))
        return 0;
    const char *cell = reader->table.sheet.cells[reader->table.place[ROLE_TARGET]];
    bool missing = cell_is_missing(cell);
    if (missing ? json_object_size(reader->targets) > 0 : reader->nameless)
        return fail_on_cell(reader, ROLE_TARGET, "some rows name a server, and some do not",
                            "fill it in on every row, or remove the column", err);
    reader->nameless = missing;
    if (missing)
        return 0;
    AUTO(drop_memory) char *folded = xstrdup(cell);
    if (!cell_to_ascii(cell, folded, strlen(cell) + 1))
        memcpy(folded, cell, strlen(cell) + 1);
    for (char *at = folded; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (!json_object_get(reader->targets, folded))
        json_put_text(reader->targets, folded, cell);
    *out = json_get_text(reader->targets, folded);
    return 0;
}

static void add_idle(struct reader *reader, const char *target)
{
    double over_run_w = measured(reader, ROLE_ENERGY) / measured(reader, ROLE_TIME);
    double over_hour_w = first_known(measured(reader, ROLE_HOUR_POWER),
                                     measured(reader, ROLE_HOUR_ENERGY) / S_PER_H);
    double power_w =
        first_known(first_known(measured(reader, ROLE_POWER), measured(reader, ROLE_IDLE_POWER)),
                    first_known(over_run_w, over_hour_w));
    if (isnan(power_w))
        packing_review_warn(&reader->review,
                            " is left out: it has no jobs, and gives no idle power");
    packing_add_idle(reader->data, target, power_w);
}

/* A column of idle power says the same on each row, which is one measurement and not many. */
static void add_idle_once(struct packing_data *data, const char *target, double power_w)
{
    for (size_t i = data->idle_count; !isnan(power_w) && i-- > 0;)
        if (data->idles[i].power_w == power_w && str_equal(data->idles[i].target, target))
            return;
    packing_add_idle(data, target, power_w);
}

static int read_shape(struct reader *reader, struct packing_row *row, struct error *err)
{
    const struct packing_cell *cells = reader->cells;
    if (packing_sheet_setting(&reader->table, row->setting, err) < 0)
        return -1;
    row->jobs = first_known(cells[ROLE_JOBS].value, 1);
    row->threads = cells[ROLE_THREADS].value;
    row->cores = first_known(cells[ROLE_CORES].value, has(reader, ROLE_CORES) ? NAN : row->threads);
    enum packing_role counter = has(reader, ROLE_CORES) ? ROLE_CORES : ROLE_THREADS;
    if (has(reader, counter) && !(row->cores > 0))
        return fail_on_cell(reader, counter, "a row with jobs needs their cores",
                            "give the cores of each job; an idle row has 0 jobs", err);
    const char *smt = json_get_text(row->setting, "smt");
    if (row->threads < row->cores)
        return fail_on_cell(reader, ROLE_THREADS, "a job has fewer threads than cores",
                            "count all the threads of a job, or use a column 'smt' of on and off",
                            err);
    if (row->threads > row->cores && str_equal(smt, "off"))
        return fail_on_cell(reader, ROLE_THREADS, "a job has more threads than cores without SMT",
                            "correct its threads, cores or smt", err);
    if (isnan(row->threads) && str_equal(smt, "on"))
        sheet_note(&reader->table.sheet, "with smt on, a core is taken to run two threads");
    row->threads = first_known(row->threads, row->cores * (str_equal(smt, "on") ? 2 : 1));
    double ratio = row->threads / row->cores;
    if (ratio > 1 ? ratio == floor(ratio) : str_equal(smt, "off"))
        row->threads_per_core = ratio;
    if (ratio > 1)
        json_put_text(row->setting, "smt", "on");
    if (ratio > 1 && ratio != 2)
        json_put_integer(row->setting, "threads", (int64_t)row->threads);
    json_put_integer(row->setting, "jobs", (int64_t)row->jobs);
    if (!isnan(row->cores))
        json_put_integer(row->setting, "cores", (int64_t)row->cores);
    return 0;
}

static void read_measurements(const struct reader *reader, struct packing_row *row)
{
    double delay_s = (row->jobs - 1) * first_known(json_get_number(row->setting, "stagger"), 0);
    double power_w = measured(reader, ROLE_POWER);
    double job_time_s = measured(reader, ROLE_JOB_TIME);
    row->energy_j =
        first_known(measured(reader, ROLE_JOB_ENERGY) * row->jobs, measured(reader, ROLE_ENERGY));
    row->elapsed_s = first_known(measured(reader, ROLE_TIME),
                                 first_known(row->energy_j / power_w, job_time_s + delay_s));
    row->energy_j = first_known(row->energy_j, power_w * row->elapsed_s);
    row->job_time_s =
        first_known(job_time_s, row->elapsed_s > delay_s ? row->elapsed_s - delay_s : NAN);
    row->active_energy_j = measured(reader, ROLE_JOB_ACTIVE_ENERGY) * row->jobs;
    row->rate = measured(reader, ROLE_PERF) / row->jobs * row->elapsed_s / row->job_time_s;
}

static const char *cell_of(const struct reader *reader, enum packing_role role)
{
    return has(reader, role) ? reader->table.sheet.cells[reader->table.place[role]] : "";
}

static int read_provenance(struct reader *reader, struct packing_row *row, struct error *err)
{
    const char *boundary = cell_of(reader, ROLE_BOUNDARY);
    const char *estimated = cell_of(reader, ROLE_ESTIMATED);
    reader->data->estimated |= cell_names_match(estimated, "true") ||
                               cell_names_match(estimated, "yes") || str_equal(estimated, "1");
    if (cell_names_match(boundary, "device"))
        row->boundary = PACKING_DEVICE;
    else if (cell_names_match(boundary, "node"))
        row->boundary = PACKING_NODE;
    else if (!cell_is_missing(boundary))
        return fail_on_cell(reader, ROLE_BOUNDARY, "it is neither device nor node",
                            "give the power as it was metered; --pue leads to the facility's", err);
    return 0;
}

static bool says_idle(const char *cell)
{
    return cell_names_match(cell, "idle") || cell_names_match(cell, "baseline");
}

/* An idle row serves every packing and workload, so only what it does state can rule it out. */
static bool is_chosen(struct reader *reader)
{
    const struct sheet *sheet = &reader->table.sheet;
    const char *count = cell_of(reader, has(reader, ROLE_JOBS) ? ROLE_JOBS : ROLE_CORES);
    struct cell_number number;
    bool idle = says_idle(count) || (cell_read_number(count, &number) &&
                                     (number.with_point == 0 || number.with_comma == 0));
    AUTO(drop_memory) bool *excused = xcalloc(sheet->column_count, sizeof *excused);
    for (size_t i = 0; idle && i < sheet->column_count; i++) {
        enum packing_role role = reader->table.headers[i].role;
        excused[i] = (role >= ROLE_JOBS && role <= ROLE_THREADS) ||
                     cell_is_missing(sheet->cells[i]) || says_idle(sheet->cells[i]);
    }
    return readout_filter_passes(&reader->filter, sheet, excused);
}

static int read_row(struct reader *reader, struct error *err)
{
    const char *target;
    if (packing_sheet_numbers(&reader->table, reader->cells, err) < 0 ||
        read_target(reader, &target, err) < 0)
        return -1;
    double jobs = reader->cells[ROLE_JOBS].value;
    if (has(reader, ROLE_JOBS) && isnan(jobs))
        return fail_on_cell(reader, ROLE_JOBS, "the row has no number of jobs",
                            "fill it in on every row; an idle row has 0", err);
    if (jobs == 0 || (isnan(jobs) && reader->cells[ROLE_CORES].value == 0)) {
        add_idle(reader, target);
        return 0;
    }
    add_idle_once(reader->data, target, measured(reader, ROLE_IDLE_POWER));
    struct packing_row *row = packing_add_row(reader->data, target, json_object());
    if (read_shape(reader, row, err) < 0 || read_provenance(reader, row, err) < 0)
        return -1;
    read_measurements(reader, row);
    if (isnan(row->elapsed_s)) {
        AUTO(drop_memory) char *name = packing_row_name(row);
        packing_review_warn(&reader->review,
                            " (%s) is left out: it has no time, nor both energy and power", name);
        free(row->target);
        json_decref(row->setting);
        reader->data->row_count--;
        return 0;
    }
    packing_review_row(&reader->review, reader->cells, row);
    return 0;
}

int packing_table_read(const char *path, const struct readout_request *request,
                       struct packing_data *out, struct error *err)
{
    AUTO(drop_reader) struct reader reader = {.data = out, .targets = json_object()};
    struct sheet *sheet = &reader.table.sheet;
    if (packing_sheet_open(path, request, &reader.table, err) < 0 ||
        readout_filter_open(sheet, &request->where, &reader.filter, err) < 0 ||
        check_columns(&reader, err) < 0)
        return -1;
    reader.review = packing_review_new(&reader.table, &out->warnings);
    for (int status; (status = sheet_next(sheet, err)) != 0;) {
        if (status < 0 || (is_chosen(&reader) && read_row(&reader, err) < 0))
            return -1;
        if (out->row_count + out->idle_count > ROW_LIMIT) {
            error_set(err, ERR_INPUT, "%s has more than %d rows", sheet->path, ROW_LIMIT);
            return error_hint(err, "give one row for each run, not for each reading of a meter");
        }
    }
    if (readout_filter_check(&reader.filter, sheet, err) < 0)
        return -1;
    if (has(&reader, ROLE_PERF) && !out->rate_unit) {
        const char *unit = reader.table.numbers[reader.table.place[ROLE_PERF]].unit;
        out->rate_unit = xstrdup(*unit ? unit : NULL);
    }
    packing_review_idles(out);
    strlist_add_all(&out->notes, &sheet->notes);
    return 0;
}
