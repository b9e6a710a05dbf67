#include "site/green_sample.h"

#include <math.h>

#include "analysis/stats.h"

#define Z_95 1.959964
/* Shares count as equal while they are worth this much of their number. */
#define EQUAL_SHARES 0.95

static double finite_population(double measured, double total)
{
    return measured < total ? sqrt((total - measured) / (total - 1)) : 0;
}

double green_margin(double cv, double measured, double total)
{
    return Z_95 * cv / sqrt(measured) * finite_population(measured, total);
}

static double scaled_w(const struct green_metering *metering, size_t channel)
{
    return metering->channels[channel].scale *
           metering->channels[channel].covers[metering->rated].mean_w;
}

/* Fills `group_w` with the power of each of the part's groups of channels, and counts them. */
static size_t sum_groups(const struct green_metering *metering, const struct green_part *part,
                         double *group_w)
{
    size_t count = 0;
    for (size_t i = 0; i < metering->channel_count; i++) {
        const struct green_channel *channel = &metering->channels[i];
        if (channel->meter->part != part || channel->group != i)
            continue;
        for (size_t k = i; k < metering->channel_count; k++)
            group_w[count] += metering->channels[k].group == i ? scaled_w(metering, k) : 0;
        count++;
    }
    return count;
}

static double whole_power_w(const struct green_metering *metering, const struct green_part *part)
{
    AUTO(drop_memory) double *channel_w = xcalloc(metering->channel_count, sizeof *channel_w);
    for (size_t i = 0; i < metering->channel_count; i++)
        if (metering->channels[i].meter->part == part)
            channel_w[i] = metering->channels[i].covers[metering->rated].mean_w;
    struct green_power power = green_power_from(metering, channel_w);
    return power.total_w - power.estimated_w;
}

struct green_sample green_sample_of(const struct green_metering *metering,
                                    const struct green_part *part)
{
    AUTO(drop_memory) double *group_w = xcalloc(metering->channel_count, sizeof *group_w);
    size_t groups = sum_groups(metering, part, group_w);
    double measured = (double)part->facts.measured, total = (double)part->facts.total;
    struct green_sample sample = {.power_w = groups ? whole_power_w(metering, part) : NAN,
                                  .cv_pct = part->cv_pct};
    for (size_t i = 0; i < metering->channel_count; i++) {
        const struct green_channel *channel = &metering->channels[i];
        if (channel->meter->part == part)
            sample.measured_w +=
                green_unit_scale(channel) * channel->covers[metering->rated].mean_w;
    }
    int64_t each = part->nodes_per_column ? part->nodes_per_column : 1;
    bool alike = groups > 1 && (int64_t)groups * each == part->facts.measured;
    double margin = green_margin(part->cv_pct / 100, measured, total);
    if (alike) {
        double units = (double)groups;
        double cv = stats_deviation(group_w, groups) / stats_mean(group_w, groups);
        sample.cv_pct = 100 * cv;
        margin = stats_t_quantile(0.025, groups - 1) * cv / sqrt(units) *
                 finite_population(units, units * total / measured);
    }
    sample.ci95_w = measured < total ? margin * sample.power_w : 0;
    return sample;
}

double green_independent_meters(const struct green_metering *metering)
{
    double declared = (double)metering->submission->independent_meters, sum_w = 0, squares = 0;
    if ((double)metering->channel_count < declared)
        return declared; /* they were added up before we saw them */
    for (size_t i = 0; i < metering->channel_count; i++) {
        const struct green_part *part = metering->channels[i].meter->part;
        double share_w = scaled_w(metering, i) *
                         (part ? (double)part->facts.total / (double)part->facts.measured : 1);
        sum_w += share_w;
        squares += share_w * share_w;
    }
    double worth = sum_w * sum_w / squares;
    return worth >= EQUAL_SHARES * declared ? declared : worth;
}

double green_step_error_pct(const struct green_metering *metering)
{
    double squares = 0;
    for (size_t i = 0; i < metering->channel_count; i++) {
        const struct green_channel *channel = &metering->channels[i];
        struct period span = channel->covers[metering->rated].span;
        double error_w =
            channel->scale * green_counter_step_j(channel->gauge, span) / green_length_s(span);
        squares += error_w * error_w;
    }
    return 100 * sqrt(squares) / green_power_in(metering, metering->rated).measured_w;
}
