/* Answers that --save keeps for the report. docs/report-energy.md has the format. */
#pragma once

#include "base/json.h"
#include "store/workspace.h"

enum saved_kind { SAVED_FIT, SAVED_ACCOUNT, SAVED_GREEN500 };

/* Lets a command refuse a bad name before its work. NULL passes. */
MUST_CHECK int saved_check_name(const char *name, struct error *err);
/* Makes the workspace if there is none, and replaces what was saved under that name. `source` says
 * what the answer was made from, and may be NULL. */
MUST_CHECK int saved_put(const char *workspace_root, enum saved_kind kind, const char *name,
                         const char *source, json_t *answer, struct error *err);
/* Appends the `most` newest to `entries`, each with "name", "saved", "source" without its
 * folders, and "answer" without its "file". What is damaged or left out gets a sentence in `notes`.
 */
MUST_CHECK int saved_list(const struct workspace *workspace, enum saved_kind kind, size_t most,
                          json_t *entries, struct strlist *notes, struct error *err);
