/* energy: kWh, mean power, cost and CO2 of a recording or a user's table. */
#include <math.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/energy_args.h"
#include "cli/energy_view.h"
#include "scheduler/scheduler.h"
#include "scheduler/slurm_job.h"
#include "site/recording.h"
#include "site/tally_answer.h"
#include "table/local_moment.h"

enum { JOBS_NAMED = 5 };

/* The options, resolved. */
struct question {
    const struct energy_args *args;
    const char *path, *workspace;
    struct period period;
    struct slurm_job job;
    struct site site;
    bool has_site;
    struct rate rates[WEIGHT_COUNT];
    struct load_choice choice;
    struct loads loads;
    enum load_kind by;
    struct strlist notes, warnings;
};

static void drop_question(struct question *question)
{
    drop_slurm_job(&question->job);
    drop_site(&question->site);
    for (size_t kind = 0; kind < WEIGHT_COUNT; kind++)
        drop_rate(&question->rates[kind]);
    drop_strlist(&question->choice.nodes);
    drop_strlist(&question->choice.channels);
    drop_loads(&question->loads);
    drop_strlist(&question->notes);
    drop_strlist(&question->warnings);
}

static void describe_job(struct question *question)
{
    const struct slurm_job *job = &question->job;
    struct strlist some = {.items = job->shared_with.items, .count = job->shared_with.count};
    some.count = some.count < JOBS_NAMED ? some.count : JOBS_NAMED;
    AUTO(drop_memory) char *others = strlist_join(&some, ", ");
    if (some.count)
        strlist_adopt(
            &question->warnings,
            xformat("The job shared its nodes with %zu other%s (%s%s). This is the energy "
                    "of the whole nodes, theirs included.",
                    job->shared_with.count, plural(job->shared_with.count), others,
                    some.count < job->shared_with.count ? ", ..." : ""));
    else
        strlist_adopt(
            &question->notes,
            xformat("Slurm shows no other job on these nodes at that time%s.",
                    job->accounted ? "" : ", but without sacct it forgets finished jobs"));
    if (job->earlier_runs)
        strlist_adopt(&question->warnings,
                      xformat("The job was requeued or resized; this leaves out %zu earlier run%s.",
                              job->earlier_runs, plural(job->earlier_runs)));
    if (job->running)
        strlist_add(&question->warnings, "The job is still running; this is its energy so far.");
}

static int find_period(struct question *question, struct error *err)
{
    const struct energy_args *args = question->args;
    struct period *period = &question->period;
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
        strlist_add(&question->notes,
                    "Times with no zone were read as UTC; --timezone changes that.");
    if (period->from_utc_ns < period->to_utc_ns)
        return 0;
    return args->job ? error_set(err, ERR_INPUT, "job %s ran for less than a second", args->job)
                     : error_set(err, ERR_INPUT, "--from must come before --to");
}

static int find_recorded_site(struct question *question, struct error *err)
{
    AUTO(drop_site) struct site first = {0};
    if (recording_site(question->workspace, question->period.to_utc_ns, &question->site, err) < 0 ||
        recording_site(question->workspace, question->period.from_utc_ns, &first, err) < 0)
        return -1;
    if (!json_equal(first.json, question->site.json))
        strlist_add(&question->warnings,
                    "The site file changed within the window, and the later one "
                    "was used: meters that it no longer has are left out.");
    return 0;
}

static int find_site(struct question *question, struct error *err)
{
    struct period extent;
    if (!question->path && recording_extent(question->workspace, &extent, err) < 0) {
        if (err->kind != ERR_UNAVAILABLE)
            return -1;
        err->kind = ERR_INPUT;
        return error_hint(err, "name a file of readings, or start 'rackdyno record SITE' first");
    }
    question->has_site = question->args->site || !question->path;
    if (question->args->site)
        return site_load(question->args->site, &question->site, err);
    return question->path ? 0 : find_recorded_site(question, err);
}

/* Clusters reuse each other's node names. */
static int check_cluster(const struct question *question, struct error *err)
{
    AUTO(drop_memory) char *cluster = NULL;
    if (!question->args->job || !question->site.cluster)
        return 0;
    if (slurm_scheduler.cluster_name(&cluster, err) < 0)
        return -1;
    if (str_equal(cluster, question->site.cluster))
        return 0;
    error_set(err, ERR_INPUT, "the job is of cluster '%s', and the site's nodes of '%s'", cluster,
              question->site.cluster);
    return error_hint(err, "ask on that cluster, or give --node, --from and --to");
}

static int find_nodes(struct question *question, struct error *err)
{
    const struct energy_args *args = question->args;
    struct load_choice *choice = &question->choice;
    for (size_t i = 0; i < args->nodes.count; i++)
        if (hostlist_expand(args->nodes.items[i], &choice->nodes, err) < 0)
            return error_wrap(err, "--node");
    for (size_t i = 0; question->has_site && i < choice->nodes.count; i++) {
        if (site_find_node(&question->site, choice->nodes.items[i]))
            continue;
        AUTO(drop_strlist) struct strlist known = {0};
        for (size_t node = 0; node < question->site.node_count; node++)
            strlist_add(&known, question->site.nodes[node].name);
        return error_unknown(err, "node", choice->nodes.items[i], &known);
    }
    if (!choice->nodes.count && !choice->racks.count && !choice->subsystems.count &&
        !choice->channels.count)
        strlist_add_all(&choice->nodes, &question->job.nodes);
    else if (args->job)
        strlist_add(&question->notes, "The job gave only the window, and not what was added up.");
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
    struct loads *loads = &question->loads;
    question->choice = (struct load_choice){args->racks, args->subsystems,
                                            .each_node = str_equal(args->by, "node")};
    strlist_add_all(&question->choice.channels, &args->channels);
    if (!question->path)
        strlist_add_all(&question->choice.channels, &args->columns);
    if (find_nodes(question, err) < 0 || loads_choose(question->has_site ? &question->site : NULL,
                                                      &question->choice, loads, err) < 0)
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
    static const char *const options[] = {
        [RATE_PUE] = "--pue", [RATE_PRICE] = "--price", [RATE_CARBON] = "--carbon"};
    const struct energy_args *args = question->args;
    bool at_facility = str_equal(args->boundary, "facility");
    AUTO(drop_memory) char *site_pue = NULL;
    if (question->has_site && !at_facility)
        site_pue = isnan(question->site.pue) ? xstrdup(question->site.pue_file)
                                             : xformat("%.15g", question->site.pue);
    /* The other options describe the table of readings. */
    struct sheet_options sheet = {.timezone = args->sheet.timezone,
                                  .decimal = args->sheet.decimal,
                                  .date_order = args->sheet.date_order};
    for (enum rate_kind kind = RATE_PUE; kind <= RATE_CARBON; kind++) {
        const char *spec = args->rates[kind] || kind != RATE_PUE ? args->rates[kind] : site_pue;
        struct rate *rate = &question->rates[kind];
        if (!spec || str_equal(spec, "none"))
            continue;
        if (kind == RATE_PUE && at_facility)
            return error_set(err, ERR_INPUT,
                             "readings of the facility include what --pue would add");
        if (rate_load(spec, kind, (enum carbon_scope)args->carbon_scope, &sheet, rate, err) < 0)
            return error_wrap(err, "%s", args->rates[kind] ? options[kind] : "the site's PUE");
        for (size_t i = 0; i < rate->notes.count; i++)
            strlist_adopt(&question->notes, xformat("%s: %s", options[kind], rate->notes.items[i]));
    }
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

static void put_rates(struct question *question, const char *boundary, json_t *answer)
{
    static const char *const keys[][3] = {
        [RATE_PUE] = {"pue_basis", "facility_coverage", "PUE"},
        [RATE_PRICE] = {"price_basis", "cost_coverage", "price"},
        [RATE_CARBON] = {"carbon_basis", "carbon_coverage", "carbon intensity"}};
    bool any = false, has_pue = question->rates[RATE_PUE].count > 0;
    for (size_t kind = 0; kind < WEIGHT_COUNT; kind++) {
        const struct rate *rate = &question->rates[kind];
        json_put_text(answer, keys[kind][0], rate->basis);
        any |= rate->count > 0;
        if (rate->count &&
            !(json_get_number(answer, keys[kind][1]) >= json_get_number(answer, "coverage")))
            strlist_adopt(
                &question->warnings,
                xformat("The %s%s is not known for all of the window; the rest is left out.",
                        keys[kind][2], kind != RATE_PUE && has_pue ? " or the PUE" : ""));
    }
    if (any && str_equal(boundary, "device"))
        strlist_add(&question->warnings, "These readings are of devices only, so facility energy, "
                                         "cost and carbon leave out the rest of the node.");
    else if (any && !has_pue && !str_equal(boundary, "facility"))
        strlist_add(&question->notes,
                    "Cost and carbon leave out cooling and losses; --pue adds them.");
}

static int account(struct question *question, json_t *answer, struct error *err)
{
    const struct energy_args *args = question->args;
    struct gauge_file file = {question->path,    args->sheet,       args->unit,
                              args->time_column, args->columns,     args->channel_columns,
                              args->where,       args->interleaved, args->wrap};
    AUTO(drop_weighting) struct weighting weighting = weighting_new(question->rates);
    AUTO(drop_tally) struct tally tally = {0};
    struct tally_request request = {.file = question->path ? &file : NULL,
                                    .workspace = question->workspace,
                                    .site = question->has_site ? &question->site : NULL,
                                    .period = question->period,
                                    .max_gap_ns = args->max_gap_ns,
                                    .scales = args->scales,
                                    .each_channel = question->by == LOAD_CHANNEL,
                                    .weighting = &weighting};
    if (tally_take(&request, &question->loads, &tally, err) < 0)
        return -1;
    const char *boundary = args->boundary       ? args->boundary
                           : tally.device_only  ? "device"
                           : question->has_site ? "node"
                                                : NULL;
    json_put_text(answer, "file", question->path);
    json_put_text(answer, "boundary", boundary);
    put_job(&question->job, answer);
    tally_answer(&tally, &question->loads, &weighting, answer);
    strlist_add_all(&question->warnings, &question->loads.warnings);
    strlist_add_all(&question->warnings, &tally.warnings);
    for (size_t i = 0; i < tally.notes.count; i++)
        strlist_add_new(&question->notes, tally.notes.items[i]);
    put_rates(question, boundary, answer);
    json_object_set_new(answer, "warnings", json_from_strlist(&question->warnings));
    json_object_set_new(answer, "notes", json_from_strlist(&question->notes));
    return 0;
}

static int energy_main(const struct invocation *call, struct error *err)
{
    AUTO(drop_question) struct question question = {.args = call->args,
                                                    .workspace = call->workspace};
    AUTO(drop_json) json_t *answer = json_document();
    question.path = call->operands.count ? call->operands.items[0] : NULL;
    if (energy_args_check(call->args, question.path != NULL, err) < 0 ||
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
