/* Measuring a running engine at each of a few clocks, for a profile. */
#pragma once

#include "governor/profile.h"
#include "serving/trial_cards.h"

struct characterise_options {
    const char *url, *clocks, *restore_clock;
    struct strlist gpus;
    /* `concurrency` and `output_tokens` are those of decode, and `prompt_tokens` of prefill. */
    struct load_options load;
};

/* Starts as {0}. */
struct characterisation {
    struct load_plan plan; /* of decode */
    struct load_step prefill;
    struct load_client *client;
    struct trial_cards cards;
    struct knob_values clocks;
    struct profile profile;
    char *path;
    struct strlist warnings;
    void (*tell)(const char *line); /* progress */
};

/* Sends and sets nothing. `options` must outlive the run. */
MUST_CHECK int characterise_prepare(const struct characterise_options *options,
                                    struct characterisation *out, struct error *err);
void drop_characterisation(struct characterisation *run);
/* About how long it takes. */
int64_t characterise_ns(const struct characterisation *run);
/* Saves the profile after each point, under a name of its own in the workspace's profiles/. The
 * name ends in ".partial.json" until all is measured. An interrupt is a failure. */
MUST_CHECK int characterise_run(struct characterisation *run, const char *workspace,
                                struct error *err);
