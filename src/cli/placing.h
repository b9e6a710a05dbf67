/* The options that choose a campaign's nodes and shape its jobs, in the place of a plan's keys. */
#pragma once

#include "base/option.h"
#include "plan/plan.h"

struct placing_args {
    struct strlist nodes, exclude, partitions, features, sbatch_args;
    const char *scheduler, *reservation, *sample, *seed, *account, *qos;
    int64_t deadline_ns;
    bool wake;
};

/* Entries of an option table, for a struct `args` that has a field `placing`. */
// clang-format off
#define PLACING_OPTIONS(args) \
    {.name = "scheduler", \
     .value_name = "NAME", \
     .help = "local or slurm, in place of the plan's", \
     .choices = plan_scheduler_names, \
     OPT_TEXT(args, placing.scheduler)}, \
    {.name = "partition", \
     .value_name = "NAMES", \
     .help = "Only these partitions, in place of the plan's", \
     OPT_LIST(args, placing.partitions)}, \
    {.name = "nodes", \
     .value_name = "HOSTLIST", \
     .help = "Only these nodes, such as n[001-064], in place of the plan's", \
     OPT_LIST(args, placing.nodes)}, \
    {.name = "exclude", \
     .value_name = "HOSTLIST", \
     .help = "Leave out these nodes, as well as the plan's", \
     OPT_LIST(args, placing.exclude)}, \
    {.name = "feature", \
     .value_name = "NAMES", \
     .help = "Only nodes with all these features, as well as the plan's", \
     OPT_LIST(args, placing.features)}, \
    {.name = "reservation", \
     .value_name = "NAME", \
     .help = "Only the nodes of this reservation, and submit into it", \
     OPT_TEXT(args, placing.reservation)}, \
    {.name = "sample", \
     .value_name = "N|PCT%", \
     .help = "Only a random sample of the usable nodes", \
     OPT_TEXT(args, placing.sample)}, \
    {.name = "seed", \
     .value_name = "N", \
     .help = "Draw the same sample, and order of a sweep, as another time", \
     OPT_TEXT(args, placing.seed)}, \
    {.name = "wake", \
     .help = "Also test nodes that are powered down", \
     OPT_FLAG(args, placing.wake)}, \
    {.name = "deadline", \
     .value_name = "TIME", \
     .min = "1s", \
     .help = "Withdraw jobs that have not started by then", \
     OPT_DURATION_NS(args, placing.deadline_ns)}, \
    {.name = "account", \
     .value_name = "NAME", \
     .help = "Charge this account", \
     OPT_TEXT(args, placing.account)}, \
    {.name = "qos", \
     .value_name = "NAME", \
     .help = "Submit with this quality of service", \
     OPT_TEXT(args, placing.qos)}, \
    {.name = "sbatch-arg", \
     .value_name = "OPTION", \
     .help = "Pass this to sbatch, as in --sbatch-arg=--nice=100", \
     OPT_LIST(args, placing.sbatch_args)}
// clang-format on

/* The plan then points into `args`. */
MUST_CHECK int placing_apply(const struct placing_args *args, struct plan *plan, struct error *err);
/* Adds the words of each of `lists`, which commas separate. */
void add_comma_words(struct strlist *out, const struct strlist *lists);
