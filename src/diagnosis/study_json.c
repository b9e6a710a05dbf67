#include "diagnosis/study_json.h"

static void put_correlation(json_t *item, const struct correlation *correlation)
{
    json_put_text(item, "of", quantity_names[correlation->of]);
    json_put_text(item, "with", quantity_names[correlation->with]);
    json_put_number(item, "pooled", correlation->pooled);
    json_put_number(item, "between", correlation->between);
    json_put_number(item, "within", correlation->within);
    json_put_number(item, "snapshot", correlation->snapshot);
    json_put_bool(item, "signs_disagree", correlation->signs_disagree);
}

json_t *study_group_to_json(const struct study_group *group)
{
    json_t *item = json_object();
    const struct result_series *example = group->example;
    const struct distribution *spread = &group->distribution;
    const char *texts[][2] = {{"benchmark", example->benchmark},
                              {"metric", example->metric},
                              {"unit", example->unit},
                              {"better", better_names[example->better]},
                              {"cluster", example->cluster},
                              {"hardware", example->hardware},
                              {"definition", example->definition},
                              {"setting", example->setting},
                              {"origin", example->origin},
                              {"label", group->label}};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_put_text(item, texts[i][0], texts[i][1]);
    json_put_bool(item, "headline", example->headline);
    json_put_bool(item, "current", group->current);
    json_put_integer(item, "targets", (int64_t)spread->targets);
    json_put_integer(item, "runs", (int64_t)spread->runs);
    json_put_number(item, "median", spread->median);
    json_put_number(item, "p5", spread->p5);
    json_put_number(item, "p95", spread->p95);
    json_put_number(item, "within_cv_pct", spread->within_cv_pct);
    json_put_number(item, "between_cv_pct", spread->between_cv_pct);
    json_put_time(item, "first", spread->first_utc_ns);
    json_put_time(item, "last", spread->last_utc_ns);
    json_t *of_metric = json_put_array(item, "correlations");
    json_t *among_readings = json_put_array(item, "telemetry_correlations");
    for (size_t i = 0; i < spread->correlation_count; i++)
        put_correlation(json_append_object(spread->correlations[i].of == QUANTITY_METRIC
                                               ? of_metric
                                               : among_readings),
                        &spread->correlations[i]);
    return item;
}
