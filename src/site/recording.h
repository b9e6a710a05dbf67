/* Reading back what `record` put in a workspace. It takes no lock, and works while `record` runs.
 */
#pragma once

#include "site/reading.h"
#include "site/site.h"

struct recording_visitor {
    /* Called once for each channel and kind, before its first reading. Returns what `take` gets as
     * `series`, or NULL to pass the series over. */
    void *(*begin)(void *context, const char *channel, enum reading_kind kind);
    /* A series comes in order of time, each moment once. A poll that failed left no reading. */
    void (*take)(void *series, const struct site_reading *reading);
    void *context;
};

/* Gives the readings within `period`, in constant memory, and looks only at files that overlap it.
 * Damage is passed over, with a sentence in `notes`. ERR_UNAVAILABLE: nothing was ever recorded. */
MUST_CHECK int recording_scan(const char *workspace_folder, struct period period,
                              const struct recording_visitor *visitor, struct strlist *notes,
                              struct error *err);
/* From the first reading to the last. ERR_UNAVAILABLE as above. */
MUST_CHECK int recording_extent(const char *workspace_folder, struct period *out,
                                struct error *err);
/* The end of the recording: at most `longest_ns` of it, and as many whole hours as have at most
 * `most_bytes` of files, but at least the last two. ERR_UNAVAILABLE as above. */
MUST_CHECK int recording_tail(const char *workspace_folder, int64_t longest_ns, size_t most_bytes,
                              struct period *out, struct error *err);
/* The site as it was recorded at that moment, or else as it was first recorded. ERR_UNAVAILABLE as
 * above. */
MUST_CHECK int recording_site(const char *workspace_folder, int64_t utc_ns, struct site *out,
                              struct error *err);
/* Adds the paths of the site's copies that have held up to that moment, in order. */
MUST_CHECK int recording_site_files(const char *workspace_folder, int64_t utc_ns,
                                    struct strlist *paths, struct error *err);
/* Notes that `site` holds from that moment on, unless the recording says so already. For the holder
 * of the recorder's lock. */
MUST_CHECK int recording_keep_site(const char *workspace_folder, int64_t utc_ns,
                                   const struct site *site, struct error *err);
/* The same for a period of the past. What was recorded after it keeps the site that it had. */
MUST_CHECK int recording_keep_past_site(const char *workspace_folder, struct period period,
                                        const struct site *site, struct error *err);
