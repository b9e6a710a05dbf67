#include "sweep/readout_columns.h"

#include <string.h>

#include "base/text.h"
#include "sweep/readout_units.h"

const char *const reading_names[READING_COUNT] = {"clock", "cap",  "power",   "energy",
                                                  "perf",  "time", "achieved"};

/* The first wins; any two others are a doubt. */
static const char *const usual_names[READING_COUNT] = {
    [READING_CLOCK] = ("clock locked_clock nvml_gr_clock frequency freq gpu_freq gpu_frequency "
                       "cpu_freq cpu_frequency"),
    [READING_CAP] = "cap power_cap power_limit limit nvml_pwr_limit",
    [READING_POWER] = "power mean_power average_power avg_power power_draw nvml_power watts",
    [READING_ENERGY] = "energy nvml_energy",
    [READING_PERF] = "perf performance throughput tokens_per_s gflops tflops ns_per_day",
    [READING_TIME] = "elapsed runtime duration time time_per_epoch",
    [READING_ACHIEVED] = "achieved achieved_clock core_freq median_sm_clock",
};

bool header_has_word(const char *header, const char *words)
{
    AUTO(drop_memory) char *key = cell_key(header);
    AUTO(drop_strlist) struct strlist own = {0};
    AUTO(drop_strlist) struct strlist wanted = {0};
    strlist_split(&own, key, "_");
    strlist_split(&wanted, words, " ");
    for (size_t i = 0; i < own.count; i++)
        if (strlist_has(&wanted, own.items[i]))
            return true;
    return false;
}

static int claim(struct readout_columns *columns, const char *name, enum column_use use,
                 struct error *err)
{
    int place = sheet_require(&columns->sheet, name, err);
    if (place < 0)
        return -1;
    if (columns->roles[place].use != USE_NONE) {
        error_set(err, ERR_INPUT, "column '%s' is named for two purposes", name);
        return error_hint(err, "give each option a column of its own");
    }
    columns->roles[place].use = use;
    return place;
}

/* The first free column with one of the names, or -1. */
static int claim_first(struct readout_columns *columns, const char *names, enum column_use use)
{
    AUTO(drop_strlist) struct strlist list = {0};
    strlist_split(&list, names, " ");
    for (size_t n = 0; n < list.count; n++) {
        for (size_t i = 0; i < columns->sheet.column_count; i++) {
            if (columns->roles[i].use == USE_NONE &&
                cell_names_match(columns->sheet.columns[i].header, list.items[n])) {
                columns->roles[i].use = use;
                return (int)i;
            }
        }
    }
    return -1;
}

static int claim_usual(struct readout_columns *columns, enum reading reading, struct error *err)
{
    const struct sheet *sheet = &columns->sheet;
    int *found = &columns->readings[reading];
    if (columns->request->columns[reading])
        return 0;
    AUTO(drop_strlist) struct strlist names = {0};
    strlist_split(&names, usual_names[reading], " ");
    for (size_t n = 0; n < names.count && !(n == 1 && *found >= 0); n++) {
        for (size_t i = 0; i < sheet->column_count; i++) {
            if (columns->roles[i].use != USE_NONE ||
                !readout_units_is_called(&sheet->columns[i], names.items[n], reading))
                continue;
            if (*found >= 0) {
                error_set(err, ERR_INPUT, "%s: the %s may be column '%s' or column '%s'",
                          sheet->path, reading_names[reading], sheet->columns[*found].header,
                          sheet->columns[i].header);
                return error_hint(err, "choose with --%s-column", reading_names[reading]);
            }
            *found = (int)i;
            columns->roles[i].use = USE_READING;
        }
    }
    return 0;
}

static int claim_named(struct readout_columns *columns, struct error *err)
{
    const struct readout_request *request = columns->request;
    for (size_t i = 0; i < READING_COUNT; i++) {
        bool named = request->columns[i] && !str_equal(request->columns[i], "none");
        columns->readings[i] = named ? claim(columns, request->columns[i], USE_READING, err) : -1;
        if (named && columns->readings[i] < 0)
            return -1;
    }
    for (size_t i = 0; i < request->params.count; i++)
        if (claim(columns, request->params.items[i], USE_PARAM, err) < 0)
            return -1;
    for (size_t i = 0; i < request->targets.count; i++) {
        if (str_equal(request->targets.items[i], "none"))
            continue;
        int place = claim(columns, request->targets.items[i], USE_TARGET, err);
        if (place < 0)
            return -1;
        *APPEND(columns->targets, columns->target_count) = place;
    }
    return 0;
}

static void claim_targets(struct readout_columns *columns)
{
    columns->uuid = claim_first(columns, "gpu_uuid uuid", USE_OTHER);
    if (columns->request->targets.count > 0)
        return;
    int place =
        claim_first(columns, columns->ours ? "target" : "target node host hostname", USE_TARGET);
    if (place >= 0 || columns->uuid >= 0)
        *APPEND(columns->targets, columns->target_count) = place >= 0 ? place : columns->uuid;
}

static const struct knob *knob_called(const struct sheet_column *column)
{
    for (size_t i = 0; i < KNOB_COUNT; i++)
        if (cell_names_match(column->name, knobs[i].name))
            return &knobs[i];
    return NULL;
}

/* In our own CSV, the settings stand before the first figure. */
static void claim_settings(struct readout_columns *columns)
{
    const struct sheet *sheet = &columns->sheet;
    bool before_figures = columns->ours;
    for (size_t i = 0; i < sheet->column_count; i++) {
        const char *header = sheet->columns[i].header;
        const struct knob *knob = knob_called(&sheet->columns[i]);
        enum reading reading = knob && knob->kind == KNOB_IS_CAP ? READING_CAP : READING_CLOCK;
        before_figures &= !cell_names_match(header, "achieved_mhz") &&
                          !header_has_word(header, "perf ci95 boundary estimated");
        if (columns->roles[i].use != USE_NONE)
            continue;
        if (knob && !columns->request->columns[reading])
            columns->roles[i] = (struct column_role){.use = USE_KNOB, .knob = knob};
        else if (before_figures && !knob && header[0])
            columns->roles[i].use = USE_PARAM;
    }
}

static bool has_knob(const struct readout_columns *columns, enum knob_kind kind)
{
    for (size_t i = 0; i < columns->sheet.column_count; i++)
        if (columns->roles[i].knob && columns->roles[i].knob->kind == kind)
            return true;
    return false;
}

static int claim_readings(struct readout_columns *columns, struct error *err)
{
    const int *at = columns->readings;
    if ((!has_knob(columns, KNOB_IS_CLOCK) && claim_usual(columns, READING_CLOCK, err) < 0) ||
        (!has_knob(columns, KNOB_IS_CAP) && claim_usual(columns, READING_CAP, err) < 0))
        return -1;
    for (size_t i = 0; i < columns->sheet.column_count; i++)
        if (columns->roles[i].use == USE_NONE &&
            strlist_has(&columns->sheet.parameters, columns->sheet.columns[i].header))
            columns->roles[i].use = USE_PARAM;
    if (at[READING_POWER] >= 0 && at[READING_ENERGY] >= 0) {
        error_set(err, ERR_INPUT, "--power-column and --energy-column both give the power");
        return error_hint(err, "keep one of them");
    }
    if (claim_usual(columns, READING_ACHIEVED, err) < 0 ||
        (at[READING_ENERGY] < 0 && claim_usual(columns, READING_POWER, err) < 0) ||
        (at[READING_POWER] < 0 && claim_usual(columns, READING_ENERGY, err) < 0) ||
        (at[READING_TIME] < 0 && claim_usual(columns, READING_PERF, err) < 0))
        return -1;
    columns->perf_from_time = at[READING_PERF] < 0;
    bool needs_time = columns->perf_from_time || at[READING_ENERGY] >= 0;
    if (needs_time && claim_usual(columns, READING_TIME, err) < 0)
        return -1;
    columns->has_perf = at[READING_PERF] >= 0 || at[READING_TIME] >= 0;
    return 0;
}

static int lacks(const struct sheet *sheet, const char *what, const char *options,
                 struct error *err)
{
    AUTO(drop_strlist) struct strlist headers = {0};
    for (size_t i = 0; i < sheet->column_count; i++)
        strlist_add(&headers, sheet->columns[i].header);
    AUTO(drop_memory) char *list = strlist_join(&headers, ", ");
    error_set(err, ERR_INPUT, "%s: cannot tell which column holds %s, among: %.300s", sheet->path,
              what, list);
    return error_hint(err, "name it with %s", options);
}

static int check_complete(const struct readout_columns *columns, struct error *err)
{
    const struct sheet *sheet = &columns->sheet;
    const int *at = columns->readings;
    bool has_setting = false, has_spare = false;
    for (size_t i = 0; i < sheet->column_count; i++) {
        has_setting |= columns->roles[i].use == USE_KNOB || columns->roles[i].use == USE_PARAM;
        has_spare |= columns->roles[i].use == USE_NONE && sheet->columns[i].header[0];
    }
    if (!has_setting)
        return lacks(sheet, "the setting", "--clock-column, --cap-column or --param-column", err);
    if (at[READING_POWER] < 0 && at[READING_ENERGY] < 0)
        return lacks(sheet, "the power", "--power-column or --energy-column", err);
    if (at[READING_ENERGY] >= 0 && at[READING_TIME] < 0)
        return lacks(sheet, "the time in which the energy was used", "--time-column", err);
    if (at[READING_PERF] < 0 && at[READING_TIME] < 0 && has_spare &&
        !columns->request->columns[READING_PERF])
        return lacks(sheet, "the performance",
                     "--perf-column, or --time-column for a time; --perf-column none fits only "
                     "the power",
                     err);
    return 0;
}

/* Says which knob the column of clocks or caps sets. */
static int choose_knob(struct readout_columns *columns, enum reading reading, struct error *err)
{
    int place = columns->readings[reading];
    if (place < 0)
        return 0;
    const struct sheet_column *column = &columns->sheet.columns[place];
    const char *wanted = columns->request->knob;
    bool clock = reading == READING_CLOCK;
    enum knob_kind kind = clock ? KNOB_IS_CLOCK : KNOB_IS_CAP;
    bool cpu = wanted ? str_starts(wanted, "cpu") : header_has_word(column->header, "cpu uncore");
    const struct knob *knob = knob_named(wanted ? wanted : "");
    if (!wanted)
        knob = clock && header_has_word(column->header, "uncore") ? &knobs[KNOB_CPU_UNCORE] : NULL;
    if (!knob || knob->kind != kind)
        knob = clock ? &knobs[cpu ? KNOB_CPU_CLOCK : KNOB_GPU_CLOCK]
                     : &knobs[cpu ? KNOB_CPU_POWER_CAP : KNOB_GPU_POWER_CAP];
    for (size_t i = 0; i < columns->sheet.column_count; i++) {
        if (columns->roles[i].knob == knob) {
            error_set(err, ERR_INPUT, "columns '%s' and '%s' would both be %s", column->header,
                      columns->sheet.columns[i].header, knob->name);
            return error_hint(err, "say with --knob which knob the first one is");
        }
    }
    columns->roles[place] = (struct column_role){.use = USE_KNOB, .knob = knob};
    if (!wanted && !header_has_word(column->header, "cpu uncore gpu nvml"))
        sheet_note(&columns->sheet, "'%s' is taken to be %s; --knob cpu changes that",
                   column->header, knob->name);
    return 0;
}

static int check_knob_option(const struct readout_columns *columns, struct error *err)
{
    const char *wanted = columns->request->knob;
    const struct knob *knob = NULL;
    if (!wanted)
        return 0;
    if (!str_equal(wanted, "gpu") && !str_equal(wanted, "cpu") && knob_find(wanted, &knob, err) < 0)
        return error_wrap(err, "--knob");
    for (size_t i = 0; i < columns->sheet.column_count; i++)
        if (columns->roles[i].knob && str_starts(columns->roles[i].knob->name, wanted))
            return 0;
    error_set(err, ERR_INPUT, "%s has no column for --knob %s", columns->sheet.path, wanted);
    return error_hint(err, "name it with --clock-column or --cap-column");
}

int readout_columns_open(const char *path, const struct readout_request *request,
                         struct readout_columns *out, struct error *err)
{
    out->request = request;
    if (sheet_open(path, &request->sheet, &out->sheet, err) < 0)
        return -1;
    out->roles = xcalloc(out->sheet.column_count + 1, sizeof *out->roles);
    if (claim_named(out, err) < 0)
        return -1;
    out->ours = claim_first(out, "power_ci95_w", USE_OTHER) >= 0;
    out->boundary = claim_first(out, "boundary", USE_OTHER);
    out->estimated = claim_first(out, "estimated", USE_OTHER);
    claim_targets(out);
    claim_settings(out);
    if (claim_readings(out, err) < 0 || choose_knob(out, READING_CLOCK, err) < 0 ||
        choose_knob(out, READING_CAP, err) < 0 || check_complete(out, err) < 0 ||
        check_knob_option(out, err) < 0)
        return -1;
    return readout_units_open(out, err);
}

void drop_readout_columns(struct readout_columns *columns)
{
    drop_sheet(&columns->sheet);
    free(columns->roles);
    free(columns->targets);
}
