/* Which GPUs serve which model: from the user's words to groups that can be governed. */
#pragma once

#include "governor/profile.h"
#include "knob/knob.h"

struct engine {
    char *name;       /* its GPUs' indices: "0,1" */
    struct gpu *gpus; /* in PCI order */
    size_t gpu_count;
    struct knob_values clocks; /* that each of them offers */
    char *metrics_url;         /* or NULL */
};

/* Starts as {0}. */
struct engines {
    struct engine *items;
    size_t count;
};

void drop_engines(struct engines *engines);
/* Adds an engine on the GPUs that `words` name, each one or several between commas, or with no
 * words on all of `visible`. It refuses a GPU that is partitioned, is not NVIDIA's, is unlike the
 * others or is another engine's. */
MUST_CHECK int engines_add(struct engines *engines, const struct host *host,
                           const struct gpus *visible, const struct strlist *words,
                           const char *metrics_url, struct error *err);
/* The traits of a --profile, for the caller to free. Fails with ERR_INPUT if it has none, or was
 * made on another kind of card. */
MUST_CHECK int engines_read_profile(const struct engines *engines, const char *path,
                                    struct clock_trait **traits, size_t *count, struct error *err);
