/* A campaign's verdict.json: its findings as `check` gave them. They rest on things that the
 * results alone do not show, such as limits and re-tests, so later commands read them from here. */
#pragma once

#include "diagnosis/verdict.h"

MUST_CHECK int saved_verdict_write(const struct workspace *workspace, const char *campaign,
                                   const struct runs *runs, const struct verdict *verdict,
                                   struct error *err);
/* For the caller to release; NULL if the file is missing or damaged. It holds "findings", and
 * "unjudged": {BENCHMARK: {TARGET: {METRIC: VALUE}}}. If a repeat was far behind the others, it
 * also has "strays": {BENCHMARK: {TARGET: true}}. */
json_t *saved_verdict_read(const struct workspace *workspace, const char *campaign);
