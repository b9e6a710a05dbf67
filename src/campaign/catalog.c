#include "campaign/catalog.h"

#include <string.h>

#include "campaign/ledger.h"
#include "store/journal.h"

/* An id starts with the second in which its campaign began. */
enum { STAMP_LENGTH = sizeof "20310405-060708" - 1 };

const char *const campaign_state_names[] = {"running", "unattended", "finished", "cancelled"};

static bool same_second(const struct strlist *ids, size_t a, size_t b)
{
    return a < ids->count && b < ids->count &&
           strncmp(ids->items[a], ids->items[b], STAMP_LENGTH) == 0;
}

static int64_t start_of(const struct workspace *workspace, const char *id)
{
    AUTO(drop_json) json_t *description = NULL;
    struct error damaged;
    return campaign_read_description(workspace, id, &description, &damaged) < 0
               ? 0
               : json_get_time_ns(description, "started");
}

int catalog_list(const struct workspace *workspace, struct strlist *ids, struct error *err)
{
    AUTO(drop_strlist) struct strlist names = {0};
    AUTO(drop_strlist) struct strlist dated = {0};
    if (folder_exists(workspace->campaigns_folder) &&
        folder_list(workspace->campaigns_folder, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        const char *id = names.items[i];
        AUTO(drop_memory) char *path =
            xformat("%s/%s/" CAMPAIGN_FILE, workspace->campaigns_folder, id);
        bool tied = same_second(&names, i, i + 1) || (i && same_second(&names, i - 1, i));
        if (file_exists(path))
            strlist_adopt(&dated, xformat("%.*s %lld/%s", (int)STAMP_LENGTH, id,
                                          (long long)(tied ? start_of(workspace, id) : 0), id));
    }
    strlist_sort_unique(&dated);
    for (size_t i = 0; i < dated.count; i++)
        strlist_add(ids, dated.items[i] + strcspn(dated.items[i], "/") + 1);
    return 0;
}

int catalog_list_open(const struct workspace *workspace, struct strlist *ids, struct error *err)
{
    AUTO(drop_strlist) struct strlist all = {0};
    if (catalog_list(workspace, &all, err) < 0)
        return -1;
    for (size_t i = 0; i < all.count; i++)
        if (!campaign_is_over(catalog_state(workspace, all.items[i])))
            strlist_add(ids, all.items[i]);
    return 0;
}

int catalog_find(const struct workspace *workspace, const char *word, char **id, struct error *err)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    const char *found = NULL;
    size_t matches = 0;
    if (catalog_list(workspace, &ids, err) < 0)
        return -1;
    for (size_t i = 0; word[0] && i < ids.count; i++) {
        if (str_starts(ids.items[i], word) || (i + 1 == ids.count && str_equal(word, "last"))) {
            found = ids.items[i];
            matches++;
        }
    }
    if (matches == 1) {
        *id = xstrdup(found);
        return 0;
    }
    error_set(err, ERR_INPUT,
              matches ? "several campaigns start with '%s' in %s"
                      : "there is no campaign '%s' in %s",
              word, workspace->root);
    return error_hint(err, ids.count ? "'rackdyno status' lists the campaigns"
                                     : "name the campaign's workspace with --dir");
}

json_t *catalog_ending(const struct workspace *workspace, const char *id)
{
    AUTO(drop_memory) char *path = xformat("%s/%s/" FINISHED_FILE, workspace->campaigns_folder, id);
    json_t *ending = NULL;
    struct error cause;
    if (json_load_document(path, MIB, &ending, &cause) == 0)
        return ending;
    return file_exists(path) ? json_object() : NULL;
}

int catalog_jobs(const char *campaign_folder, json_t **out, struct error *err)
{
    AUTO(drop_json) json_t *events = json_array();
    int64_t offset = 0;
    if (journal_read(campaign_folder, &offset, events, err) < 0)
        return -1;
    *out = json_object();
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        AUTO(drop_memory) char *number = xformat("%lld", (long long)json_get_integer(event, "job"));
        if (json_get_integer(event, "job") > 0 && json_get_text(event, "token"))
            json_object_set(*out, number, event);
    }
    return 0;
}

int catalog_open_jobs(const char *campaign_folder, json_t *open, struct error *err)
{
    AUTO(drop_json) json_t *jobs = NULL;
    const char *number;
    json_t *event;
    if (catalog_jobs(campaign_folder, &jobs, err) < 0)
        return -1;
    json_object_foreach (jobs, number, event)
        if (ledger_event_is_open(event))
            json_array_append(open, event);
    return 0;
}

bool catalog_job_status(const char *campaign_folder, int64_t number, struct job_status *out)
{
    AUTO(drop_memory) char *folder = xformat("%s/jobs/%lld", campaign_folder, (long long)number);
    return job_status_load(&(struct job){.folder = folder}, out);
}

bool catalog_any_job(const char *campaign_folder, bool (*matches)(const json_t *event))
{
    AUTO(drop_json) json_t *jobs = NULL;
    struct error unreadable;
    const char *number;
    json_t *event;
    if (catalog_jobs(campaign_folder, &jobs, &unreadable) < 0)
        return true;
    json_object_foreach (jobs, number, event)
        if (matches(event))
            return true;
    return false;
}

enum campaign_state catalog_state(const struct workspace *workspace, const char *id)
{
    AUTO(drop_memory) char *folder = path_join(workspace->campaigns_folder, id);
    /* In this order, a campaign that ends just now never looks unattended. */
    AUTO(drop_json) json_t *follower = follower_find(folder);
    AUTO(drop_json) json_t *ending = catalog_ending(workspace, id);
    if (ending)
        return json_is_true(json_object_get(ending, "cancelled")) ? CAMPAIGN_CANCELLED
                                                                  : CAMPAIGN_FINISHED;
    if (follower)
        return CAMPAIGN_RUNNING;
    /* A cancelled sweep can still be resumed, so it gets no finished.json. */
    return campaign_is_sweep(id) && cancel_is_requested(folder) &&
                   !catalog_any_job(folder, ledger_event_is_open)
               ? CAMPAIGN_CANCELLED
               : CAMPAIGN_UNATTENDED;
}
