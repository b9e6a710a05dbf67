#include "cli/dry_run.h"

#include "base/hostlist.h"
#include "base/quantity.h"
#include "campaign/act.h"
#include "campaign/retest.h"
#include "job/setting.h"
#include "output/table.h"

struct totals {
    size_t jobs, runs, untested_runs;
    double node_hours;       /* that the jobs ask for */
    double probe_node_hours; /* the part that is known beforehand */
    bool only_probes, may_retest;
    bool open_ended; /* some runs repeat for a time */
};

static double node_hours(const struct job *job, int64_t duration_ns)
{
    return (double)job->nodes.count * (double)duration_ns / (double)NS_PER_H;
}

static struct totals add_up(const struct campaign *campaign)
{
    struct totals totals = {.only_probes = !campaign->sweep};
    for (size_t i = 0; i < campaign->placement.count; i++) {
        const struct placed_job *placed = &campaign->placement.jobs[i];
        AUTO(drop_job_runs) struct job_runs runs = job_list_runs(&placed->job);
        *(placed->skipped ? &totals.untested_runs : &totals.runs) += job_run_count(&placed->job);
        if (placed->skipped)
            continue;
        struct request request;
        campaign_request(campaign, placed, &request);
        totals.jobs++;
        totals.node_hours += node_hours(&placed->job, request.submission.time_limit_ns);
        for (size_t j = 0; j < runs.count; j++) {
            totals.may_retest |= retest_may_follow(campaign->plan, runs.items[j].benchmark);
            const struct pacing *pacing = &runs.items[j].benchmark->pacing;
            totals.open_ended |= pacing->repeat_for_ns != 0;
            totals.only_probes = totals.only_probes && runs.items[j].benchmark->probe &&
                                 !pacing->at_once && !pacing->repeat_for_ns;
            totals.probe_node_hours +=
                runs.items[j].gpu ? 0
                                  : node_hours(&placed->job, runs.items[j].benchmark->duration_ns);
        }
    }
    return totals;
}

static struct strlist benchmark_names(const struct job *job)
{
    struct strlist names = {0};
    for (size_t i = 0; i < job->benchmark_count; i++)
        strlist_add(&names, job->benchmarks[i]->name);
    return names;
}

void answer_add_skipped(json_t *answer, const struct plan *plan)
{
    json_t *skipped = json_put_array(answer, "skipped");
    for (size_t i = 0; i < plan->fault_count; i++) {
        json_t *item = json_append_object(skipped);
        AUTO(drop_memory) char *reason = error_sentence(&plan->faults[i].error);
        json_put_text(item, "benchmark", plan->faults[i].name);
        json_put_text(item, "reason", reason);
    }
}

static void add_job_json(const struct campaign *campaign, const struct placed_job *placed,
                         json_t *item)
{
    AUTO(drop_strlist) struct strlist names = benchmark_names(&placed->job);
    AUTO(drop_strlist) struct strlist targets = {0};
    AUTO(drop_strlist) struct strlist argv = {0};
    AUTO(drop_job_runs) struct job_runs runs = job_list_runs(&placed->job);
    for (size_t i = 0; i < runs.count; i++)
        strlist_adopt(&targets, job_run_target(&placed->job, runs.items[i]));
    strlist_sort_unique(&targets);
    json_object_set_new(item, "nodes", json_from_strlist(&placed->job.nodes));
    json_object_set_new(item, "benchmarks", json_from_strlist(&names));
    if (!campaign->sweep)
        json_object_set_new(item, "targets", json_from_strlist(&targets));
    json_put_integer(item, "runs", (int64_t)job_run_count(&placed->job));
    if (placed->skipped) {
        json_put_text(item, "reason", placed->skipped);
        return;
    }
    struct request request;
    campaign_request(campaign, placed, &request);
    campaign->scheduler.ops->command_line(&request.submission, &argv);
    json_put_text(item, "partition", request.submission.partition);
    json_put_number(item, "time_limit_s", ns_to_s(request.submission.time_limit_ns));
    json_object_set_new(item, "command", json_from_strlist(&argv));
}

static char *describe_pacing(const struct job *job, const struct benchmark *benchmark)
{
    const struct pacing *pacing = &benchmark->pacing;
    size_t party = job_party(job, benchmark);
    struct text line = {0};
    text_format(&line, "'%s'", pacing->at_once ? pacing->at_once : benchmark->name);
    if (pacing->wait_ns)
        text_format(&line, " waits up to %s for %zu node%s, ",
                    format_duration(pacing->wait_ns).text, party, plural(party));
    if (pacing->step && party > (size_t)pacing->step)
        text_format(&line, "starts %zu every %s, which takes %s", (size_t)pacing->step,
                    format_duration(pacing->every_ns).text,
                    format_duration(pacing_delay_ns(pacing, party - 1)).text);
    else if (pacing->wait_ns)
        text_add(&line, "starts all at once");
    if (pacing->repeat_for_ns)
        text_format(&line, "%s repeats for %s", pacing->wait_ns ? ", and then" : "",
                    format_duration(pacing->repeat_for_ns).text);
    text_add(&line, ".");
    return text_take(&line);
}

/* A sentence for each benchmark that starts together or repeats for a time. */
static struct strlist list_pacing(const struct campaign *campaign)
{
    struct strlist lines = {0};
    for (size_t i = 0; i < campaign->placement.count; i++) {
        const struct placed_job *placed = &campaign->placement.jobs[i];
        for (size_t j = 0; !placed->skipped && j < placed->job.benchmark_count; j++) {
            const struct benchmark *benchmark = placed->job.benchmarks[j];
            if (!benchmark->pacing.wait_ns && !benchmark->pacing.repeat_for_ns)
                continue;
            AUTO(drop_memory) char *line = describe_pacing(&placed->job, benchmark);
            strlist_add_new(&lines, line);
        }
    }
    return lines;
}

static struct strlist list_actions(const struct campaign *campaign)
{
    struct strlist lines = {0};
    if (!campaign->sweep)
        actions_describe(campaign->plan, &lines);
    return lines;
}

static json_t *describe(const struct campaign *campaign, struct totals totals)
{
    json_t *answer = json_document();
    json_put_bool(answer, "dry_run", true);
    json_put_text(answer, "cluster", campaign->cluster);
    json_put_integer(answer, "seed", campaign->plan->seed);
    json_put_number(answer, "node_hours", totals.node_hours);
    json_put_bool(answer, "may_retest", totals.may_retest);
    AUTO(drop_strlist) struct strlist pacing = list_pacing(campaign);
    AUTO(drop_strlist) struct strlist actions = list_actions(campaign);
    json_object_set_new(answer, "pacing", json_from_strlist(&pacing));
    json_object_set_new(answer, "actions", json_from_strlist(&actions));
    json_t *jobs = json_put_array(answer, "jobs");
    json_t *untested = json_put_array(answer, "untested");
    for (size_t i = 0; i < campaign->placement.count; i++) {
        const struct placed_job *placed = &campaign->placement.jobs[i];
        add_job_json(campaign, placed, json_append_object(placed->skipped ? untested : jobs));
    }
    answer_add_skipped(answer, campaign->plan);
    return answer;
}

static void add_job_row(const struct campaign *campaign, const struct placed_job *placed,
                        struct table *table)
{
    AUTO(drop_strlist) struct strlist names = benchmark_names(&placed->job);
    AUTO(drop_memory) char *benchmarks = strlist_join(&names, " ");
    AUTO(drop_memory) char *nodes = placed->job.nodes.count > 2
                                        ? hostlist_compress(&placed->job.nodes)
                                        : strlist_join(&placed->job.nodes, "+");
    struct request request;
    campaign_request(campaign, placed, &request);
    struct quantity_text limit = format_duration(request.submission.time_limit_ns);
    table_text(table, nodes);
    table_text(table, request.submission.partition);
    table_count(table, job_run_count(&placed->job));
    table_text(table, placed->skipped ? NULL : limit.text);
    table_text(table, benchmarks);
    table_text(table, placed->skipped);
}

static void print_first_command(const struct campaign *campaign)
{
    const struct placed_job *placed = campaign->placement.jobs;
    while (placed->skipped)
        placed++;
    struct request request;
    AUTO(drop_strlist) struct strlist argv = {0};
    AUTO(drop_text) struct text line = {0};
    campaign_request(campaign, placed, &request);
    campaign->scheduler.ops->command_line(&request.submission, &argv);
    for (size_t i = 0; i < argv.count; i++) {
        text_add(&line, " ");
        text_add_shell_word(&line, argv.items[i]);
    }
    cli_print(stdout, "\nThe first job would be started with:\n %s\n", text_str(&line));
}

void dry_run_print(const struct campaign *campaign, enum format format)
{
    struct totals totals = add_up(campaign);
    if (format == FORMAT_JSON) {
        AUTO(drop_json) json_t *answer = describe(campaign, totals);
        cli_print_json(answer, stdout);
        return;
    }
    AUTO(drop_table) struct table table = {0};
    table_columns(&table, "nodes|partition|runs|time_limit|benchmarks|untested");
    for (size_t i = 0; i < campaign->placement.count; i++)
        add_job_row(campaign, &campaign->placement.jobs[i], &table);
    if (format == FORMAT_CSV) {
        table_print_csv(&table, stdout);
        return;
    }
    table_print_text(&table, "", stdout);
    if (totals.jobs)
        print_first_command(campaign);
    printf("\n%zu job%s with %s%zu run%s: at most %s node-hours, by their time limits", totals.jobs,
           plural(totals.jobs),
           campaign->sweep     ? "up to "
           : totals.open_ended ? "at least "
                               : "",
           totals.runs, plural(totals.runs), format_number(totals.node_hours).text);
    if (totals.only_probes && totals.jobs)
        printf(", and %s by the probes' durations", format_number(totals.probe_node_hours).text);
    printf(".\n");
    if (totals.untested_runs)
        printf("%zu more run%s would be untested.\n", totals.untested_runs,
               plural(totals.untested_runs));
    if (totals.may_retest)
        printf("Re-tests of suspects may follow, which these figures leave out.\n");
    AUTO(drop_strlist) struct strlist lines = list_pacing(campaign);
    AUTO(drop_strlist) struct strlist actions = list_actions(campaign);
    strlist_add_all(&lines, &actions);
    for (size_t i = 0; i < lines.count; i++)
        cli_print(stdout, "%s\n", lines.items[i]);
    printf("Nothing was submitted or written.\n");
}

static void print_axis(const struct sweep_spec *spec, const json_t *axis)
{
    const json_t *values = json_object_get(axis, "values");
    AUTO(drop_strlist) struct strlist texts = {0};
    for (size_t i = 0; i < json_array_size(values); i++)
        strlist_adopt(&texts, setting_value_text(json_array_get(values, i)));
    AUTO(drop_memory) char *list =
        texts.count ? strlist_join(&texts, " ")
                    : xformat("up to %zu of each device's values", sweep_values_wanted(spec));
    cli_print(stdout, "%s: %s\n", json_get_text(axis, "name"), list);
}

void dry_run_print_sweep(const struct sweep *sweep, enum format format)
{
    const struct sweep_spec *spec = &sweep->spec;
    AUTO(drop_json) json_t *description = json_deep_copy(spec->json);
    const json_t *axes = json_object_get(description, "axes");
    for (size_t i = 0; i < json_array_size(sweep->local_values); i++)
        json_object_set(json_array_get(axes, i), "values", json_array_get(sweep->local_values, i));
    if (format == FORMAT_JSON) {
        AUTO(drop_json) json_t *answer = describe(&sweep->campaign, add_up(&sweep->campaign));
        json_object_set(answer, "sweep", description);
        cli_print_json(answer, stdout);
        return;
    }
    for (size_t i = 0; format == FORMAT_TEXT && i < spec->axis_count; i++)
        print_axis(spec, json_array_get(axes, i));
    if (format == FORMAT_TEXT)
        printf("%s, with the default: %d run%s of each, after %d to warm up.\n\n",
               spec->search ? "A search among these" : "Every setting", spec->repeats,
               plural((size_t)spec->repeats), spec->warmups);
    /* On this machine nobody grants the hours that the time limits add up to. */
    if (format == FORMAT_TEXT && sweep->local_values)
        printf("Up to %zu runs on this machine. Nothing was run or written.\n",
               job_run_count(&sweep->campaign.placement.jobs[0].job));
    else
        dry_run_print(&sweep->campaign, format);
}
