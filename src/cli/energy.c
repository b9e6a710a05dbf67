/* energy: kWh, mean power, cost and CO2 of a recording or a user's table. */
#include "base/clock.h"
#include "base/hostlist.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/energy_args.h"
#include "cli/energy_view.h"
#include "scheduler/scheduler.h"
#include "scheduler/slurm_job.h"
#include "site/account.h"
#include "site/account_trace.h"
#include "site/recording.h"
#include "store/saved.h"
#include "table/local_moment.h"

enum { JOBS_NAMED = 5 };

/* The options, resolved. */
struct question {
    const struct energy_args *args;
    const char *path;
    struct account account;
    struct slurm_job job;
    struct load_choice choice;
    enum load_kind by;
};

static void drop_question(struct question *question)
{
    drop_account(&question->account);
    drop_slurm_job(&question->job);
    drop_strlist(&question->choice.nodes);
    drop_strlist(&question->choice.channels);
}

static void describe_company(struct question *question)
{
    const struct slurm_job *job = &question->job;
    struct strlist some = {.items = job->shared_with.items, .count = job->shared_with.count};
    some.count = some.count < JOBS_NAMED ? some.count : JOBS_NAMED;
    AUTO(drop_memory) char *others = strlist_join(&some, ", ");
    if (some.count)
        strlist_adopt(
            &question->account.warnings,
            xformat("The job shared its nodes with %zu other%s (%s%s). This is the energy "
                    "of the whole nodes, theirs included.",
                    job->shared_with.count, plural(job->shared_with.count), others,
                    some.count < job->shared_with.count ? ", ..." : ""));
    else
        strlist_adopt(
            &question->account.notes,
            xformat("Slurm shows no other job on these nodes at that time%s.",
                    job->accounted ? "" : ", but without sacct it forgets finished jobs"));
}

static void describe_job(struct question *question)
{
    const struct slurm_job *job = &question->job;
    if (job->earlier_runs)
        strlist_adopt(&question->account.warnings,
                      xformat("The job was requeued or resized; this leaves out %zu earlier run%s.",
                              job->earlier_runs, plural(job->earlier_runs)));
    if (job->running)
        strlist_add(&question->account.warnings,
                    "The job is still running; this is its energy so far.");
}

static int find_period(struct question *question, struct error *err)
{
    const struct energy_args *args = question->args;
    struct period *period = &question->account.period;
    int64_t now_utc_ns = clock_utc_ns();
    bool assumed_utc = false;
    *period = ALL_TIME;
    if (args->job) {
        if (slurm_job_find(args->job, &question->job, err) < 0)
            return -1;
        *period = (struct period){question->job.start_utc_ns, question->job.end_utc_ns};
        describe_job(question);
    }
    if (args->from && local_moment_parse(args->from, MOMENT_FROM, &args->sheet, now_utc_ns,
                                         &period->from_utc_ns, &assumed_utc, err) < 0)
        return error_wrap(err, "--from");
    if (args->to && local_moment_parse(args->to, MOMENT_TO, &args->sheet, now_utc_ns,
                                       &period->to_utc_ns, &assumed_utc, err) < 0)
        return error_wrap(err, "--to");
    if (assumed_utc)
        strlist_add(&question->account.notes,
                    "Times with no zone were read as UTC; --timezone changes that.");
    if (period->from_utc_ns < period->to_utc_ns)
        return 0;
    if (!args->job)
        return error_set(err, ERR_INPUT, "--from must come before --to");
    error_set(err, ERR_INPUT, "job %s ran for less than a second", args->job);
    return error_hint(err, "Slurm's times are too coarse for it; run it under 'rackdyno measure'");
}

static int find_site(struct question *question, struct error *err)
{
    struct period extent;
    if (!question->path && recording_extent(question->account.workspace, &extent, err) < 0) {
        if (err->kind != ERR_UNAVAILABLE)
            return -1;
        err->kind = ERR_INPUT;
        return error_hint(err, "name a file of readings, or start 'rackdyno record SITE' first");
    }
    question->account.has_site = question->args->site || !question->path;
    if (question->args->site)
        return site_load(question->args->site, &question->account.site, err);
    return question->path ? 0 : account_take_recorded_site(&question->account, err);
}

/* Clusters reuse each other's node names. */
static int check_cluster(const struct question *question, struct error *err)
{
    AUTO(drop_memory) char *cluster = NULL;
    if (!question->args->job || !question->account.site.cluster)
        return 0;
    if (slurm_scheduler.cluster_name(&cluster, err) < 0)
        return -1;
    if (str_equal(cluster, question->account.site.cluster))
        return 0;
    error_set(err, ERR_INPUT, "the job is of cluster '%s', and the site's nodes of '%s'", cluster,
              question->account.site.cluster);
    return error_hint(err, "ask on that cluster, or give --node, --from and --to");
}

static int find_nodes(struct question *question, struct error *err)
{
    const struct energy_args *args = question->args;
    struct load_choice *choice = &question->choice;
    for (size_t i = 0; i < args->nodes.count; i++)
        if (hostlist_expand(args->nodes.items[i], &choice->nodes, err) < 0)
            return error_wrap(err, "--node");
    for (size_t i = 0; question->account.has_site && i < choice->nodes.count; i++) {
        if (site_find_node(&question->account.site, choice->nodes.items[i]))
            continue;
        AUTO(drop_strlist) struct strlist known = {0};
        for (size_t node = 0; node < question->account.site.node_count; node++)
            strlist_add(&known, question->account.site.nodes[node].name);
        return error_unknown(err, "node", choice->nodes.items[i], &known);
    }
    if (!choice->nodes.count && !choice->racks.count && !choice->subsystems.count &&
        !choice->channels.count && args->job) {
        strlist_add_all(&choice->nodes, &question->job.nodes);
        describe_company(question);
    } else if (args->job) {
        strlist_add(&question->account.notes, "The job gave only the window, and not what was "
                                              "added up, so other jobs' energy may be included.");
    }
    strlist_sort_unique(&choice->nodes);
    return 0;
}

static bool has_rows(const struct loads *loads, enum load_kind kind)
{
    for (size_t i = 0; i < loads->count; i++)
        if (loads->items[i].kind == kind)
            return true;
    return kind == LOAD_CHANNEL;
}

static int find_loads(struct question *question, struct error *err)
{
    const struct energy_args *args = question->args;
    struct loads *loads = &question->account.loads;
    question->choice = (struct load_choice){args->racks, args->subsystems,
                                            .each_node = str_equal(args->by, "node")};
    strlist_add_all(&question->choice.channels, &args->channels);
    if (!question->path)
        strlist_add_all(&question->choice.channels, &args->columns);
    if (find_nodes(question, err) < 0 ||
        loads_choose(question->account.has_site ? &question->account.site : NULL, &question->choice,
                     loads, err) < 0)
        return -1;
    loads->items[0].servers = args->servers ? args->servers : loads->items[0].servers;
    loads->items[0].cores = args->cores ? args->cores : loads->items[0].cores;
    question->by = has_rows(loads, LOAD_RACK)   ? LOAD_RACK
                   : has_rows(loads, LOAD_NODE) ? LOAD_NODE
                                                : LOAD_CHANNEL;
    if (args->by)
        question->by = (enum load_kind)choice_find("kind of row", args->by, load_kind_names, err);
    if (has_rows(loads, question->by))
        return 0;
    error_set(err, ERR_INPUT, "--by %s: what was chosen is not made up of %ss", args->by, args->by);
    return error_hint(err,
                      "choose the whole site, name a --site that has them, or use --by channel");
}

static int find_rates(struct question *question, struct error *err)
{
    const struct energy_args *args = question->args;
    /* The other options describe the table of readings. */
    struct sheet_options sheet = {.timezone = args->sheet.timezone,
                                  .decimal = args->sheet.decimal,
                                  .date_order = args->sheet.date_order};
    question->account.boundary = args->boundary;
    for (enum rate_kind kind = RATE_PUE; kind <= RATE_CARBON; kind++)
        if (account_take_rate(&question->account, kind, args->rates[kind],
                              (enum carbon_scope)args->carbon_scope, &sheet, err) < 0)
            return -1;
    return 0;
}

static void put_job(const struct slurm_job *job, json_t *answer)
{
    json_t *object = job->id ? json_object() : json_null();
    json_object_set_new(answer, "job", object);
    if (!job->id)
        return;
    AUTO(drop_memory) char *nodes = hostlist_compress(&job->nodes);
    json_put_text(object, "id", job->id);
    json_put_text(object, "state", job->state);
    json_put_text(object, "nodes", nodes);
    json_put_text(object, "source", job->accounted ? "sacct" : "squeue");
    json_object_set_new(object, "shared_with", json_from_strlist(&job->shared_with));
}

static int account(struct question *question, json_t *answer, struct error *err)
{
    const struct energy_args *args = question->args;
    struct gauge_file file = {question->path,    args->sheet,       args->unit,
                              args->time_column, args->columns,     args->channel_columns,
                              args->where,       args->interleaved, args->wrap};
    struct tally_request request = {.file = question->path ? &file : NULL,
                                    .max_gap_ns = args->max_gap_ns,
                                    .scales = args->scales,
                                    .each_channel = question->by == LOAD_CHANNEL,
                                    .trace_steps = args->save ? ACCOUNT_TRACE_STEPS : 0};
    json_put_text(answer, "file", question->path);
    put_job(&question->job, answer);
    if (account_answer(&question->account, request, answer, err) < 0 ||
        (args->save && saved_put(question->account.workspace, SAVED_ACCOUNT, args->save,
                                 question->path, answer, err) < 0))
        return -1;
    json_object_del(answer, "trace");
    return 0;
}

static int energy_main(const struct invocation *call, struct error *err)
{
    AUTO(drop_question) struct question question = {.args = call->args,
                                                    .account.workspace = call->workspace};
    AUTO(drop_json) json_t *answer = json_document();
    question.path = call->operands.count ? call->operands.items[0] : NULL;
    if (saved_check_name(question.args->save, err) < 0 ||
        energy_args_check(call->args, question.path != NULL, err) < 0 ||
        find_period(&question, err) < 0 || find_site(&question, err) < 0 ||
        check_cluster(&question, err) < 0 || find_loads(&question, err) < 0 ||
        find_rates(&question, err) < 0 || account(&question, answer, err) < 0)
        return -1;
    energy_print(answer, load_kind_names[question.by], call->format);
    return EXIT_FINE;
}

const struct command energy_command = {
    .name = "energy",
    .summary = "Account recorded readings or a table: kWh, mean power, cost and CO2",
    .operands = "[FILE]",
    .details = "FILE holds power or counter readings: a column for each meter, a row for each\n"
               "reading, or an nvidia-smi log. Without it, the workspace's recording is read.\n"
               "Gaps are left out, and the coverage says how much of the window was read.\n",
    .example = "energy --from 2031-03-01 --to 2031-03-31 --pue 1.3 --carbon grid.csv",
    .options = energy_options,
    .args_size = sizeof(struct energy_args),
    .max_operands = 1,
    .csv = true,
    .workspace = true,
    .run = energy_main,
};
