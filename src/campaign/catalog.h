/* The campaigns of a workspace, and the state that each is in. */
#pragma once

#include "base/json.h"
#include "job/job.h"
#include "store/workspace.h"

enum campaign_state {
    CAMPAIGN_RUNNING,    /* a process follows it */
    CAMPAIGN_UNATTENDED, /* it is unfinished, and none does */
    CAMPAIGN_FINISHED,
    CAMPAIGN_CANCELLED,
};
extern const char *const campaign_state_names[];

static inline bool campaign_is_over(enum campaign_state state)
{
    return state >= CAMPAIGN_FINISHED;
}

/* Adds the ids, the oldest first. A workspace that is not there has none. */
MUST_CHECK int catalog_list(const struct workspace *workspace, struct strlist *ids,
                            struct error *err);
/* Likewise, but only those that are not over. */
MUST_CHECK int catalog_list_open(const struct workspace *workspace, struct strlist *ids,
                                 struct error *err);
/* `word` is an id, the start of one, or "last". The caller frees `*id`. */
MUST_CHECK int catalog_find(const struct workspace *workspace, const char *word, char **id,
                            struct error *err);
enum campaign_state catalog_state(const struct workspace *workspace, const char *id);
/* The campaign's finished.json, for the caller to release; NULL if it has none. */
json_t *catalog_ending(const struct workspace *workspace, const char *id);
/* The last line of the journal on each job, by its number. The caller releases `*out`. */
MUST_CHECK int catalog_jobs(const char *campaign_folder, json_t **out, struct error *err);
/* Adds those lines whose jobs are open to the array `open`. */
MUST_CHECK int catalog_open_jobs(const char *campaign_folder, json_t *open, struct error *err);
/* job_status_load(), by the job's number. */
MUST_CHECK bool catalog_job_status(const char *campaign_folder, int64_t number,
                                   struct job_status *out);
/* Whether one of the last lines matches; also true if the journal cannot be read. */
bool catalog_any_job(const char *campaign_folder, bool (*matches)(const json_t *event));
