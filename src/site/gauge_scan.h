/* Streaming readings from their source, in memory that does not grow with them. */
#pragma once

#include "site/gauge.h"
#include "site/recording.h"

enum { GAUGE_UNSORTED = 1 };

/* Gives a user's table to the visitor as recording_scan() would, and begins even the columns that
 * stay empty. Without `sort` it stops with GAUGE_UNSORTED where a channel's time runs backwards:
 * forget what it gave, and call it again with `sort`, which takes a temporary file. `notes` grows
 * only on success. */
MUST_CHECK int gauge_file_scan(const struct gauge_file *file, bool sort,
                               const struct recording_visitor *visitor, bool *device_only,
                               struct strlist *notes, struct error *err);

/* What to scan of that site's recording so as to account `period`; at least `least_ns` more. */
struct period gauge_widen(struct period period, const struct site *site, int64_t least_ns);
