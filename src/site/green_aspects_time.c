/* Aspects 1a to 1c: how often power is sampled and read, for how long, and what is reported. */
#include <math.h>

#include "site/green_aspects.h"

#define SHORTEST_CORE_S 60.0
#define INTERVAL_SHARE 0.1 /* of the core phase */
#define UNCOVERED_END_S 5.0
enum { CORE_READINGS = 10 };

/* The rules ask for equal intervals and name no tolerance, so these four are ours. */
#define JITTER_INTERVALS 1.5
#define LOST_SHARE 0.01
#define UNEVEN_SHARE 0.1
#define ABOUT_A_SECOND_S 1.05 /* a second and a cycle of the mains, with a poller's delay */

static void lack_counter(const struct green_channel_facts *channel, const char *reason,
                         struct green_lacks *lacks)
{
    if (channel->counter_unused)
        green_lack(lacks,
                   "claim \"level\": 3, so that a meter's counters are judged together; if that is "
                   "not enough, use finer ones or run for longer",
                   "the counter of %s is too coarse or broken, so its power was used",
                   channel->name);
    else
        green_lack(lacks, "read the meter's energy counter, not its power", "%s %s", channel->name,
                   reason);
}

static void test_averaging(const struct green_channel_facts *channel, struct green_lacks *lacks)
{
    double fresh_s = fmax(channel->core.interval_s, channel->refresh_s);
    if (channel->counter || channel->spec.averaged == ANSWER_YES ||
        green_at_most(fresh_s, ABOUT_A_SECOND_S))
        return;
    if (channel->spec.averaged == ANSWER_NO)
        green_lack(lacks, "get a fresh value every second, or read averages or an energy counter",
                   "%s gives a momentary value only every %g s", channel->name, fresh_s);
    else
        strlist_add_new(&lacks->conditions, "each power reading is the mean of its interval "
                                            "(\"averaged\" is not declared)");
}

void green_test_granularity(const struct green_facts *facts, int level, struct green_lacks *lacks)
{
    for (size_t i = 0; i < facts->channel_count; i++) {
        const struct green_channel_facts *channel = &facts->channels[i];
        const struct green_spec *spec = &channel->spec;
        bool top = level == GREEN_TOP_LEVEL;
        double needed_hz = top ? green_integration_hz(facts->rules, spec) : 1;
        bool may_be_dc = top && facts->rules == RULES_2_0 && spec->supply == SUPPLY_UNDECLARED;
        AUTO(drop_memory) char *need =
            xformat("use a meter that samples at %g Hz or more%s", needed_hz,
                    may_be_dc ? " (120 Hz with \"supply\": \"dc\")" : "");
        if (isnan(spec->sample_rate_hz))
            green_lack(lacks, "declare \"sample_rate_hz\" from the meter's data sheet",
                       "the sampling rate of %s is not declared", channel->name);
        else if (!green_at_least(spec->sample_rate_hz, needed_hz))
            green_lack(lacks, need, "%s is sampled at %g Hz", channel->name, spec->sample_rate_hz);
        if (top && !channel->counter)
            lack_counter(channel, "gives power, not integrated energy", lacks);
        if (!top)
            test_averaging(channel, lacks);
    }
}

bool green_reaches_ends(const struct green_cover *cover)
{
    /* A reading that straddles an end is dropped, which uncovers up to an interval. */
    double limit_s =
        fmax(JITTER_INTERVALS * cover->interval_s, cover->counter ? UNCOVERED_END_S : 0);
    return cover->readings && green_at_most(fmax(cover->head_s, cover->tail_s), limit_s);
}

static void test_cover(const struct green_channel_facts *channel, const struct green_cover *cover,
                       const char *period, struct green_lacks *lacks)
{
    const char *name = channel->name;
    AUTO(drop_memory) char *need = xformat("read from before the %s until after it", period);
    if (!cover->readings)
        green_lack(lacks, need, "%s has no reading inside the %s", name, period);
    else if (!green_reaches_ends(cover))
        green_lack(lacks, need, "%s leaves the first %g s and the last %g s of the %s uncovered",
                   name, cover->head_s, cover->tail_s, period);
    if (!green_at_most(cover->lost_share, LOST_SHARE))
        green_lack(lacks, "measure again, without gaps", "%s has gaps in %.3g %% of the %s", name,
                   100 * cover->lost_share, period);
    if (!green_at_most(cover->uneven_share, UNEVEN_SHARE))
        green_lack(lacks, "read at equal intervals",
                   "%s is read at unequal intervals in %.3g %% of the %s", name,
                   100 * cover->uneven_share, period);
}

/* A counter loses no energy over missed readings, so only this and `uneven_share` limit them. */
static void test_interval(const struct green_facts *facts,
                          const struct green_channel_facts *channel, int level,
                          struct green_lacks *lacks)
{
    double limit_s = INTERVAL_SHARE * facts->core_s, usual_s = channel->core.interval_s;
    double longest_s = fmax(channel->core.longest_s, level > 1 ? channel->run.longest_s : 0);
    AUTO(drop_memory) char *need =
        xformat("read at least every %g s, a tenth of the core phase", limit_s);
    if (!green_at_most(usual_s, limit_s))
        green_lack(lacks, need, "%s is read every %g s", channel->name, usual_s);
    else if (!green_at_most(longest_s, fmax(limit_s, JITTER_INTERVALS * usual_s)))
        green_lack(lacks, need, "%s has no reading for %g s", channel->name, longest_s);
}

static void test_counter_timing(const struct green_facts *facts,
                                const struct green_channel_facts *channel,
                                struct green_lacks *lacks)
{
    const struct green_cover *core = &channel->core;
    if (!channel->counter) {
        lack_counter(channel, "has no energy readings", lacks);
        return;
    }
    if (core->lost_share > 0 || channel->run.lost_share > 0)
        green_lack(lacks, "measure again, without gaps",
                   "the counter of %s leapt or was reset during the run", channel->name);
    if (facts->rules == RULES_2014)
        return;
    if (!green_at_most(fmax(core->head_s, core->tail_s), UNCOVERED_END_S))
        green_lack(lacks, "read within 5 s of both ends of the core phase",
                   "%s leaves the first %g s and the last %g s of the core phase uncovered",
                   channel->name, core->head_s, core->tail_s);
    if (facts->has_run && !channel->run.bracketed)
        green_lack(lacks, "read from before the full run until after it",
                   "the readings of %s start after the run does, or stop before it", channel->name);
}

/* Level 1 of 2014, where the figure is from a part of the core phase. */
static void test_window(const struct green_facts *facts, struct green_lacks *lacks)
{
    double from_s = facts->window_from_s, to_s = facts->window_to_s, core_s = facts->core_s;
    double needed_s = green_window_s(core_s), edge_s = core_s / 10;
    AUTO(drop_memory) char *need = xformat("measure for %g s or more", needed_s);
    if (!green_at_least(to_s - from_s, needed_s))
        green_lack(lacks, need, "the window lasts %g s", to_s - from_s);
    /* The stamps are whole seconds, so two overhangs can differ by one. */
    if (!green_at_least(core_s - 2 * edge_s, needed_s)) {
        if (!green_at_most(fabs(from_s - (core_s - to_s)), 1))
            green_lack(lacks, "centre the window on the core phase",
                       "the window overhangs the middle 80 %% of a short core phase unequally");
    } else if (!green_at_least(from_s, edge_s) || !green_at_most(to_s, core_s - edge_s)) {
        green_lack(lacks, "keep the window inside the middle 80 % of the core phase",
                   "the window runs from %g s to %g s of %g s", from_s, to_s, core_s);
    }
    for (size_t i = 0; i < facts->channel_count; i++)
        test_cover(&facts->channels[i], &facts->channels[i].window, "window", lacks);
}

void green_test_timing(const struct green_facts *facts, int level, struct green_lacks *lacks)
{
    if (facts->has_window && level == 1) {
        test_window(facts, lacks);
        return;
    }
    if (facts->has_window)
        green_lack(lacks, "measure the whole core phase, and give no \"window\"",
                   "the figure is from a window of the core phase");
    if ((facts->rules == RULES_2_0 || level == 1) &&
        !green_at_least(facts->core_s, SHORTEST_CORE_S))
        green_lack(lacks, "run a larger problem, for 60 s or more", "the core phase lasts %g s",
                   facts->core_s);
    if (level > 1 && !facts->has_run)
        green_lack(lacks, "give the job's start and end as \"run\"", "the full run is not given");
    for (size_t i = 0; i < facts->channel_count; i++) {
        const struct green_channel_facts *channel = &facts->channels[i];
        test_cover(channel, &channel->core, "core phase", lacks);
        if (level > 1 && facts->has_run)
            test_cover(channel, &channel->run, "full run", lacks);
        if (facts->rules == RULES_2_0)
            test_interval(facts, channel, level, lacks);
        if (level == GREEN_TOP_LEVEL)
            test_counter_timing(facts, channel, lacks);
    }
}

void green_test_reporting(const struct green_facts *facts, int level, struct green_lacks *lacks)
{
    if (level == 1)
        return; /* it takes the core phase's power, without which nothing is judged */
    if (!facts->has_run_power)
        green_lack(lacks, "give \"run\", and readings that cover it", "there is no full-run power");
    if (!facts->has_idle_power)
        green_lack(lacks, "measure the machine at rest, and give that time as \"idle\"",
                   "there is no idle power");
    for (size_t i = 0; i < facts->channel_count; i++) {
        const struct green_channel_facts *channel = &facts->channels[i];
        if (channel->core.readings < CORE_READINGS)
            green_lack(lacks, "take 10 or more readings inside the core phase",
                       "%s has %zu readings inside the core phase", channel->name,
                       channel->core.readings);
        if (level == GREEN_TOP_LEVEL && !channel->counter)
            lack_counter(channel, "has no energy readings", lacks);
    }
}
