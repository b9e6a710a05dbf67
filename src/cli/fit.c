/* fit: the power model and the best settings, from a table or a stored sweep. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/quantity.h"
#include "cli/advice_args.h"
#include "cli/advice_view.h"
#include "cli/commands.h"
#include "cli/packing_view.h"
#include "cli/sweep_view.h"
#include "store/saved.h"
#include "sweep/answer.h"
#include "sweep/packing_detect.h"
#include "sweep/packing_mix.h"
#include "sweep/packing_table.h"
#include "sweep/readout_table.h"

struct fit_args {
    struct advice_args advice;
    const char *window, *save;
    struct strlist mix;
    struct readout_request table;
};

#define TEXT_OPTION(option, value, field, words)                                                   \
    {                                                                                              \
        .name = (option), .value_name = (value), .help = (words), OPT_TEXT(struct fit_args, field) \
    }
#define COLUMN_OPTION(option, reading, words)                                                      \
    TEXT_OPTION(option, "COL", table.columns[reading], words)
#define UNIT_OPTION(option, reading, words) TEXT_OPTION(option, "UNIT", table.units[reading], words)

static const struct option_spec fit_options[] = {
    TEXT_OPTION("overhead-w", "WATTS", advice.overhead_w,
                "What the rest of the node adds to each target's power"),
    TEXT_OPTION("pue", "X", advice.pue, "The facility's power over that of its nodes"),
    TEXT_OPTION("max-slowdown", "PCT", advice.max_slowdown_pct,
                "Recommend a setting that loses at most this much speed"),
    TEXT_OPTION("power-budget-w", "WATTS", advice.power_budget_w,
                "Share this among the targets, so that the slowest is fastest"),
    {.name = "objective",
     .value_name = "GOAL",
     .help = "What to recommend for: efficiency, edp or ed2p (default: as swept, else efficiency)",
     .choices = objective_names,
     OPT_TEXT(struct fit_args, advice.objective)},
    {.name = "wall-power",
     .help = "Answer with the power that recorded meters saw at the wall",
     OPT_FLAG(struct fit_args, advice.wall_power)},
    {.name = "keep-plateau",
     .help = "Fit the model also to the points at the power limit",
     OPT_FLAG(struct fit_args, advice.keep_plateau)},
    TEXT_OPTION("window", "TIME", window,
                "Of packings: the fixed time that holds a run, then idling"),
    {.name = "mix",
     .value_name = "KEY=VALUE:JOBS",
     .help = "Of packings: so many jobs of one workload in a mix, whose energy is added up",
     OPT_LIST(struct fit_args, mix)},
    TEXT_OPTION("save", "NAME", save, "Keep the answer in the workspace, for the report"),
    {.name = "node-power",
     .help = "The table's power is that of the whole node, not of a device",
     OPT_FLAG(struct fit_args, table.node_power)},
    COLUMN_OPTION("clock-column", READING_CLOCK, "The clock that was set (else clock_mhz)"),
    COLUMN_OPTION("cap-column", READING_CAP, "The power cap that was set (else cap_w)"),
    TEXT_OPTION("knob", "NAME", table.knob,
                "Whose clock or cap that is: gpu (the default), cpu or cpu-uncore"),
    COLUMN_OPTION("power-column", READING_POWER, "The mean power (else power_w)"),
    COLUMN_OPTION("energy-column", READING_ENERGY, "A run's energy, to divide by its time"),
    COLUMN_OPTION("perf-column", READING_PERF, "The performance; more is better (else perf)"),
    COLUMN_OPTION("time-column", READING_TIME, "A run's time; the performance is 1 / time"),
    COLUMN_OPTION("achieved-column", READING_ACHIEVED, "The clock that the device really ran at"),
    TEXT_OPTION("jobs-column", "COL", table.jobs_column, "The jobs that ran at once (else jobs)"),
    TEXT_OPTION("cores-column", "COL", table.cores_column, "The cores of each job (else cores)"),
    {.name = "target-column",
     .value_name = "COL",
     .help = "The node or device; give it twice for both (else target, node or host)",
     OPT_LIST(struct fit_args, table.targets)},
    {.name = "param-column",
     .value_name = "COL",
     .help = "A further part of the setting, such as a batch size",
     OPT_LIST(struct fit_args, table.params)},
    {.name = "where",
     .value_name = "COL=VALUE",
     .help = "Read only the rows with this value",
     OPT_LIST(struct fit_args, table.where)},
    {.name = "as-repeats",
     .help = "Average the rows of one setting, whatever else differs",
     OPT_FLAG(struct fit_args, table.as_repeats)},
    UNIT_OPTION("clock-unit", READING_CLOCK, "Of clocks that name none (else MHz)"),
    UNIT_OPTION("achieved-unit", READING_ACHIEVED, "Of achieved clocks that name none (else MHz)"),
    UNIT_OPTION("cap-unit", READING_CAP, "Of caps that name none (else W)"),
    UNIT_OPTION("power-unit", READING_POWER, "Of powers that name none (else W)"),
    UNIT_OPTION("energy-unit", READING_ENERGY, "Of energies that name none (else J)"),
    UNIT_OPTION("time-unit", READING_TIME, "Of times that name none (else s)"),
    UNIT_OPTION("perf-unit", READING_PERF,
                "Of the performance; one that the file names is converted"),
    SHEET_NUMBER_OPTIONS(struct fit_args, table.sheet),
    {0},
};

static int read_request(const struct fit_args *args, struct advice_request *out, struct error *err)
{
    if (saved_check_name(args->save, err) < 0 || advice_args_read(&args->advice, out, err) < 0)
        return -1;
    int64_t window_ns = 0;
    if (args->window && parse_duration_ns(args->window, &window_ns, err) < 0)
        return error_wrap(err, "--window");
    out->window_s = (double)window_ns / NS_PER_S;
    if (args->window && window_ns <= 0) {
        error_set(err, ERR_INPUT, "--window must be longer than 0 s");
        return error_hint(err, "give the time that a node is paid for, such as 1h");
    }
    return 0;
}

/* Does what the options ask of packings alone, and refuses them for any other answer. */
static int add_mix(const struct fit_args *args, json_t *answer, struct error *err)
{
    if (str_equal(json_get_text(answer, "kind"), "packing"))
        return args->mix.count ? packing_mix_add(answer, &args->mix, err) : 0;
    if (!args->window && !args->mix.count)
        return 0;
    error_set(err, ERR_INPUT, "--%s is for job packings, and these runs are of other settings",
              args->window ? "window" : "mix");
    return error_hint(err, "leave it out, or name a table's jobs with --jobs-column");
}

static int finish_answer(const struct invocation *call, json_t *answer, struct error *err)
{
    const struct fit_args *args = call->args;
    const char *campaign = json_get_text(answer, "campaign");
    if (add_mix(args, answer, err) < 0)
        return -1;
    return args->save ? saved_put(call->workspace, SAVED_FIT, args->save,
                                  campaign ? campaign : call->operands.items[0], answer, err)
                      : 0;
}

static int fit_table(const struct invocation *call, const struct advice_request *request,
                     struct error *err)
{
    const char *path = call->operands.items[0];
    struct readout_request table = ((const struct fit_args *)call->args)->table;
    table.adds_pue = !isnan(request->pue);
    AUTO(drop_readout) struct readout readout = {0};
    AUTO(drop_json) json_t *answer = NULL;
    if (readout_table_read(path, &table, &readout, err) < 0 ||
        advice_make(&readout, request, &answer, err) < 0 || finish_answer(call, answer, err) < 0)
        return -1;
    advice_print(answer, call->format);
    return EXIT_FINE;
}

static int fit_packing(const struct invocation *call, const struct advice_request *request,
                       struct error *err)
{
    const struct readout_request *table = &((const struct fit_args *)call->args)->table;
    AUTO(drop_packing_data) struct packing_data data = {0};
    AUTO(drop_json) json_t *answer = NULL;
    if (packing_table_read(call->operands.items[0], table, &data, err) < 0)
        return -1;
    for (size_t i = 0; i < data.row_count && table->node_power; i++)
        data.rows[i].boundary = PACKING_NODE;
    if (packing_make(&data, request, &answer, err) < 0 || finish_answer(call, answer, err) < 0)
        return -1;
    packing_print(answer, call->format);
    return EXIT_FINE;
}

/* A campaign's id starts with its date. A file of that name comes first. */
static bool names_a_sweep(const char *name)
{
    bool like_id = name[0] >= '0' && name[0] <= '9' && !strpbrk(name, "./");
    return (like_id || str_equal(name, "last")) && !file_exists(name);
}

static int fit_sweep(const struct invocation *call, const struct advice_request *request,
                     struct error *err)
{
    const char *name = call->operands.items[0];
    const struct readout_request *table = &((const struct fit_args *)call->args)->table;
    if (readout_request_selects(table) || table->node_power) {
        error_set(err, ERR_INPUT, "'%s' is no file, and a stored sweep has no rows or columns",
                  name);
        return error_hint(err, "leave those options out, or save it with --format csv first");
    }
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_json) json_t *answer = NULL;
    if (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0 ||
        sweep_answer(&workspace, name, request, &answer, err) < 0 ||
        finish_answer(call, answer, err) < 0)
        return -1;
    sweep_print(answer, call->format);
    return EXIT_FINE;
}

static int fit_main(const struct invocation *call, struct error *err)
{
    struct advice_request request;
    if (read_request(call->args, &request, err) < 0)
        return -1;
    const struct readout_request *table = &((const struct fit_args *)call->args)->table;
    const char *name = call->operands.items[0];
    if (names_a_sweep(name))
        return fit_sweep(call, &request, err);
    if (request.objective == OBJECTIVE_AS_SWEPT)
        request.objective = OBJECTIVE_EFFICIENCY;
    if (request.wall_power) {
        error_set(err, ERR_INPUT, "--wall-power is for a stored sweep, and '%s' is a file", name);
        return error_hint(err, "if its power is that of whole nodes, say --node-power");
    }
    if (packing_table_detect(name, table))
        return fit_packing(call, &request, err);
    return fit_table(call, &request, err);
}

const struct command fit_command = {
    .name = "fit",
    .summary = "Find the best clock, power cap or packing from a table or a stored sweep",
    .operands = "FILE|CAMPAIGN",
    .details = "FILE has a row for each run: CSV, JSON Lines, Parquet or a Kernel Tuner cache.\n"
               "With the columns clock_mhz, power_w and perf, it needs no option.\n"
               "A column option takes 'none' for a column that should not be read.\n"
               "CAMPAIGN is a sweep's id, the start of one, or 'last'.\n",
    .example = "fit clocks.csv --overhead-w 150 --max-slowdown 5",
    .options = fit_options,
    .args_size = sizeof(struct fit_args),
    .min_operands = 1,
    .max_operands = 1,
    .csv = true,
    .workspace = true,
    .run = fit_main,
};
