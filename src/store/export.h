/* Publishing the store's views as one file, for other programs. */
#pragma once

#include "base/json.h"
#include "store/duck.h"
#include "store/workspace.h"

enum export_kind { EXPORT_DUCKDB, EXPORT_PARQUET, EXPORT_CSV };
/* "duckdb", "parquet", "csv", NULL. */
extern const char *const export_kind_names[];

struct export_request {
    const char *path;
    enum export_kind kind;
    const char *view; /* NULL: every view for DuckDB, else `results` */
};

/* Replaces the file in one step, and adds each view's number of rows to the object `rows`. A
 * failure leaves the old file. `duck` is results.db. */
MUST_CHECK int export_publish(const struct workspace *workspace, const struct duck *duck,
                              const struct export_request *request, json_t *rows,
                              struct error *err);
