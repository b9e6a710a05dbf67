/* A moment that a user types beside a table, in the table's zone. */
#pragma once

#include "base/moment.h"
#include "table/sheet.h"

/* Reads what a table's times may be, "now", or a duration back from now. A date alone means that
 * day's start, or for MOMENT_TO the next day's. Sets `*assumed_utc` if neither the text nor
 * `options` names a zone. A time that the clocks skipped or repeated is ERR_INPUT. */
MUST_CHECK int local_moment_parse(const char *text, enum moment_use use,
                                  const struct sheet_options *options, int64_t now_utc_ns,
                                  int64_t *out_utc_ns, bool *assumed_utc, struct error *err);
