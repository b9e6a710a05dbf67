#include "site/green_review.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

#define IDLE_COVERED 0.9
#define PAUSE_INTERVALS 1.75 /* a missed reading, and no mere jitter */
/* No supercomputer has come near either. */
#define LEAST_NODE_W 2.0
#define MOST_NODE_W 200e3

static void review_gauges(const struct green_metering *metering, struct strlist *warnings)
{
    AUTO(drop_strlist) struct strlist all = {0};
    for (size_t i = 0; i < metering->submission->meter_count; i++) {
        /* As scaled, since that may be the very remedy for a wrong unit. */
        AUTO(drop_gauges) struct gauges scaled = {0};
        for (size_t k = 0; k < metering->channel_count; k++) {
            const struct green_channel *channel = &metering->channels[k];
            if (channel->meter != &metering->submission->meters[i])
                continue;
            scaled.device_only = channel->device;
            scaled.steps_pooled = channel->steps_pooled;
            struct gauge *copy = APPEND(scaled.items, scaled.count);
            *copy = *channel->gauge;
            copy->channel = xstrdup(copy->channel);
            copy->readings = xcalloc(copy->count, sizeof *copy->readings);
            for (size_t r = 0; r < copy->count; r++) {
                copy->readings[r] = channel->gauge->readings[r];
                copy->readings[r].value *= channel->scale;
                copy->readings[r].resolution *= channel->scale;
                copy->readings[r].wrap_j *= channel->scale;
            }
        }
        gauges_warn(&scaled, metering->phases[metering->rated].period, &all);
        strlist_add_all(&all, &metering->gauges[2 * i].notes);
        strlist_add_all(&all, &metering->gauges[2 * i + 1].notes);
    }
    for (size_t i = 0; i < all.count; i++)
        strlist_adopt(warnings, green_keys_for_options(all.items[i]));
}

static void review_parts(const struct green_submission *submission, struct strlist *warnings)
{
    for (size_t i = 0; i < submission->part_count; i++) {
        const struct green_part *part = &submission->parts[i];
        const char *name = part->facts.name;
        bool metered = false, may_be_metered = false;
        for (size_t k = 0; k < submission->meter_count; k++) {
            metered = metered || submission->meters[k].part == part;
            may_be_metered = may_be_metered || !submission->meters[k].part;
        }
        if (part->facts.method == METHOD_MEASURED && !metered && !may_be_metered)
            strlist_adopt(warnings, xformat("no meter covers '%s': it is in the figure only if it "
                                            "hangs on another's meter",
                                            name));
        if (part->facts.method == METHOD_ESTIMATED && isnan(part->power_w) && !metered)
            strlist_adopt(warnings, xformat("nothing was added for '%s', which has no \"power_w\": "
                                            "its estimate must be in the readings or their scale",
                                            name));
        if (part->facts.method == METHOD_ESTIMATED && !part->basis)
            strlist_adopt(warnings, xformat("the estimate of '%s' has no \"basis\": the rules ask "
                                            "for an upper bound from rated power, with data sheets",
                                            name));
    }
}

static void review_levels(const struct green_metering *metering, struct strlist *warnings)
{
    const struct green_submission *submission = metering->submission;
    double core_w = green_power_in(metering, metering->rated).total_w, nodes = 0;
    if (green_power_in(metering, PHASE_IDLE).total_w >= core_w)
        strlist_add(warnings, "the idle power is no lower than that of the core phase: check the "
                              "times and the time zone");
    for (size_t i = 0; i < submission->part_count; i++)
        nodes += submission->parts[i].facts.compute ? (double)submission->parts[i].facts.total : 0;
    if (nodes > 0 && (core_w < LEAST_NODE_W * nodes || core_w > MOST_NODE_W * nodes))
        strlist_adopt(warnings, xformat("the power comes to %.3g W for each node: check \"unit\" "
                                        "and \"measured\"",
                                        core_w / nodes));
    double covered = 1;
    for (size_t i = 0; i < metering->channel_count; i++)
        covered = fmin(covered, metering->channels[i].covers[PHASE_IDLE].coverage);
    if (covered > 0 && covered < IDLE_COVERED)
        strlist_adopt(warnings, xformat("the readings cover %.0f %% of \"idle\"", 100 * covered));
}

/* A counter's mean survives missed readings, so they show in no coverage. */
static void review_pauses(const struct green_metering *metering, struct strlist *warnings)
{
    enum green_phase phase = metering->phases[PHASE_RUN].given ? PHASE_RUN : PHASE_CORE;
    const struct green_channel *worst = NULL;
    for (size_t i = 0; i < metering->channel_count; i++) {
        const struct green_cover *cover = &metering->channels[i].covers[phase];
        if (cover->counter && cover->longest_s > PAUSE_INTERVALS * cover->interval_s &&
            (!worst || cover->longest_s > worst->covers[phase].longest_s))
            worst = &metering->channels[i];
    }
    if (worst)
        strlist_adopt(warnings,
                      xformat("%s is read every %g s, but has no reading for %g s: the rules ask "
                              "for equal intervals, so explain that in the submission",
                              worst->gauge->channel, worst->covers[phase].interval_s,
                              worst->covers[phase].longest_s));
}

void green_review(const struct green_metering *metering, struct strlist *warnings)
{
    review_gauges(metering, warnings);
    review_parts(metering->submission, warnings);
    review_levels(metering, warnings);
    review_pauses(metering, warnings);
}

static void add_partial_parts(const struct green_submission *submission, struct strlist *gaps)
{
    bool has_nodes = false, has_others = false;
    for (size_t i = 0; i < submission->part_count; i++) {
        const struct green_part_facts *part = &submission->parts[i].facts;
        has_nodes = has_nodes || part->compute;
        has_others = has_others || (!part->compute && strcasestr(part->name, "interconnect"));
        if (part->method == METHOD_ESTIMATED)
            strlist_adopt(gaps, xformat("'%s' is estimated", part->name));
        else if (part->method == METHOD_OMITTED || part->method == METHOD_UNDECLARED)
            strlist_adopt(gaps, xformat("'%s' is left out", part->name));
        else if (part->measured < part->total)
            strlist_adopt(gaps, xformat("'%s' is scaled up from %" PRId64 " of %" PRId64,
                                        part->name, part->measured, part->total));
    }
    if (!has_nodes)
        strlist_add(gaps, "the measured share of the nodes is not declared");
    if (!has_others)
        strlist_add(gaps, "the interconnect is not declared");
}

char *green_partial_warning(const struct green_metering *metering)
{
    AUTO(drop_strlist) struct strlist gaps = {0};
    for (size_t i = 0; i < metering->channel_count; i++) {
        const struct green_channel *channel = &metering->channels[i];
        const struct green_spec *spec = &channel->meter->spec;
        const struct green_cover *core = &channel->covers[PHASE_CORE];
        if (channel->device)
            strlist_add_new(&gaps, "RAPL and NVML see only a part of a node, after its supplies, "
                                   "and alone reach no level");
        else if (spec->position == POSITION_UNDECLARED)
            strlist_add_new(&gaps, "a meter may be behind the supplies");
        else if (spec->position == POSITION_DOWNSTREAM && spec->loss != LOSS_SIMULTANEOUS)
            strlist_add_new(&gaps, "the supplies' loss is not measured");
        if (channel->scale != green_unit_scale(channel))
            strlist_add_new(&gaps, "some readings are scaled");
        if (metering->rated != PHASE_CORE || !green_reaches_ends(core) || core->lost_share > 0)
            strlist_add_new(&gaps, "it rests on only a part of the core phase");
    }
    add_partial_parts(metering->submission, &gaps);
    if (!gaps.count)
        return NULL;
    AUTO(drop_memory) char *list = strlist_join(&gaps, "; ");
    return xformat("this efficiency is from partial metering, and may flatter the machine: %s",
                   list);
}
