#include "cli/commands.h"

#include <math.h>

#include "base/suggest.h"
#include "cli/knob_view.h"
#include "knob/helper.h"
#include "knob/hold.h"
#include "knob/recovery.h"

struct knob_args {
    struct strlist gpus;
    const char *restore_clock;
    bool all, dry_run;
};

static const struct option_spec knob_options[] = {
    {.name = "gpu",
     .value_name = "UUID|INDEX",
     .help = "Only this GPU, instead of all that are visible; repeatable",
     OPT_LIST(struct knob_args, gpus)},
    {.name = "all",
     .help = "With restore: also undo what 'knob set' left",
     OPT_FLAG(struct knob_args, all)},
    {.name = "restore-clock",
     .value_name = "CLOCK",
     .help = "Restore GPU clocks by locking them here, not by unlocking them",
     OPT_TEXT(struct knob_args, restore_clock)},
    {.name = "dry-run",
     .help = "Show what would change, and change nothing",
     OPT_FLAG(struct knob_args, dry_run)},
    {0},
};

struct session {
    const struct knob_args *args;
    enum format format;
    double restore_mhz;
    struct host *host;
    struct gpus gpus;     /* those meant */
    struct error no_gpus; /* why there are none */
    struct knob_hold *hold;
    json_t *answer;
};

static void drop_session(struct session *session)
{
    drop_knob_hold(&session->hold);
    json_decref(session->answer);
    drop_gpus(&session->gpus);
    drop_host(&session->host);
}

/* Fails only if --gpu names one that is not there. */
static int choose_gpus(struct session *session, struct error *err)
{
    const struct strlist *words = &session->args->gpus;
    struct gpus *gpus = &session->gpus;
    if (gpus_list(session->host, gpus, &session->no_gpus) < 0) {
        gpus_blame_driver(session->host, 0, &session->no_gpus);
        *err = session->no_gpus;
        return words->count ? -1 : 0;
    }
    error_set(&session->no_gpus, ERR_UNAVAILABLE, "no GPU is visible");
    error_hint(&session->no_gpus, "check CUDA_VISIBLE_DEVICES, and inside a job --gres");
    if (!words->count)
        return 0;
    AUTO(drop_memory) bool *chosen = xcalloc(gpus->count, sizeof *chosen);
    for (size_t i = 0; i < words->count; i++) {
        const struct gpu *gpu = NULL;
        if (gpus_find(gpus, words->items[i], &gpu, err) < 0)
            return -1;
        chosen[gpu - gpus->items] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < gpus->count; i++)
        if (chosen[i])
            gpus->items[kept++] = gpus->items[i];
    gpus->count = kept;
    drop_strlist(&gpus->problems);
    return 0;
}

static int start_hold(struct session *session, const char *purpose, struct error *err)
{
    if (knob_hold_start(session->host, purpose, &session->hold, err) < 0)
        return -1;
    return isnan(session->restore_mhz)
               ? 0
               : knob_hold_restore_clock(session->hold, session->restore_mhz, err);
}

static bool is_meant(const struct session *session, const char *key)
{
    for (size_t i = 0; i < session->gpus.count; i++)
        for (int k = 0; k < KNOB_COUNT; k++)
            if (knobs[k].per_gpu &&
                str_equal(knob_journal_key(&knobs[k], &session->gpus.items[i]).text, key))
                return true;
    return !session->args->gpus.count;
}

/* True if rackdyno-knob may have work. */
static bool foresee(const struct session *session, json_t *reports)
{
    AUTO(drop_strlist) struct strlist keys = {0};
    struct caller caller = {.restricted = helper_needs_sudo(session->host), .uid = geteuid()};
    struct recovery recovery = {.caller = &caller, .all = session->args->all};
    bool work = false;
    knob_journal_list(session->host, &keys);
    for (size_t i = 0; i < keys.count; i++)
        if (is_meant(session, keys.items[i]))
            work |= recovery_foresee(session->host, &recovery, keys.items[i], reports);
    return work;
}

/* It starts rackdyno-knob, and so perhaps sudo, only if there is something to restore. */
static int recover(struct session *session, json_t *reports, struct error *err)
{
    if (!foresee(session, reports) || session->args->dry_run)
        return 0;
    if (start_hold(session, "knob restore", err) < 0)
        return -1;
    json_array_clear(reports);
    bool all = session->args->all;
    for (size_t i = 0; i < session->gpus.count && session->args->gpus.count; i++)
        if (knob_hold_recover(session->hold, all, &session->gpus.items[i], reports, err) < 0)
            return -1;
    if (!session->args->gpus.count && knob_hold_recover(session->hold, all, NULL, reports, err) < 0)
        return -1;
    drop_knob_hold(&session->hold);
    return 0;
}

/* Every command first restores what dead owners left, but does not depend on it. */
static void recover_in_passing(struct session *session)
{
    AUTO(drop_json) json_t *reports = json_array();
    struct error cause;
    if (recover(session, reports, &cause) == 0) {
        knob_print_reports(reports, false, stderr);
        return;
    }
    drop_knob_hold(&session->hold);
    error_wrap(&cause, "cannot restore what a dead owner left");
    cli_report("warning", &cause);
}

static int run_restore(struct session *session, struct error *err)
{
    json_t *reports = json_put_array(session->answer, "knobs");
    if ((session->args->gpus.count && choose_gpus(session, err) < 0) ||
        recover(session, reports, err) < 0)
        return -1;
    if (session->format == FORMAT_JSON)
        cli_print_json(session->answer, stdout);
    else
        knob_print_reports(reports, true, stdout);
    for (size_t i = 0; i < json_array_size(reports); i++)
        if (json_get_text(json_array_get(reports, i), "reason"))
            return EXIT_UNFINISHED;
    return EXIT_FINE;
}

static json_t *add_row(const struct session *session, const struct knob *knob,
                       const struct gpu *gpu)
{
    json_t *row = json_append_object(json_object_get(session->answer, "knobs"));
    json_put_text(row, "knob", knob->name);
    json_object_set_new(row, "gpu", gpu ? json_integer(gpu->node_index) : json_null());
    json_put_text(row, "uuid", gpu ? gpu->uuid : NULL);
    json_put_text(row, "unit", knob->unit[0] ? knob->unit : NULL);
    return row;
}

static void put_value(json_t *row, const char *key, const struct knob *knob, double value)
{
    json_object_set_new(row, key, knob_value_to_json(knob, value));
}

static void list_knob(const struct session *session, const struct knob *knob, const struct gpu *gpu)
{
    AUTO(drop_knob_range) struct knob_range range = {NAN, NAN, NAN, NAN, {0}};
    AUTO(drop_entry) struct entry entry = {0};
    struct error cause = session->no_gpus;
    struct error warned_of;
    bool there = gpu || !knob->per_gpu;
    if (!there)
        error_wrap(&cause, "%s", knob->name);
    bool available = there && knob_range_read(session->host, knob, gpu, &range, &cause) == 0;
    bool owned = there && knob_journal_read(session->host, knob_journal_key(knob, gpu).text, &entry,
                                            &warned_of) > 0;
    json_t *row = add_row(session, knob, gpu);
    json_put_bool(row, "available", available);
    put_value(row, "current", knob, owned && isnan(range.current) ? entry.value : range.current);
    put_value(row, "min", knob, range.min);
    put_value(row, "max", knob, range.max);
    put_value(row, "default", knob, range.standard);
    json_t *steps = json_put_array(row, "steps");
    for (size_t i = 0; i < range.steps.count; i++)
        json_array_append_new(steps, knob_value_to_json(knob, range.steps.items[i]));
    json_object_set_new(row, "owner",
                        owned ? entry_describe(&entry, entry_state(session->host, &entry))
                              : json_null());
    json_put_text(row, "reason", available ? NULL : cause.message);
    json_put_text(row, "remedy", available || !cause.hint[0] ? NULL : cause.hint);
}

static int run_list(struct session *session, struct error *err)
{
    if (choose_gpus(session, err) < 0)
        return -1;
    cli_report_each("warning", &session->gpus.problems);
    recover_in_passing(session);
    json_put_array(session->answer, "knobs");
    for (const struct knob *knob = knobs; knob < knobs + KNOB_COUNT; knob++) {
        for (size_t i = 0; knob->per_gpu && i < session->gpus.count; i++)
            list_knob(session, knob, &session->gpus.items[i]);
        if (knob->per_gpu ? !session->gpus.count : !session->args->gpus.count)
            list_knob(session, knob, NULL);
    }
    if (session->format == FORMAT_JSON)
        cli_print_json(session->answer, stdout);
    else
        knob_print_list(session->answer, session->format);
    return EXIT_FINE;
}

static int choose_gpus_to_set(struct session *session, const struct knob *knob, struct error *err)
{
    struct gpus *gpus = &session->gpus;
    if (choose_gpus(session, err) < 0)
        return -1;
    if (gpus->problems.count) {
        error_set(err, ERR_SYSTEM, "%s", gpus->problems.items[0]);
        return error_hint(err, "nothing was set; name the other GPUs with --gpu");
    }
    if (!gpus->count) {
        *err = session->no_gpus;
        return error_wrap(err, "%s", knob->name);
    }
    /* The first die's cap is the whole card's. */
    size_t kept = 1;
    for (size_t i = 1; i < gpus->count; i++)
        if (knob->kind != KNOB_IS_CAP || !gpus->items[i].second_die ||
            !str_equal(gpus->items[i].twin_address, gpus->items[kept - 1].pci_address))
            gpus->items[kept++] = gpus->items[i];
    gpus->count = kept;
    return 0;
}

/* All that can be told without root, so that a dry run finds it too. */
static int plan_setting(const struct session *session, const struct knob *knob,
                        const struct gpu *gpu, double value, struct error *err)
{
    AUTO(drop_knob_range) struct knob_range range = {0};
    AUTO(drop_entry) struct entry entry = {0};
    if (knob_range_read(session->host, knob, gpu, &range, err) < 0)
        return -1;
    if (knob_range_check(knob, &range, value, err) < 0)
        return gpu ? error_wrap(err, "GPU %u", gpu->node_index) : -1;
    if (!isnan(session->restore_mhz) &&
        knob_range_check(knob, &range, session->restore_mhz, err) < 0)
        return error_wrap(err, "--restore-clock");
    int owned = knob_journal_read(session->host, knob_journal_key(knob, gpu).text, &entry, err);
    if (owned < 0)
        return -1;
    if (owned && entry_state(session->host, &entry) == ENTRY_HELD)
        return entry_refuse(&entry, ENTRY_HELD, err);
    json_t *row = add_row(session, knob, gpu);
    put_value(row, "value", knob, knob_range_nearest(&range, value));
    put_value(row, "previous", knob, owned && isnan(range.current) ? entry.value : range.current);
    if (gpu && nvidia_forgets_settings(gpu))
        cli_print(stderr,
                  "warning: GPU %u forgets its settings whenever no program uses it\n"
                  "hint: run nvidia-persistenced, or 'nvidia-smi -pm 1' as root\n",
                  gpu->node_index);
    return 0;
}

/* Until the last step these are only held, so any failure, or our death, undoes them all. */
static int apply_settings(struct session *session, const struct knob *knob, double value,
                          struct error *err)
{
    const struct gpu *gpus = session->gpus.items;
    size_t count = gpus ? session->gpus.count : 1;
    if (start_hold(session, "knob set", err) < 0)
        return -1;
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++)
        result = knob_hold_take_over(session->hold, knob, gpus ? &gpus[i] : NULL, err);
    for (size_t i = 0; result == 0 && i < count; i++)
        result = knob_hold_set(session->hold, knob, gpus ? &gpus[i] : NULL, value, err);
    if (result == 0)
        result = knob_hold_keep(session->hold, err);
    struct error second;
    if (knob_hold_close(session->hold, &second) < 0)
        cli_report("warning", &second);
    return result;
}

static int run_set(struct session *session, const char *name, const char *text, struct error *err)
{
    const struct knob *knob;
    double value;
    if (knob_find(name, &knob, err) < 0 || knob_parse_value(knob, text, &value, err) < 0)
        return -1;
    if (!knob->per_gpu && session->args->gpus.count)
        return error_set(err, ERR_INPUT, "--gpu does not go with %s, which is the CPUs'", name);
    if (knob->id != KNOB_GPU_CLOCK && session->args->restore_clock)
        return error_set(err, ERR_INPUT, "--restore-clock goes with gpu-clock, not %s", name);
    if (knob->per_gpu && choose_gpus_to_set(session, knob, err) < 0)
        return -1;
    recover_in_passing(session);
    json_put_array(session->answer, "knobs");
    const struct gpu *gpus = session->gpus.items;
    for (size_t i = 0; i < (gpus ? session->gpus.count : 1); i++)
        if (plan_setting(session, knob, gpus ? &gpus[i] : NULL, value, err) < 0)
            return -1;
    if (!session->args->dry_run && apply_settings(session, knob, value, err) < 0)
        return -1;
    if (session->format == FORMAT_JSON)
        cli_print_json(session->answer, stdout);
    else
        knob_print_settings(session->answer);
    return EXIT_FINE;
}

enum action { ACTION_LIST, ACTION_SET, ACTION_RESTORE };

static int find_action(const struct invocation *call, struct error *err)
{
    static const char *const names[] = {"list", "set", "restore", NULL};
    const struct knob_args *args = call->args;
    int action = choice_find("action", call->operands.items[0], names, err);
    if (action < 0)
        return -1;
    if (action == ACTION_SET && call->operands.count != 3)
        error_set(err, ERR_INPUT, "knob set needs NAME and VALUE");
    else if (action != ACTION_SET && call->operands.count > 1)
        error_set(err, ERR_INPUT, "knob %s does not expect '%s'", names[action],
                  call->operands.items[1]);
    else if (action != ACTION_RESTORE && args->all)
        error_set(err, ERR_INPUT, "--all goes with 'knob restore'");
    else if (action != ACTION_LIST && call->format == FORMAT_CSV)
        error_set(err, ERR_INPUT, "knob %s prints text or json, not csv", names[action]);
    else
        return action;
    return error_hint(err, "write 'knob list', 'knob set gpu-clock 1110' or 'knob restore --all'");
}

static int knob_main(const struct invocation *call, struct error *err)
{
    const struct knob_args *args = call->args;
    AUTO(drop_session) struct session session = {
        .args = args, .format = call->format, .restore_mhz = NAN, .answer = json_document()};
    int action = find_action(call, err);
    if (action < 0 || host_open(&session.host, err) < 0)
        return -1;
    if (args->restore_clock && knob_parse_value(&knobs[KNOB_GPU_CLOCK], args->restore_clock,
                                                &session.restore_mhz, err) < 0)
        return error_wrap(err, "--restore-clock");
    AUTO(drop_memory) char *node = host_node_name();
    json_put_text(session.answer, "node", node);
    json_put_bool(session.answer, "dry_run", args->dry_run);
    if (action == ACTION_SET)
        return run_set(&session, call->operands.items[1], call->operands.items[2], err);
    return action == ACTION_LIST ? run_list(&session, err) : run_restore(&session, err);
}

const struct command knob_command = {
    .name = "knob",
    .summary = "Show, set and restore this machine's clocks and power caps",
    .operands = "list | set NAME VALUE | restore",
    .details =
        "The knobs are gpu-clock, gpu-power-cap, cpu-clock, cpu-boost, cpu-uncore and\n"
        "cpu-power-cap. A bare clock is in MHz, and a bare cap in W. Setting needs root, or\n"
        "the sudo rule for rackdyno-knob. What 'set' sets stays until 'restore --all'.\n"
        "'restore' alone undoes what dead owners left, and never touches a live one's.\n",
    .example = "knob set gpu-clock 1110 --gpu 0",
    .options = knob_options,
    .args_size = sizeof(struct knob_args),
    .min_operands = 1,
    .max_operands = 3,
    .csv = true,
    .run = knob_main,
};
