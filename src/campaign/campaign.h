/* One check or sweep of a cluster, from a plan to the files that record it. */
#pragma once

#include "base/file.h"
#include "campaign/follower.h"
#include "campaign/placement.h"
#include "diagnosis/verdict.h"
#include "scheduler/scheduler.h"
#include "store/runs.h"

/* NFS can hide a new file from another host for a minute. */
#define LATE_FILES_NS (70 * NS_PER_S)
#define CAMPAIGN_FILE_LIMIT_BYTES (256 * MIB)

/* Starts as {0}, and must not be moved. */
struct campaign {
    const struct sweep_spec *sweep; /* set it before campaign_prepare(); NULL for a check */
    const struct plan *plan;
    const struct workspace *workspace;
    char *id, *cluster;
    char *folder, *inputs_folder;
    int64_t started_utc_ns;
    struct scheduler scheduler;
    struct inventory inventory;
    struct roster roster;
    struct job_context context;
    struct placement placement;
    size_t round_start;    /* the place of the current round's first job */
    int64_t begun_mono_ns; /* the deadline counts from here, in every round */
    struct follower follower;
    /* The rest is of checks. */
    char *fail_on;           /* as --fail-on gave it, or NULL */
    struct strlist retry_of; /* the checks whose runs it is judged with, the oldest first */
    bool incomplete;         /* a run is untested through no fault of its node */
    bool cancelled;
};

/* Asks the scheduler about the cluster and places the runs. It writes and submits nothing, so it is
 * all of a dry run. Benchmarks that do not fit the cluster are moved to the plan's faults.
 * The workspace need only be located. */
MUST_CHECK int campaign_prepare(struct plan *plan, const struct workspace *workspace,
                                struct campaign *out, struct error *err);
/* Turns a prepared sweep into the continuation of the stored sweep `id`, in the place of
 * campaign_begin(). Its jobs get numbers above `last_job`, unless a job of that sweep is still in
 * the scheduler's queue for the same node: that one is then followed instead. */
MUST_CHECK int campaign_continue(struct campaign *campaign, const char *id, size_t last_job,
                                 struct error *err);
/* Makes the campaign's folder in the open workspace, with campaign.json and a copy of the inputs,
 * so that every run gets the same ones however long it waits. We become its follower. A check's
 * folder also gets all that campaign_load() needs. */
MUST_CHECK int campaign_begin(struct campaign *campaign, struct error *err);
/* Reads a stored check as it was last placed, without its plan file and without asking the
 * scheduler. It fills `plan`, which starts as {0}. To change anything, first become its follower.
 */
MUST_CHECK int campaign_load(const struct workspace *workspace, const char *id, struct plan *plan,
                             struct campaign *out, struct error *err);
/* Loads campaign.json, for the caller to release. */
MUST_CHECK int campaign_read_description(const struct workspace *workspace, const char *id,
                                         json_t **out, struct error *err);
/* Whether the plan's deadline for starting jobs has passed. */
bool campaign_is_late(const struct campaign *campaign);
/* Places another round, if the verdict on those so far calls for one and there is time. False if
 * it placed none. It adds to `notes` what it leaves untried. */
bool campaign_next_round(struct campaign *campaign, const struct verdict *verdict,
                         struct strlist *notes);
/* Loads the runs of a campaign whose jobs have ended, waiting for files that a shared file system
 * shows late. `*missing` is how many runs still have none. */
MUST_CHECK int campaign_collect(const struct campaign *campaign, struct runs *out, size_t *missing,
                                struct error *err);
/* Records that no more runs will come. */
MUST_CHECK int campaign_finish(const struct campaign *campaign, struct error *err);
void drop_campaign(struct campaign *campaign);

/* For the files that make a campaign: these set its paths, its jobs' context and their folders. */
void campaign_set_id(struct campaign *campaign, const char *name);
void campaign_set_context(struct campaign *campaign);
void campaign_house_jobs(struct campaign *campaign);

/* A job's request to the scheduler. Must not be moved. */
struct request {
    struct submission submission;
    char token[64];
    bool clipped; /* the partition allows less time than the runs may take */
};

void campaign_request(const struct campaign *campaign, const struct placed_job *placed,
                      struct request *out);
/* Writes job.json, and the script that the scheduler starts. */
MUST_CHECK int campaign_write_job(const struct placed_job *placed, struct error *err);
