/* Writing the files that other tools pick up: node_exporter's metrics, and JUnit XML for CI. Each
 * is replaced in one step. */
#pragma once

#include "cli/command.h"
#include "store/workspace.h"

MUST_CHECK int export_metrics(const struct invocation *call, const char *path, struct error *err);
/* `word` names a check as catalog_find() takes it; NULL is the newest. The caller frees `*id`. */
MUST_CHECK int export_junit(const struct invocation *call, const char *word, const char *path,
                            char **id, struct error *err);

#define JUNIT_OPTION(args)                                                                         \
    {                                                                                              \
        .name = "junit", .value_name = "FILE", .help = "Also write the verdict as JUnit XML",      \
        OPT_TEXT(args, junit)                                                                      \
    }

/* These two go around a command that gives a verdict, and do nothing if `path` is NULL. */

/* Writes a file that fails, so that no earlier pass outlives a check that dies. */
MUST_CHECK int junit_begin(const char *path, bool detach, struct error *err);
/* Takes and returns what the command would: an exit status, or -1 with `err` filled.
 */
MUST_CHECK int junit_end(const char *path, const struct workspace *workspace, const char *campaign,
                         int status, struct error *err);
