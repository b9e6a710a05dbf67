/* The imports' part of results.db. Each is a finished campaign, with the scheduler 'import'. */
#pragma once

#include "store/results_db.h"

/* Whether an import has come or gone since the database was written. */
MUST_CHECK int imports_db_is_stale(const struct workspace *workspace, const struct duck *duck,
                                   bool *stale, struct error *err);
/* Brings it up to date. A result that several imports hold belongs to the oldest. */
MUST_CHECK int imports_db_update(const struct workspace *workspace, const struct duck *duck,
                                 struct results_update *update, struct error *err);
