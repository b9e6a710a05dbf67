#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/moment.h"
#include "cli/commands.h"
#include "cli/record_view.h"
#include "device/host.h"
#include "site/recorder.h"
#include "store/workspace.h"

struct record_args {
    int64_t duration_ns;
    const char *from, *to;
    bool once, dry_run;
};

static const struct option_spec record_options[] = {
    {.name = "duration",
     .value_name = "TIME",
     .min = "10ms",
     .help = "Stop after this long, instead of at Ctrl-C or SIGTERM",
     OPT_DURATION_NS(struct record_args, duration_ns)},
    {.name = "once",
     .help = "Try every meter and show what it reads; store nothing",
     OPT_FLAG(struct record_args, once)},
    {.name = "from",
     .value_name = "TIME",
     .help = "Fetch the history since then, from meters that keep one: 2031-04-05, 7d",
     OPT_TEXT(struct record_args, from)},
    {.name = "to",
     .value_name = "TIME",
     .help = "The end of that history, instead of now",
     OPT_TEXT(struct record_args, to)},
    {.name = "dry-run",
     .help = "Check the site file and the credentials, and show what would be polled",
     OPT_FLAG(struct record_args, dry_run)},
    {0},
};

static int read_history(const struct record_args *args, struct period *out, struct error *err)
{
    int64_t now_ns = clock_utc_ns();
    out->to_utc_ns = now_ns;
    if (args->once + !!args->duration_ns + (args->from || args->to) > 1) {
        error_set(err, ERR_INPUT, "--once, --duration and --from or --to exclude each other");
        return error_hint(err, "--from and --to fetch the past, and --duration polls from now on");
    }
    if (args->to && !args->from) {
        error_set(err, ERR_INPUT, "--to needs --from");
        return error_hint(err, "to poll for a while, use --duration");
    }
    if (args->from && moment_parse(args->from, MOMENT_FROM, now_ns, &out->from_utc_ns, err) < 0)
        return error_wrap(err, "--from");
    if (args->to && moment_parse(args->to, MOMENT_TO, now_ns, &out->to_utc_ns, err) < 0)
        return error_wrap(err, "--to");
    out->to_utc_ns = out->to_utc_ns < now_ns ? out->to_utc_ns : now_ns;
    if (!args->from || (out->from_utc_ns >= 0 && out->from_utc_ns < out->to_utc_ns))
        return 0;
    error_set(err, ERR_INPUT, "--from must be before --to and before now");
    return error_hint(err, "times are in UTC unless they have a zone, as 2031-04-05T08:00+02:00");
}

static int check_meters(const struct site *site, const struct record_args *args, const char *path,
                        struct error *err)
{
    size_t keepers = 0;
    for (size_t i = 0; i < site->meter_count; i++)
        keepers += site->meters[i].ops->history != NULL;
    if (!site->meter_count) {
        error_set(err, ERR_INPUT, "%s: names no meter", path);
        return error_hint(err, "give a rack \"pdus\" or a node a \"bmc\", or add \"meters\"");
    }
    if (!args->from || keepers)
        return 0;
    error_set(err, ERR_INPUT, "%s: none of its meters keeps a history", path);
    return error_hint(err, "--from needs a meter of the type \"prometheus\"");
}

/* One meter's missing credentials must not stop the others, so that is an error only if `strict`,
 * or if it is so for all. */
static int check_credentials(const struct site *site, bool strict, struct strlist *warnings,
                             struct error *err)
{
    AUTO(drop_strlist) struct strlist exposed = {0};
    size_t unreadable = 0;
    for (size_t i = 0; i < site->meter_count; i++) {
        const struct site_meter *meter = &site->meters[i];
        AUTO(drop_credentials) struct credentials credentials = {0};
        struct error cause;
        if (credentials_exposed(&meter->credentials))
            strlist_add_new(&exposed, meter->credentials.file);
        if (credentials_load(&meter->credentials, &credentials, &cause) < 0 && !unreadable++) {
            *err = cause;
            error_wrap(err, "%s", meter->name);
        }
    }
    if (exposed.count == 1)
        strlist_adopt(warnings, xformat("others can read the credentials in '%s'; chmod 600 it",
                                        exposed.items[0]));
    else if (exposed.count)
        strlist_adopt(warnings, xformat("others can read '%s' and %zu more of the credentials "
                                        "files; chmod 600 them",
                                        exposed.items[0], exposed.count - 1));
    return unreadable && (strict || unreadable == site->meter_count) ? -1 : 0;
}

static bool is_measured(const struct site *site, const struct site_node *node)
{
    for (size_t i = 0; i < site->rack_count; i++)
        if (str_equal(site->racks[i].name, node->rack) && site->racks[i].feeds.count)
            return true;
    return node->feeds.count;
}

static void check_host(const struct site *site, struct strlist *warnings)
{
    AUTO(drop_memory) char *host = host_node_name();
    for (size_t i = 0; i < site->node_count; i++) {
        const struct site_node *node = &site->nodes[i];
        AUTO(drop_memory) char *short_name = xstrndup(node->name, strcspn(node->name, "."));
        if ((str_equal(node->name, host) || str_equal(short_name, host)) && is_measured(site, node))
            strlist_adopt(warnings, xformat("this host, %s, is one of the measured nodes, so the "
                                            "recorder adds to what it reads; record from another",
                                            node->name));
    }
}

static void tell(const struct notice *notice)
{
    AUTO(drop_memory) char *label = xformat("%.19sZ %s", time_format(notice->utc_ns).text,
                                            notice->warning ? "warning" : "note");
    cli_report(label, &notice->text);
}

static void tell_untimed(const struct notice *notice)
{
    cli_report(notice->warning ? "warning" : "note", &notice->text);
}

static void prepare_process(void)
{
    /* Each meter holds a socket, and the usual soft limit is 1024. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* Neither a reader of our messages that goes away nor a limit on files may end us. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    interrupt_watch();
}

static int record(const struct invocation *call, struct site *site, struct period history,
                  json_t *answer, struct error *err)
{
    const struct record_args *args = call->args;
    AUTO(drop_workspace) struct workspace workspace = {0};
    if (!args->once && (workspace_locate(call->workspace, call->db_folder, &workspace, err) < 0 ||
                        workspace_open(&workspace, true, err) < 0))
        return -1;
    struct recorder_request request = {workspace.root, args->duration_ns, history,
                                       args->once || args->from ? tell_untimed : tell};
    int64_t start_ns = clock_utc_ns();
    prepare_process();
    if (!args->once && !args->from)
        cli_print(stderr, "Recording %zu meter%s in %s%s\n", site->meter_count,
                  plural(site->meter_count), workspace.root,
                  args->duration_ns ? "" : " until Ctrl-C or SIGTERM");
    if (args->from ? recorder_fetch(site, &request, answer, err) < 0
                   : recorder_run(site, &request, answer, err) < 0)
        return -1;
    json_put_text(answer, "workspace", workspace.root);
    json_put_time(answer, "from", args->from ? history.from_utc_ns : start_ns);
    json_put_time(answer, "to", args->from ? history.to_utc_ns : clock_utc_ns());
    return 0;
}

static int exit_status(const json_t *answer)
{
    const json_t *meters = json_object_get(answer, "meters");
    int64_t readings = 0;
    for (size_t i = 0; i < json_array_size(meters); i++)
        readings += json_get_integer(json_array_get(meters, i), "readings");
    if (!readings || json_get_integer(answer, "lost_readings"))
        return EXIT_UNFINISHED;
    return record_count_meters(answer, "ok") == json_array_size(meters) ? EXIT_FINE : EXIT_FINDING;
}

static int record_main(const struct invocation *call, struct error *err)
{
    const struct record_args *args = call->args;
    const char *path = call->operands.items[0];
    AUTO(drop_site) struct site site = {0};
    AUTO(drop_strlist) struct strlist warnings = {0};
    AUTO(drop_json) json_t *answer = json_document();
    struct period history = {0};
    if (read_history(args, &history, err) < 0 || site_load(path, &site, err) < 0 ||
        check_meters(&site, args, path, err) < 0)
        return -1;
    struct error missing;
    bool unusable = check_credentials(&site, args->dry_run, &warnings, &missing) < 0;
    if (unusable && !args->dry_run) {
        *err = missing;
        return -1;
    }
    if (unusable)
        strlist_adopt(&warnings, error_sentence(&missing));
    if (!args->from)
        check_host(&site, &warnings);
    cli_report_each("warning", &warnings);
    json_put_text(answer, "site", site.name);
    json_object_set_new(answer, "warnings", json_from_strlist(&warnings));
    if (args->dry_run)
        record_describe_site(&site, answer);
    else if (record(call, &site, history, answer, err) < 0)
        return -1;

    if (call->format == FORMAT_JSON)
        cli_print_json(answer, stdout);
    else if (args->dry_run)
        record_print_site(answer, stdout);
    else if (args->once)
        record_print_once(answer, stdout);
    else
        record_print_summary(answer, stdout);
    return !args->dry_run ? exit_status(answer) : unusable ? EXIT_FINDING : EXIT_FINE;
}

const struct command record_command = {
    .name = "record",
    .summary = "Poll a site's PDUs and BMCs into the workspace",
    .operands = "SITE",
    .details =
        "SITE is a JSON file of racks, meters and nodes. Run this on a host that is not being\n"
        "measured. A meter that fails leaves a gap and delays no other.\n",
    .example = "record site.json --once",
    .options = record_options,
    .args_size = sizeof(struct record_args),
    .min_operands = 1,
    .max_operands = 1,
    .workspace = true,
    .run = record_main,
};
