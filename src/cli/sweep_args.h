/* The options of `sweep`, and the plan and the description that they stand for. */
#pragma once

#include "cli/advice_args.h"
#include "cli/command.h"
#include "cli/placing.h"
#include "sweep/sweep.h"

enum sweep_route { VIA_DIRECT, VIA_SRUN };

/* A number that was not given is 0, unless its option has a default. */
struct sweep_args {
    struct strlist knobs, params, gpus, meters;
    const char *jobs, *cores, *smt, *pinning, *stagger;
    const char *plan, *benchmark, *probe, *perf_regex, *perf_unit, *parser, *restore_clock;
    int64_t duration_ns, time_limit_ns, interval_ns, settle_ns, idle_ns, window_ns;
    int64_t repeats, warmups;
    int via;
    bool search, lower_is_better, knob_epilog, resume, dry_run;
    struct advice_args advice;
    struct placing_args placing;
};

extern const struct option_spec sweep_options[];

/* Whether the options say what to vary. */
bool sweep_args_vary(const struct sweep_args *args);
/* For a --resume that does not describe its sweep. Fails on an option that it would pass over. */
MUST_CHECK int sweep_args_check_resume(const struct sweep_args *args, struct error *err);
/* Fills in `out->plan` and `out->spec`. */
MUST_CHECK int sweep_args_read(const struct invocation *call, struct sweep *out, struct error *err);
