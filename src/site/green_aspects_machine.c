/* Aspects 2 to 4: how much of the machine is measured, where, and how well. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "site/green_aspects.h"

#define LOSS_INTERVAL_S 300.0
#define POOLED_METER_PCT 3.0 /* the worst that one of several independent meters may be */

static void lack_whole_nodes(const struct green_channel_facts *channel, struct green_lacks *lacks)
{
    green_lack(lacks, "meter whole nodes at the wall, with PDUs or a power analyser",
               "%s is a CPU's or GPU's own sensor: RAPL and NVML alone reach no level",
               channel->name);
}

static void test_chassis(const struct green_part_facts *part, struct green_lacks *lacks)
{
    if (!part->per_chassis)
        return;
    if (part->measured % part->per_chassis)
        green_lack(lacks, "measure whole chassis, and count each as all of its nodes",
                   "the %" PRId64 " measured in '%s' do not fill chassis of %" PRId64,
                   part->measured, part->name, part->per_chassis);
    if (part->total % part->per_chassis)
        green_lack(lacks, "make a partly filled chassis a set of its own, and measure it",
                   "the %" PRId64 " in '%s' are no multiple of a chassis of %" PRId64, part->total,
                   part->name, part->per_chassis);
}

static void test_share(const struct green_facts *facts, const struct green_part_facts *part,
                       const struct green_limits *limits, bool only_set, struct green_lacks *lacks)
{
    /* Of a mixed machine, the rules want the share of each set. */
    double shortcut_w = only_set ? limits->shortcut_w : INFINITY;
    int64_t needed = (part->total + limits->one_in - 1) / limits->one_in;
    if (part->measured < needed && !green_at_least(part->measured_w, shortcut_w)) {
        AUTO(drop_memory) char *need =
            limits->one_in == 1 ? xformat("measure all of '%s'", part->name)
                                : xformat("measure %" PRId64 " of '%s', which is 1/%" PRId64 "%s",
                                          needed, part->name, limits->one_in,
                                          isfinite(shortcut_w) ? ", or 40 kW of it" : "");
        green_lack(lacks, need, "%" PRId64 " of %" PRId64 " are measured in '%s'", part->measured,
                   part->total, part->name);
    }
    if (facts->rules == RULES_2014 || limits->one_in == 1 || part->measured == part->total)
        return;
    test_chassis(part, lacks);
    if (part->random == ANSWER_NO)
        green_lack(lacks, "draw what is measured at random, as 'green500 plan' does",
                   "the measured part of '%s' was not drawn at random", part->name);
    else if (part->random == ANSWER_UNDECLARED)
        strlist_adopt(&lacks->conditions, xformat("the measured part of '%s' was drawn at random "
                                                  "(\"random\" is not declared)",
                                                  part->name));
}

void green_test_fraction(const struct green_facts *facts, int level, struct green_lacks *lacks)
{
    size_t sets = 0;
    for (size_t i = 0; i < facts->part_count; i++)
        sets += facts->parts[i].compute;
    const struct green_limits *limits = green_limits(facts->rules, level);
    int64_t total = 0, measured = 0;
    double measured_w = 0;
    for (size_t i = 0; i < facts->part_count; i++) {
        const struct green_part_facts *part = &facts->parts[i];
        if (part->compute) {
            total += part->total;
            measured += part->measured;
            measured_w += part->measured_w;
        }
        bool counts = part->compute || facts->rules == RULES_2_0 || level > 1;
        if (part->method == METHOD_MEASURED && counts)
            test_share(facts, part, limits, part->compute && sets == 1, lacks);
    }
    if (!total)
        green_lack(lacks, "declare \"node_sets\", each with its \"total\" and \"measured\"",
                   "the measured share of the compute nodes is not declared");
    if (measured == total || green_at_least(measured_w, limits->shortcut_w))
        return;
    AUTO(drop_memory) char *nodes = xformat("measure %" PRId64 " nodes, or all", limits->nodes);
    AUTO(drop_memory) char *power = xformat("measure %g kW, or all nodes", limits->power_w / 1e3);
    if (measured < limits->nodes)
        green_lack(lacks, nodes, "only %" PRId64 " nodes are measured", measured);
    if (!green_at_least(measured_w, limits->power_w))
        green_lack(lacks, power, "the measured nodes draw %.0f W", floor(measured_w));
}

static void test_method(const struct green_part_facts *part, int level, struct green_lacks *lacks)
{
    bool top = level == GREEN_TOP_LEVEL;
    AUTO(drop_memory) char *need = xformat("measure%s '%s'", top ? "" : " or estimate", part->name);
    if (part->method == METHOD_UNDECLARED)
        green_lack(lacks, need, "'%s' has no \"method\"", part->name);
    else if (part->method == METHOD_OMITTED)
        green_lack(lacks, need, "'%s' is left out", part->name);
    else if (part->method == METHOD_ESTIMATED && top)
        green_lack(lacks, need, "'%s' is estimated", part->name);
    else if (part->method == METHOD_ESTIMATED && !part->has_estimate)
        green_lack(lacks, need, "the estimate of '%s' has neither \"power_w\" nor \"basis\"",
                   part->name);
}

void green_test_subsystems(const struct green_facts *facts, int level, struct green_lacks *lacks)
{
    for (size_t i = 0; i < facts->channel_count; i++) {
        const struct green_channel_facts *channel = &facts->channels[i];
        if (channel->spec.position == POSITION_DEVICE)
            lack_whole_nodes(channel, lacks);
        if (channel->scale < 1 && facts->rules == RULES_2_0)
            green_lack(lacks, "count all that a meter sees: nothing may be subtracted",
                       "%s is scaled down", channel->name);
        else if (channel->scale != 1 && level == GREEN_TOP_LEVEL)
            green_lack(lacks, "read every meter, and scale none",
                       "%s is scaled, which is an estimate", channel->name);
    }
    if (facts->rules == RULES_2014 && level == 1)
        return;
    bool has_interconnect = false;
    for (size_t i = 0; i < facts->part_count; i++) {
        const struct green_part_facts *part = &facts->parts[i];
        bool interconnect = !part->compute && strcasestr(part->name, "interconnect");
        has_interconnect = has_interconnect || interconnect;
        if (interconnect || level > 1)
            test_method(part, level, lacks);
    }
    if (!has_interconnect)
        green_lack(lacks, "list \"interconnect\" and all else that takes part in \"subsystems\"",
                   "no subsystem is named \"interconnect\"");
}

static void test_loss(const struct green_channel_facts *channel, int level,
                      struct green_lacks *lacks)
{
    static const char *const needs[] = {
        "meter upstream of the supplies, or declare a \"loss\" from the manufacturer's data",
        "meter upstream of the supplies, or model the \"loss\" on one supply measured offline",
        "meter upstream of the supplies, or measure their loss during the run, every 5 min",
    };
    static const char *const states[] = {
        [LOSS_MANUFACTURER] = "is from the manufacturer's data",
        [LOSS_OFFLINE] = "was measured offline",
        [LOSS_SIMULTANEOUS] = "is not declared to be measured at least every 5 min",
        [LOSS_UNDECLARED] = "is not declared",
    };
    enum green_loss loss = channel->spec.loss;
    bool often = green_at_most(channel->spec.loss_interval_s, LOSS_INTERVAL_S);
    int reached = loss == LOSS_UNDECLARED              ? 0
                  : loss == LOSS_MANUFACTURER          ? 1
                  : loss == LOSS_SIMULTANEOUS && often ? 3
                                                       : 2;
    if (reached < level)
        green_lack(lacks, needs[level - 1], "%s is behind a power conversion, whose loss %s",
                   channel->name, states[loss]);
}

void green_test_position(const struct green_facts *facts, int level, struct green_lacks *lacks)
{
    for (size_t i = 0; i < facts->channel_count; i++) {
        const struct green_channel_facts *channel = &facts->channels[i];
        if (channel->spec.position == POSITION_DEVICE)
            lack_whole_nodes(channel, lacks);
        else if (channel->spec.position == POSITION_DOWNSTREAM)
            test_loss(channel, level, lacks);
        else if (channel->spec.position == POSITION_UNDECLARED)
            green_lack(lacks,
                       "declare \"position\": \"upstream\" or \"downstream\" of the supplies",
                       "the position of %s is not declared", channel->name);
    }
}

void green_test_accuracy(const struct green_facts *facts, int level, struct green_lacks *lacks)
{
    double limit_pct = green_limits(facts->rules, level)->accuracy_pct;
    double pooled_pct = fmin(POOLED_METER_PCT, limit_pct * sqrt(facts->independent_meters));
    AUTO(drop_memory) char *need =
        xformat("use meters that are documented to be good to %g %%%s", limit_pct,
                level > 1 ? ", or several \"independent_meters\" of at most 3 %" : "");
    for (size_t i = 0; i < facts->channel_count; i++) {
        const struct green_channel_facts *channel = &facts->channels[i];
        const struct green_spec *spec = &channel->spec;
        if (spec->position == POSITION_DEVICE)
            lack_whole_nodes(channel, lacks);
        else if (spec->grade != GRADE_UNDECLARED)
            continue;
        else if (isnan(spec->accuracy_pct))
            green_lack(lacks, "declare \"accuracy_pct\" from the meter's data sheet",
                       "the accuracy of %s is not declared", channel->name);
        else if (!green_at_most(spec->accuracy_pct, fmax(limit_pct, pooled_pct)))
            green_lack(lacks, need, "%s is good to %g %%", channel->name, spec->accuracy_pct);
    }
    if (!green_at_most(facts->step_error_pct, limit_pct))
        green_lack(lacks, "use counters with finer steps, or run for longer",
                   "the counters' steps amount to %.3g %% of the core phase's energy",
                   facts->step_error_pct);
}
