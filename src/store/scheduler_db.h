/* scheduler.db: the state of every job, kept from the campaigns' journals in SQLite. */
#pragma once

#include "store/workspace.h"

/* Applies what is new in one campaign's journal, or in all of them if `campaign` is NULL. A missing
 * database is made, from all of them. Takes the workspace's lock. */
MUST_CHECK int scheduler_db_update(const struct workspace *workspace, const char *campaign,
                                   struct error *err);
/* Replaces the database, whatever its state. Takes the workspace's lock. */
MUST_CHECK int scheduler_db_rebuild(const struct workspace *workspace, struct error *err);
