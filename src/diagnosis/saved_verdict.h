/* A campaign's verdict.json: its findings as `check` gave them. They rest on things that the
 * results alone do not show, such as limits and re-tests, so later commands read them from here. */
#pragma once

#include "diagnosis/finding.h"

MUST_CHECK int saved_verdict_write(const struct workspace *workspace, const char *campaign,
                                   const struct findings *findings, struct error *err);
/* The array of findings, for the caller to release; NULL if the file is missing or damaged. */
json_t *saved_verdict_read(const struct workspace *workspace, const char *campaign);
