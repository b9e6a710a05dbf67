/* Putting a large file in place in one step, so that it also survives a power cut. */
#pragma once

#include "base/error.h"

/* A hidden name beside `path` that nobody else uses. The caller frees it. */
NEVER_NULL char *publish_draft_path(const char *path);
/* Removes the drafts of `path` that have not been written to for `age_s`, which killed writers
 * left.
 */
void publish_clear_drafts(const char *path, int64_t age_s);
/* Flushes a file, or a folder's list of names, to disk. */
MUST_CHECK int publish_flush(const char *path, struct error *err);
/* Flushes the draft and gives it the name `path`. Without `replace`, a file there is an error. */
MUST_CHECK int publish_draft(const char *draft, const char *path, bool replace, struct error *err);
