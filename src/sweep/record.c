#include "sweep/record.h"

#include <string.h>

#include "base/file.h"
#include "campaign/catalog.h"
#include "job/job.h"

static int load_description(const struct workspace *workspace, const char *id, json_t **out,
                            struct error *err)
{
    AUTO(drop_memory) char *path =
        xformat("%s/%s/%s", workspace->campaigns_folder, id, CAMPAIGN_FILE);
    return json_load_document(path, 64 * MIB, out, err);
}

int sweep_list(const struct workspace *workspace, struct strlist *ids, struct error *err)
{
    AUTO(drop_strlist) struct strlist all = {0};
    if (catalog_list(workspace, &all, err) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++) {
        AUTO(drop_json) json_t *description = NULL;
        struct error damaged;
        if (campaign_is_sweep(all.items[i]) &&
            load_description(workspace, all.items[i], &description, &damaged) == 0)
            strlist_add(ids, all.items[i]);
    }
    return 0;
}

static int find(const struct workspace *workspace, const char *word, char **out, struct error *err)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    size_t matches = 0;
    if (sweep_list(workspace, &ids, err) < 0)
        return -1;
    for (size_t i = 0; i < ids.count; i++)
        if (str_starts(ids.items[i], word) || (i + 1 == ids.count && str_equal(word, "last")))
            if (++matches == 1)
                *out = xstrdup(ids.items[i]);
    if (matches == 1)
        return 0;
    error_set(err, ERR_INPUT,
              matches ? "several sweeps start with '%s' in %s" : "there is no sweep '%s' in %s",
              word, workspace->root);
    return ids.count ? error_hint(err, "the newest is %s", ids.items[ids.count - 1])
                     : error_hint(err, "name the sweep's workspace with --dir");
}

/* A node has finished once one of its jobs says so. */
static int read_jobs(struct sweep_record *record, struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(record->folder, "jobs");
    AUTO(drop_strlist) struct strlist numbers = {0};
    AUTO(drop_strlist) struct strlist finished = {0};
    if (folder_exists(folder) && folder_list(folder, &numbers, err) < 0)
        return -1;
    for (size_t i = 0; i < numbers.count; i++) {
        AUTO(drop_job) struct job job = {.folder = path_join(folder, numbers.items[i])};
        AUTO(drop_loaded_job) struct loaded_job loaded = {0};
        struct job_status status;
        size_t number = strtoul(numbers.items[i], NULL, 10);
        record->last_job = number > record->last_job ? number : record->last_job;
        if (!job_status_load(&job, &status) || !status.done || status.failure.kind)
            continue;
        if (job_load(job.folder, &loaded, err) < 0)
            return -1;
        strlist_add_all(&finished, &loaded.job.nodes);
    }
    strlist_sort_unique(&finished);
    for (size_t i = 0; i < record->nodes.count; i++)
        if (!strlist_sorted_has(&finished, record->nodes.items[i]))
            strlist_add(&record->unfinished, record->nodes.items[i]);
    return 0;
}

int sweep_record_load(const struct workspace *workspace, const char *word, struct sweep_record *out,
                      struct error *err)
{
    if (find(workspace, word, &out->id, err) < 0 ||
        load_description(workspace, out->id, &out->description, err) < 0)
        return -1;
    out->folder = path_join(workspace->campaigns_folder, out->id);
    if (sweep_spec_read(json_object_get(out->description, "sweep"), &out->spec, err) < 0)
        return error_wrap(err, "%s/%s", out->folder, CAMPAIGN_FILE);
    json_get_strlist(json_object_get(out->description, "placing"), "nodes", &out->nodes);
    strlist_sort_unique(&out->nodes);
    return read_jobs(out, err);
}

void drop_sweep_record(struct sweep_record *record)
{
    free(record->id);
    free(record->folder);
    json_decref(record->description);
    drop_sweep_spec(&record->spec);
    drop_strlist(&record->nodes);
    drop_strlist(&record->unfinished);
    *record = (struct sweep_record){0};
}
