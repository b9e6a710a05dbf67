/* A table that has been read in full, and is in no workspace yet. */
#pragma once

#include "store/import_reader.h"

/* Starts as {0}. */
struct import_draft {
    json_t *description; /* its import.json */
    FILE *rows;          /* its rows.parquet, which has no name and so cannot outlive the process */
    char *rows_path;     /* opens `rows`, in this process */
};

MUST_CHECK int import_draft_make(const struct import_request *request, struct import_draft *out,
                                 struct error *err);
void drop_import_draft(struct import_draft *draft);
