/* Collecting the measurements of a packing sweep. */
#include <math.h>

#include "base/metric.h"
#include "job/result.h"
#include "sweep/packing.h"
#include "sweep/packing_setting.h"

void drop_packing_data(struct packing_data *data)
{
    for (size_t i = 0; i < data->row_count; i++) {
        free(data->rows[i].target);
        free(data->rows[i].scopes);
        json_decref(data->rows[i].setting);
    }
    for (size_t i = 0; i < data->idle_count; i++)
        free(data->idles[i].target);
    free(data->rows);
    free(data->idles);
    free(data->rate_unit);
    free(data->no_energy);
    drop_strlist(&data->notes);
    drop_strlist(&data->warnings);
    *data = (struct packing_data){0};
}

struct packing_row *packing_add_row(struct packing_data *data, const char *target, json_t *setting)
{
    struct packing_row *row = APPEND(data->rows, data->row_count);
    row->target = xstrdup(target);
    row->setting = setting;
    row->jobs = 1;
    row->cores = row->threads = row->threads_per_core = row->sockets = NAN;
    row->elapsed_s = row->job_time_s = row->energy_j = row->active_energy_j = NAN;
    row->rate = row->achieved_mhz = NAN;
    return row;
}

void packing_add_idle(struct packing_data *data, const char *target, double power_w)
{
    if (!isnan(power_w))
        *APPEND(data->idles, data->idle_count) = (struct packing_idle){xstrdup(target), power_w};
}

static void note_left_out(struct packing_data *data, const json_t *result, const json_t *setting)
{
    const char *reason = json_get_text(result, "reason");
    const char *target = json_get_text(result, "target");
    AUTO(drop_memory) char *name = packing_setting_name(setting);
    /* What does not fit one node fits none of its kind, and one note does for them all. */
    bool untested = str_equal(json_get_text(result, "status"), run_status_names[RUN_UNTESTED]);
    AUTO(drop_memory) char *sentence =
        untested || !target
            ? xformat("%s is left out: %s", name, reason ? reason : "it was not run")
            : xformat("a run of %s on %s is left out: %s", name, target,
                      reason ? reason : "it has no time");
    strlist_add_new(untested ? &data->notes : &data->warnings, sentence);
}

static void read_packing(const json_t *packing, struct packing_row *row)
{
    const json_t *copies = json_object_get(packing, "copies");
    row->jobs = json_get_number(packing, "jobs");
    row->cores = json_get_number(packing, "cores");
    row->threads = json_get_number(packing, "threads");
    row->threads_per_core = json_get_number(packing, "threads_per_core");
    row->sockets = json_get_number(packing, "sockets");
    row->job_time_s = 0;
    for (size_t i = 0; i < json_array_size(copies); i++)
        row->job_time_s += json_get_number(json_array_get(copies, i), "elapsed_s");
    row->job_time_s /= (double)json_array_size(copies);
}

static void read_telemetry(struct packing_data *data, const json_t *telemetry,
                           struct packing_row *row)
{
    const json_t *scopes = json_object_get(telemetry, "scopes");
    double energy_j = json_get_number(telemetry, "energy_j");
    row->achieved_mhz = json_get_number(telemetry, "clock_mhz");
    if (!(energy_j > 0)) {
        if (!data->no_energy)
            data->no_energy = xstrdup(json_get_text(telemetry, "reason"));
        return;
    }
    row->energy_j = energy_j;
    row->scopes = scopes ? json_canonical(scopes) : NULL;
    row->boundary =
        str_equal(json_get_text(telemetry, "boundary"), "node") ? PACKING_NODE : PACKING_DEVICE;
    data->estimated |= json_is_true(json_object_get(telemetry, "estimated"));
}

void packing_add_result(struct packing_data *data, const json_t *result)
{
    const json_t *stored = json_object_get(result, "setting");
    AUTO(drop_json) json_t *setting =
        json_is_object(stored) ? json_deep_copy(stored) : json_object();
    double elapsed_s = json_get_number(result, "elapsed_s");
    if (!str_equal(json_get_text(result, "status"), run_status_names[RUN_OK]) || !(elapsed_s > 0)) {
        note_left_out(data, result, setting);
        return;
    }
    struct packing_row *row = packing_add_row(data, json_get_text(result, "target"), TAKE(setting));
    row->elapsed_s = row->job_time_s = elapsed_s;
    if (json_is_object(json_object_get(result, "packing")))
        read_packing(json_object_get(result, "packing"), row);
    read_telemetry(data, json_object_get(result, "telemetry"), row);

    const json_t *headline = json_array_get(json_object_get(result, "metrics"), 0);
    if (str_equal(json_get_text(headline, "better"), better_names[BETTER_HIGHER])) {
        row->rate = json_get_number(headline, "value");
        if (!data->rate_unit)
            data->rate_unit = xstrdup(json_get_text(headline, "unit"));
    }
    AUTO(drop_strlist) struct strlist warnings = {0};
    json_get_strlist(result, "warnings", &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        strlist_add_new(&data->warnings, warnings.items[i]);
    if (row->job_time_s < SHORTEST_JUDGED_S)
        strlist_add_new(&data->warnings, "some jobs took under a second, which is largely the time "
                                         "of starting them; give each job more work");
}
