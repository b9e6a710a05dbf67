/* Default clocks, the best fixed clock and the governor, compared on the user's own engine. */
#pragma once

#include "serving/engine_process.h"
#include "serving/trial_cards.h"
#include "serving/trial_record.h"

struct trial_options {
    struct engine_recipe engine;
    const char *url, *engine_metrics; /* NULL for those beside the engine's `ready_url` */
    const char *profile, *clocks, *fixed_clock, *restore_clock;
    struct strlist gpus;
    int mode;
    int64_t rounds;
    struct trial_margins margins;
    struct load_options load;
};

/* Starts as {0}. */
struct trial {
    const struct trial_options *options;
    struct load_plan plan;
    struct load_client *client;
    struct trial_cards cards;
    struct knob_values candidates; /* for the fixed clock; none if the user chose it */
    struct strlist governor_argv;
    json_t *settings; /* all that must be the same for a trial to be resumed */
    struct trial_record record;
    void (*tell)(const char *line); /* progress */
};

/* Checks all that can be checked without starting or setting anything. */
MUST_CHECK int trial_prepare(const struct trial_options *options, struct trial *out,
                             struct error *err);
/* Makes its `record`, or with `resume` opens the latest one that has its settings. */
MUST_CHECK int trial_open(struct trial *trial, const char *workspace, bool resume,
                          struct error *err);
void drop_trial(struct trial *trial);
/* The most time under load, without the engine's starts. */
int64_t trial_load_ns(const struct trial *trial);
/* Does what `record`, which must be open, still lacks, and saves it after each step. However it
 * ends, the engine is stopped and the clocks are restored. An interrupt is a failure. */
MUST_CHECK int trial_run(struct trial *trial, struct error *err);
