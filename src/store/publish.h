/* Putting a file in place in one step, so that it also survives a power cut. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* No export that is still alive leaves its draft alone for so long. */
enum { ABANDONED_DRAFT_S = 3600 };

/* A hidden name beside `path` that nobody else uses. The caller frees it. */
NEVER_NULL char *publish_draft_path(const char *path);
/* Removes the drafts that killed writers left: those of `path` not written to for `age_s`. */
void publish_clear_drafts(const char *path, int64_t age_s);
/* Flushes a file, or a folder's list of names, to disk. */
MUST_CHECK int publish_flush(const char *path, struct error *err);
/* Flushes the draft and gives it the name `path`. A file there is an error, unless it is to
 * `replace` that, whose permissions it then gets. */
MUST_CHECK int publish_draft(const char *draft, const char *path, bool replace, struct error *err);
/* All these steps, for contents that are in memory. It replaces any file. */
MUST_CHECK int publish_text(const char *path, const struct text *contents, struct error *err);
