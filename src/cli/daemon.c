#include "campaign/daemon.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/moment.h"
#include "cli/commands.h"
#include "output/table.h"

struct daemon_args {
    bool once, dry_run;
    int64_t count;
    const char *from, *textfile;
};

static const struct option_spec daemon_options[] = {
    {.name = "once",
     .help = "Do what is due now and exit, as from scrontab; a plan with no schedule is always due",
     OPT_FLAG(struct daemon_args, once)},
    {.name = "textfile",
     .value_name = "FILE",
     .help = "Keep metrics in this file, for node_exporter's textfile collector",
     OPT_TEXT(struct daemon_args, textfile)},
    {.name = "dry-run",
     .help = "Check the plans and list their next starts",
     OPT_FLAG(struct daemon_args, dry_run)},
    {.name = "count",
     .value_name = "N",
     .fallback = "5",
     .min = "1",
     .max = "1000",
     .help = "How many starts --dry-run lists",
     OPT_INTEGER(struct daemon_args, count)},
    {.name = "from",
     .value_name = "TIME",
     .help = "Let --dry-run list the starts after this time in UTC, such as 2031-03-29",
     OPT_TEXT(struct daemon_args, from)},
    {0},
};

static void log_text(const json_t *event)
{
    const char *plan = json_get_text(event, "plan");
    AUTO(drop_memory) char *line =
        xformat("%s%s%s", plan ? plan : "", plan ? ": " : "", json_get_text(event, "message"));
    for (char *end = line; (end = strchr(end, '\n'));)
        *end = ' ';
    cli_print(stdout, "%s %-8s %s\n", json_get_text(event, "time"), json_get_text(event, "event"),
              line);
    fflush(stdout);
}

static void log_json(const json_t *event)
{
    AUTO(drop_memory) char *line = json_canonical(event);
    printf("%s\n", line);
    fflush(stdout);
}

/* What the zone's clocks show: the offset is the one that leads back to this moment. */
static char *spell_local(struct zone *zone, int64_t utc_ns)
{
    for (int minutes = -24 * 60; minutes <= 24 * 60; minutes++) {
        int64_t local_ns = utc_ns + minutes * NS_PER_MIN, earlier_ns = 0, later_ns = 0;
        struct error skipped;
        if (zone_moments(zone, local_ns, &earlier_ns, &later_ns, &skipped) < 0 ||
            (earlier_ns != utc_ns && later_ns != utc_ns))
            continue;
        char shown[40];
        time_t seconds = local_ns / NS_PER_S;
        struct tm parts;
        strftime(shown, sizeof shown, "%a %Y-%m-%d %H:%M:%S", gmtime_r(&seconds, &parts));
        return xformat("%s %c%02d:%02d", shown, minutes < 0 ? '-' : '+', abs(minutes) / 60,
                       abs(minutes) % 60);
    }
    return NULL;
}

static int describe_starts(const struct daemon_plan *plan, int64_t after_ns,
                           const struct daemon_args *args, json_t *item, struct error *err)
{
    json_put_text(item, "plan", plan->name);
    json_put_text(item, "schedule", plan->accepted.schedule);
    json_put_text(item, "timezone", plan->accepted.timezone);
    bool missed = !args->from && plan->accepted.schedule && plan->due_utc_ns <= after_ns;
    json_put_time(item, "missed", missed ? plan->due_utc_ns : 0);
    json_t *starts = json_put_array(item, "starts");
    for (int64_t i = 0; plan->accepted.schedule && i < args->count; i++) {
        if (accepted_plan_next(&plan->accepted, after_ns, &after_ns, err) < 0)
            return error_wrap(err, "%s", plan->name);
        AUTO(drop_memory) char *local = spell_local(plan->accepted.zone, after_ns);
        json_t *start = json_append_object(starts);
        json_put_time(start, "time", after_ns);
        json_put_text(start, "local", local);
    }
    return 0;
}

static void print_starts(const json_t *item)
{
    AUTO(drop_table) struct table table = {0};
    const json_t *starts = json_object_get(item, "starts");
    if (!json_get_text(item, "schedule")) {
        cli_print(stdout, "%s has no schedule, so it starts at once\n",
                  json_get_text(item, "plan"));
        return;
    }
    cli_print(stdout, "%s: \"%s\" in %s\n", json_get_text(item, "plan"),
              json_get_text(item, "schedule"), json_get_text(item, "timezone"));
    if (json_get_text(item, "missed"))
        cli_print(stdout, "  The start of %s is still owed, and would be made up at once.\n",
                  json_get_text(item, "missed"));
    table_columns(&table, "local time|UTC");
    for (size_t i = 0; i < json_array_size(starts); i++) {
        table_text(&table, json_get_text(json_array_get(starts, i), "local"));
        table_text(&table, json_get_text(json_array_get(starts, i), "time"));
    }
    table_print_text(&table, "  ", stdout);
}

static int dry_run(const struct invocation *call, struct daemon *daemon, struct error *err)
{
    const struct daemon_args *args = call->args;
    AUTO(drop_json) json_t *answer = json_document();
    json_t *plans = json_put_array(answer, "plans");
    int64_t from_ns = clock_utc_ns();
    int status = EXIT_FINE;
    if (args->from && moment_parse(args->from, MOMENT_FROM, from_ns, &from_ns, err) < 0)
        return error_wrap(err, "--from");
    for (size_t i = 0; i < daemon->duty_count; i++) {
        struct daemon_plan *plan = &daemon->duties[i].plan;
        json_t *item = json_append_object(plans);
        struct error fault;
        if (daemon_plan_recall(plan, daemon->crew.workspace, err) < 0 ||
            describe_starts(plan, from_ns, args, item, err) < 0)
            return -1;
        if (call->format == FORMAT_TEXT)
            print_starts(item);
        if (crew_vet(&daemon->crew, plan->path, NULL, &fault) < 0) {
            error_wrap(&fault, "%s could not run now", plan->name);
            cli_report(fault.kind == ERR_INPUT ? "error" : "warning", &fault);
            status = fault.kind == ERR_INPUT ? EXIT_BAD_INPUT : status;
        }
    }
    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    return status;
}

static int daemon_main(const struct invocation *call, struct error *err)
{
    const struct daemon_args *args = call->args;
    AUTO(drop_workspace) struct workspace workspace = {0};
    AUTO(drop_daemon) struct daemon daemon = {
        .crew = {.workspace = &workspace,
                 .once = args->once,
                 .log = call->format == FORMAT_JSON ? log_json : log_text},
        .textfile = {.path = args->textfile}};
    if (args->from && !args->dry_run) {
        error_set(err, ERR_INPUT, "--from only says where a list of starts begins");
        return error_hint(err, "add --dry-run");
    }
    if (!args->dry_run)
        daemon_hold_signals();
    if (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0 ||
        daemon_read_plans(&daemon, &call->operands, err) < 0)
        return -1;
    if (args->dry_run)
        return dry_run(call, &daemon, err);
    if (workspace_open(&workspace, true, err) < 0 || daemon_run(&daemon, err) < 0)
        return -1;
    return args->once ? daemon.crew.status : EXIT_FINE;
}

const struct command daemon_command = {
    .name = "daemon",
    .summary = "Run plans on their schedules, and log what each campaign and the history show",
    .operands = "PLAN...",
    .details =
        "Each plan needs a cron \"schedule\", which is in UTC unless it has a \"timezone\".\n"
        "SIGHUP reads the plans again. SIGTERM leaves Slurm jobs for the next daemon.\n",
    .example = "daemon nightly.json weekly.json --dir /shared/rackdyno",
    .options = daemon_options,
    .args_size = sizeof(struct daemon_args),
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .workspace = true,
    .run = daemon_main,
};
