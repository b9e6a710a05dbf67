/* The verdict of a check as JUnit XML, for acceptance runs in CI. docs/junit.md gives the rules. */
#pragma once

#include "base/text.h"
#include "store/workspace.h"

/* Adds the document for a stored check, finished or not. A sweep, which has no verdict, is
 * ERR_INPUT. */
MUST_CHECK int junit_make(const struct workspace *workspace, const char *campaign, struct text *out,
                          struct error *err);
/* Adds a document with a single error, for a check that has given no verdict. */
void junit_make_unfinished(const char *reason, struct text *out);
