/* The verdict for programs: JSON and CSV. */
#include <math.h>

#include "cli/dry_run.h"
#include "cli/findings_view.h"
#include "cli/json_rows.h"
#include "cli/verdict_view.h"
#include "output/table.h"

static const char *reason_for(const struct run *run, const struct judgement *judgement)
{
    return judgement->health == HEALTH_UNJUDGED && !run->reason ? judgement->why_unjudged
                                                                : run->reason;
}

static void add_run(json_t *item, const struct run *run, const struct judgement *judgement,
                    const struct wall_power *wall)
{
    json_put_text(item, "id", run->id);
    json_put_text(item, "benchmark", run->benchmark);
    json_put_text(item, "target", run->target);
    json_put_integer(item, "round", run->round);
    json_put_integer(item, "repeat", run->repeat);
    json_put_text(item, "status", run_status_names[run->status]);
    json_put_text(item, "verdict", health_names[judgement->health]);
    json_put_text(item, "reason", reason_for(run, judgement));
    json_put_text(item, "blamed", judgement->blamed);
    json_put_text(item, "note", judgement->note);
    json_object_set_new(item, "metrics", metrics_to_json(&run->metrics));
    json_put_number(item, "deviation_pct", judgement->deviation_pct);
    json_put_text(item, "fault", run->fault);
    json_put_text(item, "output_tail", run->output_tail);
    json_put_text(item, "hardware", run->hardware_class);
    json_put_text(item, "part_uuid", run->part_uuid);
    json_put_time(item, "time", run->time_utc_ns);
    json_put_number(item, "elapsed_s", run->elapsed_s);
    json_put_number(item, "energy_j", run->telemetry.energy_j);
    json_put_number(item, "mean_power_w", run->telemetry.power_w);
    json_put_number(item, "coverage", run->telemetry.coverage);
    json_put_text(item, "boundary", run->boundary);
    json_put_text(item, "scopes", run->scopes);
    json_put_bool(item, "estimated", run->estimated);
    json_put_text(item, "energy_reason", run->energy_reason);
    json_put_number(item, "clock_mhz", run->telemetry.clock_mhz);
    json_put_number(item, "temp_c", run->telemetry.temp_c);
    json_put_number(item, "steady_power_w", run->telemetry.steady_power_w);
    json_put_number(item, "memory_power_w", run->telemetry.memory_power_w);
    json_put_text(item, "throttle_reasons", run->throttle_reasons);
    json_object_set_new(item, "wall", wall_to_json(wall));
    json_object_set_new(item, "warnings", json_from_strlist(&run->warnings));
}

static void add_group(json_t *item, const struct group *group)
{
    json_put_text(item, "benchmark", group->example->benchmark);
    json_put_text(item, "metric", group->metric->name);
    json_put_text(item, "unit", group->metric->unit);
    json_put_text(item, "hardware", group->example->hardware_class);
    json_put_integer(item, "targets", (int64_t)group->member_count);
    json_put_integer(item, "runs", (int64_t)group->run_count);
    json_put_number(item, "median", group->median);
    json_put_number(item, "p5", group->p5);
    json_put_number(item, "p95", group->p95);
}

static bool make_run_row(const void *context, size_t index, json_t *row)
{
    const struct verdict_view *view = context;
    const struct run *run = &view->runs->items[index];
    if (!run->superseded)
        add_run(row, run, &view->verdict->judgements[index], &view->walls->items[index]);
    return !run->superseded;
}

void verdict_print_json(const struct verdict_view *view)
{
    const struct verdict *verdict = view->verdict;
    AUTO(drop_json) json_t *answer = json_document();
    json_put_text(answer, "campaign", view->campaign->id);
    json_put_text(answer, "cluster", view->campaign->cluster);
    json_put_integer(answer, "seed", view->campaign->plan->seed);
    json_object_set_new(answer, "retry_of", json_from_strlist(&view->campaign->retry_of));
    json_put_array(answer, "runs");
    json_t *groups = json_put_array(answer, "groups");
    for (size_t i = 0; i < verdict->groups.count; i++)
        add_group(json_append_object(groups), &verdict->groups.items[i]);
    findings_put_json(answer, &verdict->findings, &verdict->acknowledged);
    json_t *ratios = json_put_array(answer, "idle_to_peak");
    for (size_t i = 0; i < verdict->idle_ratios.count; i++) {
        const struct idle_ratio *ratio = &verdict->idle_ratios.items[i];
        json_t *item = json_append_object(ratios);
        json_put_text(item, "target", ratio->idle->target);
        json_put_number(item, "idle_power_w", ratio->idle_w);
        json_put_number(item, "loaded_power_w", ratio->loaded_w);
        json_put_text(item, "loaded_by", ratio->loaded_by);
        json_put_number(item, "ratio", ratio->idle_w / ratio->loaded_w);
        json_put_text(item, "scopes", ratio->idle->scopes);
        json_put_bool(item, "estimated", ratio->idle->estimated);
    }
    answer_add_skipped(answer, view->campaign->plan);
    json_object_set_new(answer, "left_out", json_from_strlist(&view->runs->damaged));
    report_notice_put(view->report, answer);
    json_rows_print(answer, "runs", view->runs->count, make_run_row, view, stdout);
}

static void add_row(struct table *table, const struct run *run, const struct metric *metric,
                    const struct judgement *judgement)
{
    const char *texts[] = {run->id,
                           run->benchmark,
                           run->target,
                           run_status_names[run->status],
                           health_names[judgement->health],
                           metric ? metric->name : NULL};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        table_text(table, texts[i]);
    table_number(table, metric ? metric->value : NAN);
    table_text(table, metric ? metric->unit : NULL);
    table_number(table, run->telemetry.power_w);
    table_number(table, run->telemetry.clock_mhz);
    table_number(table, run->telemetry.temp_c);
    table_number(table, run->telemetry.energy_j);
    table_number(table, run->telemetry.coverage);
    table_text(table, run->boundary);
    table_text(table, run->estimated ? "true" : "false");
    table_text(table, reason_for(run, judgement));
    table_count(table, (size_t)run->round);
}

void verdict_print_csv(const struct verdict_view *view)
{
    AUTO(drop_table) struct table table = {0};
    table_columns(
        &table,
        "run|benchmark|target|status|verdict|metric|value|unit|mean_power_w|clock_mhz|temp_c|"
        "energy_j|coverage|boundary|estimated|reason|round");
    for (size_t i = 0; i < view->runs->count; i++) {
        const struct run *run = &view->runs->items[i];
        for (size_t m = 0; !run->superseded && (m == 0 || m < run->metrics.count); m++)
            add_row(&table, run, run->metrics.count ? &run->metrics.items[m] : NULL,
                    &view->verdict->judgements[i]);
    }
    table_print_csv(&table, stdout);
}
