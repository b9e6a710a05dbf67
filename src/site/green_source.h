/* Fetching the readings of a submission's meter, from its file or from the recording. */
#pragma once

#include "site/green_submission.h"

/* Starts as {0}. */
struct green_feeds {
    struct strlist channels; /* empty for every column of a file */
    size_t *groups;          /* for each channel, the first that feeds the same node; or NULL */
};

/* What the meter stands for. `utc_ns` picks the recorded site. */
MUST_CHECK int green_source_feeds(const struct green_meter *meter, const char *workspace,
                                  int64_t utc_ns, struct green_feeds *out, struct strlist *warnings,
                                  struct error *err);
void drop_green_feeds(struct green_feeds *feeds);
/* `file` is one of the meter's, or NULL for the recording. `period` and the readings are by HPL's
 * clock. A trace of `measure` whose channels may overlap is ERR_INPUT. */
MUST_CHECK int green_source_read(const struct green_meter *meter, const char *file,
                                 const char *workspace, const struct strlist *channels,
                                 struct period period, struct gauges *out, struct error *err);
/* False if either is NULL or missing. */
bool green_same_file(const char *a, const char *b);
/* The period with a margin on both sides. */
struct period green_widen(struct period period, int64_t margin_ns);
