/* The folder that holds all that rackdyno keeps. docs/store.md describes its layout. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define CAMPAIGN_FILE "campaign.json"
#define FINISHED_FILE "finished.json"
#define RESULTS_FILE "results.db"
#define SCHEDULER_FILE "scheduler.db"
/* The id of a sweep ends with this, which is what keeps its runs out of every history. */
#define SWEEP_SUFFIX "-sweep"
#define SQL_NOT_OF_A_SWEEP "NOT ends_with(campaign, '" SWEEP_SUFFIX "')"

static inline bool campaign_is_sweep(const char *id)
{
    return str_ends(id, SWEEP_SUFFIX);
}

/* Starts as {0}. The paths are absolute. */
struct workspace {
    char *id; /* random; ties the databases to it when they are kept elsewhere */
    char *root, *runs_folder, *campaigns_folder, *db_folder;
};

/* Works out the paths and touches no file. `db_folder` may be NULL. */
MUST_CHECK int workspace_locate(const char *root, const char *db_folder, struct workspace *out,
                                struct error *err);
/* Opens a located workspace, first making it if `create`. A newer format is refused. */
MUST_CHECK int workspace_open(struct workspace *workspace, bool create, struct error *err);
void drop_workspace(struct workspace *workspace);

/* Whether the campaign has its FINISHED_FILE. */
bool workspace_has_finished(const struct workspace *workspace, const char *campaign);
/* Marks the workspace so that releases which cannot read archives refuse it. */
MUST_CHECK int workspace_allow_archives(const struct workspace *workspace, struct error *err);

/* As root, gives a file in the databases' folder to that folder's owner, if it can. Else one
 * command under sudo would lock a daemon out of its own databases. */
void workspace_hand_over(const struct workspace *workspace, const char *path);
/* Takes the lock of the databases' one writer, waiting up to a minute, and returns a descriptor
 * whose closing releases it. So does the end of the process, however it comes. */
MUST_CHECK int workspace_lock(const struct workspace *workspace, struct error *err);
/* The same for the lock file `name`. `work` says what its holder does: "runs are being archived".
 */
MUST_CHECK int workspace_lock_file(const struct workspace *workspace, const char *name,
                                   const char *work, struct error *err);
/* Refuses a database that is newer than this program, or that belongs to another workspace. */
MUST_CHECK int workspace_check_database(const struct workspace *workspace, const char *path,
                                        int64_t version, const char *owner_id, struct error *err);
