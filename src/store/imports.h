/* The workspace's imports/ID/{import.json,rows.parquet}. Each holds all its file's results, also
 * those that an earlier one has, so that any can be removed. docs/store.md describes the files. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "store/workspace.h"

#define IMPORT_PREFIX "import-"

/* Adds the ids, sorted. */
MUST_CHECK int imports_list(const struct workspace *workspace, struct strlist *ids,
                            struct error *err);
/* Makes an array of their descriptions, oldest first. One that is damaged is left out, and named in
 * `damaged`; so, silently, is one that another replaces. */
MUST_CHECK int imports_load(const struct workspace *workspace, json_t **out,
                            struct strlist *damaged, struct error *err);
/* Whether the two have the same cluster, benchmark and metric, and so may hold the same results. */
bool imports_are_kin(const json_t *a, const json_t *b);
/* The caller frees it. */
NEVER_NULL char *imports_rows_path(const struct workspace *workspace, const char *id);
/* Adds an SQL subquery for the rows at `rows_path` that none of its kin among the first `count` of
 * `earlier` has. */
void imports_new_rows_sql(const struct workspace *workspace, const json_t *description,
                          const char *rows_path, const json_t *earlier, size_t count,
                          struct text *sql);

/* These two need the workspace's lock. Each takes effect by one rename. */

/* Also removes the import that the description "replaces". */
MUST_CHECK int imports_commit(const struct workspace *workspace, const json_t *description,
                              const char *rows_path, struct error *err);
MUST_CHECK int imports_remove(const struct workspace *workspace, const char *id, struct error *err);
