#include "base/file.h"
#include "base/hostlist.h"
#include "base/interrupt.h"
#include "campaign/attend.h"
#include "cli/commands.h"
#include "cli/dry_run.h"
#include "cli/report_notice.h"
#include "cli/store_record.h"
#include "cli/sweep_args.h"
#include "cli/sweep_progress.h"
#include "cli/sweep_view.h"
#include "sweep/answer.h"

static int resume(const struct invocation *call, const struct workspace *workspace,
                  struct sweep *sweep, struct error *err)
{
    const struct sweep_args *args = call->args;
    AUTO(drop_sweep) struct sweep like = SWEEP_NONE;
    AUTO(drop_memory) char *id = NULL;
    /* The sweep's own command line, with --resume added, finds it too. */
    bool described = sweep_args_vary(args) || args->plan || args->probe;
    if (!described && call->operands.count > 1)
        return error_set(err, ERR_INPUT, "--resume takes one CAMPAIGN");
    if (!described && sweep_args_check_resume(args, err) < 0)
        return -1;
    if (!described && call->operands.count)
        id = xstrdup(call->operands.items[0]);
    else if ((described && sweep_args_read(call, &like, err) < 0) ||
             sweep_find_latest(workspace, described ? &like : NULL, &id, err) < 0)
        return -1;
    int64_t time_limit_ns =
        described ? like.plan.entries[0].benchmark.time_limit_ns : args->time_limit_ns;
    if (sweep_resume(workspace, id, time_limit_ns, sweep, err) < 0)
        return -1;
    if (sweep->earlier.unfinished.count == 0)
        return 0;
    /* Other nodes would make it another sweep. */
    const struct placing_args *given = &args->placing;
    struct placing_args placing = {.reservation = given->reservation,
                                   .account = given->account,
                                   .qos = given->qos,
                                   .deadline_ns = given->deadline_ns,
                                   .wake = given->wake};
    if (!described)
        placing.sbatch_args = given->sbatch_args;
    sweep->plan.knob_epilog = sweep->plan.knob_epilog || args->knob_epilog;
    return placing_apply(&placing, &sweep->plan, err) < 0 ? -1
                                                          : sweep_continue(sweep, workspace, err);
}

static void report_placing(const struct campaign *campaign)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    for (size_t i = 0; i < campaign->placement.count; i++)
        if (campaign->placement.jobs[i].skipped)
            strlist_add_all(&nodes, &campaign->placement.jobs[i].job.nodes);
    AUTO(drop_memory) char *names = hostlist_compress(&nodes);
    cli_report_each("note", &campaign->roster.notes);
    cli_report_each("note", &campaign->placement.notes);
    if (nodes.count)
        cli_print(stderr, "note: leaving out %s: not in service\n", names);
}

/* Nodes that stopped for one reason are named together. Gives the exit status. */
static int report_stops(const struct campaign *campaign, const struct sweep_stops *stops)
{
    AUTO(drop_strlist) struct strlist told = {0};
    int status = EXIT_FINE;
    for (const struct sweep_stop *stop = stops->items; stop && stop < stops->items + stops->count;
         stop++) {
        AUTO(drop_strlist) struct strlist nodes = {0};
        int own = stop->cause.kind == ERR_INPUT ? EXIT_BAD_INPUT : EXIT_UNFINISHED;
        status = own > status ? own : status;
        if (strlist_has(&told, stop->cause.message))
            continue;
        strlist_add(&told, stop->cause.message);
        for (size_t i = 0; i < stops->count; i++)
            if (str_equal(stops->items[i].cause.message, stop->cause.message))
                strlist_add(&nodes, stops->items[i].node);
        AUTO(drop_memory) char *names = hostlist_compress(&nodes);
        AUTO(drop_memory) char *label = xformat("error: the sweep stopped on %s", names);
        cli_report(label, &stop->cause);
    }
    if (status == EXIT_UNFINISHED)
        cli_print(stderr,
                  "note: any finished runs are kept; 'rackdyno sweep --resume %s' does the rest\n",
                  campaign->id);
    return status;
}

/* Gives the exit status. Hours of runs get an answer even if the wall power for it is missing. */
static int print_answer(const struct invocation *call, const struct workspace *workspace,
                        const struct sweep_record *record, const struct sweep_stops *stops,
                        bool recorded, struct error *err)
{
    const struct sweep_args *args = call->args;
    AUTO(drop_json) json_t *answer = NULL;
    struct advice_request request;
    if (advice_args_read(&args->advice, &request, err) < 0)
        return -1;
    bool as_asked = sweep_answer(workspace, record->id, &request, &answer, err) == 0;
    if (!as_asked && (!request.wall_power || err->kind != ERR_UNAVAILABLE))
        return -1;
    if (!as_asked) {
        cli_report("error: answering without --wall-power", err);
        request.wall_power = false;
        if (sweep_answer(workspace, record->id, &request, &answer, err) < 0)
            return -1;
    }
    json_t *stopped = json_put_array(answer, "stopped");
    for (size_t i = 0; i < stops->count; i++) {
        AUTO(drop_memory) char *reason = error_sentence(&stops->items[i].cause);
        json_t *item = json_append_object(stopped);
        json_put_text(item, "node", stops->items[i].node);
        json_put_text(item, "reason", reason);
    }
    AUTO(drop_report_notice) struct report_notice report = {0};
    if (!args->dry_run)
        report = report_refresh(workspace, 0, recorded);
    report_notice_put(&report, answer);
    sweep_print(answer, call->format);
    report_notice_print(&report, call->format);
    return as_asked ? EXIT_FINE : EXIT_UNFINISHED;
}

static int carry_out(const struct invocation *call, struct sweep *sweep, struct error *err)
{
    struct campaign *campaign = &sweep->campaign;
    AUTO(drop_sweep_stops) struct sweep_stops stops = {0};
    AUTO(drop_sweep_record) struct sweep_record record = {0};
    struct sweep_display display;
    struct attendance attendance;
    struct observer observer =
        attend(campaign, sweep_display_begin(campaign, &display), &attendance);
    bool all_started;
    cli_print(stderr, "sweep %s, seed %llu\n", campaign->id, (unsigned long long)sweep->spec.seed);
    interrupt_watch();
    int tracked = tracker_run(campaign, &observer, &all_started, err);
    sweep_display_end(&display);
    if (tracked < 0 || sweep_collect(sweep, &stops, err) < 0 ||
        sweep_record_load(campaign->workspace, campaign->id, &record, err) < 0)
        return -1;
    int status = report_stops(campaign, &stops);
    bool recorded = store_record(campaign, record.unfinished.count == 0);
    if (!recorded || (record.unfinished.count && status == EXIT_FINE))
        status = EXIT_UNFINISHED;
    /* Half a sweep would recommend what merely came first. */
    if (record.unfinished.count == record.nodes.count)
        return status;
    int answered = print_answer(call, campaign->workspace, &record, &stops, recorded, err);
    return answered != EXIT_FINE ? answered : status;
}

/* Its jobs may have gone on to the end after the rackdyno that followed them was killed. */
static int answer_again(const struct invocation *call, struct workspace *workspace,
                        const struct sweep_record *record, struct error *err)
{
    const struct sweep_args *args = call->args;
    struct campaign stored = {.workspace = workspace, .id = record->id, .folder = record->folder};
    AUTO(drop_memory) char *marker = path_join(record->folder, FINISHED_FILE);
    cli_print(stderr, "note: the sweep %s has nothing left to run\n", record->id);
    if (workspace_open(workspace, false, err) < 0)
        return -1;
    bool recorded = args->dry_run || file_exists(marker) || store_record(&stored, true);
    int answered = print_answer(call, workspace, record, &(struct sweep_stops){0}, recorded, err);
    return answered != EXIT_FINE || recorded ? answered : EXIT_UNFINISHED;
}

static int sweep_main(const struct invocation *call, struct error *err)
{
    const struct sweep_args *args = call->args;
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_sweep) struct sweep sweep = SWEEP_NONE;
    struct advice_request request;
    if (advice_args_read(&args->advice, &request, err) < 0 ||
        workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0)
        return -1;
    if (args->resume
            ? resume(call, &workspace, &sweep, err) < 0
            : sweep_args_read(call, &sweep, err) < 0 || sweep_prepare(&sweep, &workspace, err) < 0)
        return -1;
    if (sweep.campaign.placement.count == 0)
        return answer_again(call, &workspace, &sweep.earlier, err);
    report_placing(&sweep.campaign);
    if (args->dry_run) {
        dry_run_print_sweep(&sweep, call->format);
        return EXIT_FINE;
    }
    if (workspace_open(&workspace, true, err) < 0 ||
        (!args->resume && sweep_begin(&sweep, err) < 0))
        return -1;
    return carry_out(call, &sweep, err);
}

const struct command sweep_command = {
    .name = "sweep",
    .summary = "Try clocks, power caps or job packings, and find the most work per joule",
    .operands = "(-- COMMAND... | --probe NAME | --plan PLAN | --resume [CAMPAIGN])",
    .details = "Every knob is put back when the sweep ends, however it ends.\n"
               "The command's output and the progress go to standard error.\n",
    .example = "sweep --knob gpu-clock --search --perf-regex 'GFLOP/s: (\\S+)' -- ./bench",
    .options = sweep_options,
    .args_size = sizeof(struct sweep_args),
    .max_operands = SIZE_MAX,
    .csv = true,
    .workspace = true,
    .run = sweep_main,
};
