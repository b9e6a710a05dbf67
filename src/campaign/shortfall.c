#include "campaign/shortfall.h"

#include "campaign/catalog.h"
#include "campaign/saved_placement.h"

static size_t count_lacking(const char *folder, const json_t *jobs, const struct runs *runs)
{
    bool open_ended = false;
    for (size_t i = 0; i < runs->count; i++)
        open_ended = open_ended || runs->items[i].burn_in;
    size_t planned = 0;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        size_t placed = (size_t)json_get_integer(json_array_get(jobs, i), "runs");
        struct job_status status;
        bool told = open_ended && catalog_job_status(folder, (int64_t)i + 1, &status);
        planned += told && status.runs > placed ? status.runs : placed;
    }
    return runs_lacking(runs, planned);
}

static bool is_cancelled(const json_t *event)
{
    return str_equal(json_get_text(event, "state"), "cancelled");
}

static bool has_node_without_run(const struct workspace *workspace, const char *id,
                                 const struct runs *runs)
{
    AUTO(drop_json) json_t *description = NULL;
    AUTO(drop_strlist) struct strlist nodes = {0};
    struct error unreadable;
    const char *node;
    json_t *labels;
    if (campaign_read_description(workspace, id, &description, &unreadable) < 0)
        return true;
    for (size_t i = 0; i < runs->count; i++)
        strlist_split(&nodes, runs->items[i].nodes, ",");
    strlist_sort_unique(&nodes);
    json_object_foreach (json_object_get(description, "labels"), node, labels)
        if (!strlist_sorted_has(&nodes, node))
            return true;
    return false;
}

int shortfall_load_runs(const struct workspace *workspace, const char *id, struct runs *out,
                        struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(workspace->campaigns_folder, id);
    AUTO(drop_json) json_t *jobs = saved_placement_jobs(folder);
    if (runs_load(workspace, id, out, err) < 0)
        return -1;
    size_t lacking = count_lacking(folder, jobs, out);
    if (lacking)
        strlist_adopt(&out->damaged, xformat("campaign %s lacks the results of %zu run%s; only a "
                                             "new check makes up for that",
                                             id, lacking, plural(lacking)));
    /* Without its placement, `cancel` could not file the runs that it stopped as untested. */
    else if (!json_get_integer(json_array_get(jobs, 0), "runs") &&
             catalog_state(workspace, id) == CAMPAIGN_CANCELLED &&
             (catalog_any_job(folder, is_cancelled) || has_node_without_run(workspace, id, out)))
        strlist_adopt(&out->damaged, xformat("campaign %s was cancelled with no record of the runs "
                                             "that were still to come; only a new check makes up "
                                             "for that",
                                             id));
    return 0;
}
