/* Comparing a draft with what a workspace has imported before. */
#pragma once

#include "store/import_draft.h"
#include "store/workspace.h"

/* Starts as {0}. */
struct import_review {
    int64_t new_runs;
    bool adds;              /* committing the draft would change something */
    struct strlist damaged; /* as imports_load() gives it */
};

/* Fails with ERR_INPUT if the draft contradicts an earlier import, unless `replace` is set and that
 * was of the same file. Sets "started" and "replaces" in its description. Writes no file. */
MUST_CHECK int import_review(const struct workspace *workspace, struct import_draft *draft,
                             bool replace, struct import_review *out, struct error *err);
void drop_import_review(struct import_review *review);
