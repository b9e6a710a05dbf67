#include "diagnosis/groups.h"

#include <math.h>
#include <string.h>

#include "analysis/stats.h"
#include "diagnosis/distribution.h"
#include "diagnosis/peers.h"

static int compare_workload(const struct run *a, const struct run *b)
{
    int order = str_compare_natural(a->benchmark, b->benchmark);
    order = order ? order : str_compare_natural(a->cluster, b->cluster);
    order = order ? order : str_compare_natural(a->definition, b->definition);
    order = order ? order : str_compare_natural(a->setting, b->setting);
    return order ? order : str_compare_natural(a->origin, b->origin);
}

static int compare_peerage(const struct run *a, const struct run *b)
{
    int order = compare_workload(a, b);
    return order ? order : str_compare_natural(a->hardware_class, b->hardware_class);
}

static int compare_grouping(const struct observation *a, const struct observation *b)
{
    int order = compare_peerage(a->run, b->run);
    order = order ? order : a->run->round - b->run->round;
    order = order ? order : str_compare_natural(a->metric->name, b->metric->name);
    return order ? order : str_compare_natural(a->metric->unit, b->metric->unit);
}

static int compare_observations(const void *left, const void *right)
{
    const struct observation *a = left;
    const struct observation *b = right;
    int order = compare_grouping(a, b);
    /* The runs are already ordered by target. */
    return order ? order : (a->run > b->run) - (a->run < b->run);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    int order = compare_peerage(a->example, b->example);
    return order ? order
                 : (a->metric_index > b->metric_index) - (a->metric_index < b->metric_index);
}

static struct member make_member(const struct observation *observations, size_t count)
{
    AUTO(drop_memory) double *values = xcalloc(count, sizeof *values);
    AUTO(drop_memory) struct telemetry *readings = xcalloc(count, sizeof *readings);
    for (size_t i = 0; i < count; i++) {
        values[i] = observations[i].metric->value;
        readings[i] = observations[i].run->telemetry;
    }
    return (struct member){.target = observations->run->target,
                           .observations = observations,
                           .count = count,
                           .value = stats_median(values, count),
                           .telemetry = telemetry_median(readings, count)};
}

static void rank_members(struct group *group)
{
    size_t count = group->member_count;
    AUTO(drop_memory) double *values = xcalloc(count, sizeof *values);
    AUTO(drop_memory) enum standing *standings = xcalloc(count, sizeof *standings);
    AUTO(drop_memory) struct telemetry *readings = xcalloc(count, sizeof *readings);
    for (size_t i = 0; i < count; i++) {
        values[i] = group->members[i].value;
        readings[i] = group->members[i].telemetry;
    }
    group->telemetry = telemetry_median(readings, count);
    group->centre = outliers_find(values, count, group->metric->better == BETTER_LOWER, standings);
    for (size_t i = 0; i < count; i++)
        group->members[i].standing = standings[i];
    bool is_run_time = str_equal(group->metric->name, ELAPSED_METRIC) &&
                       group->metric->value == group->example->elapsed_s;
    group->unjudged = peers_doubt_metric(group->metric->better, is_run_time, group->centre);
}

static struct group make_group(const struct observation *observations, size_t count)
{
    struct group group = {.example = observations->run,
                          .metric = observations->metric,
                          .run_count = count,
                          .metric_index =
                              (size_t)(observations->metric - observations->run->metrics.items)};
    AUTO(drop_memory) double *values = xcalloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = observations[i].metric->value;
    group.median = stats_median(values, count);
    group.p5 = stats_quantile(values, count, 0.05);
    group.p95 = stats_quantile(values, count, 0.95);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count; end++)
            if (!str_equal(observations[first].run->target, observations[end].run->target))
                break;
        *APPEND(group.members, group.member_count) = make_member(observations + first, end - first);
    }
    rank_members(&group);
    return group;
}

static bool are_kin(const struct group *small, const struct group *large)
{
    const struct run *a = small->example;
    const struct run *b = large->example;
    if (!a->hardware_class || !b->hardware_class || large->member_count < OUTLIER_FEWEST_PEERS)
        return false;
    /* A class starts with its sockets and CPU model, up to the first comma. */
    size_t length = strcspn(a->hardware_class, ",+");
    return compare_workload(a, b) == 0 && str_equal(small->metric->name, large->metric->name) &&
           str_equal(a->gpu_model, b->gpu_model) &&
           strncmp(a->hardware_class, b->hardware_class,
                   length - (a->hardware_class[length] == '+')) == 0;
}

static const struct group *largest_kin(const struct group *group, const struct groups *groups)
{
    const struct group *kin = NULL;
    for (size_t i = 0; i < groups->count; i++)
        if (are_kin(group, &groups->items[i]) &&
            (!kin || groups->items[i].member_count > kin->member_count))
            kin = &groups->items[i];
    return kin;
}

static void rank_among_kin(struct group *group, const struct groups *groups)
{
    const struct group *kin =
        group->member_count < OUTLIER_FEWEST_PEERS ? largest_kin(group, groups) : NULL;
    if (!kin)
        return;
    AUTO(drop_memory) double *values = xcalloc(kin->member_count + 1, sizeof *values);
    AUTO(drop_memory) enum standing *standings = xcalloc(kin->member_count + 1, sizeof *standings);
    for (size_t i = 0; i < kin->member_count; i++)
        values[i + 1] = kin->members[i].value;
    for (size_t i = 0; i < group->member_count; i++) {
        values[0] = group->members[i].value;
        outliers_find(values, kin->member_count + 1, group->metric->better == BETTER_LOWER,
                      standings);
        /* Keeping up with other hardware shows nothing, since its own may be meant to be faster. */
        if (standings[0] == STANDING_OUTLIER) {
            group->members[i].standing = STANDING_OUTLIER;
            group->kin = kin;
            group->centre = kin->centre;
        }
    }
}

static bool share_a_part(const char *target, const char *other)
{
    AUTO(drop_strlist) struct strlist parts = {0};
    strlist_split(&parts, target, "+");
    strlist_split(&parts, other, "+");
    size_t count = parts.count;
    strlist_sort_unique(&parts);
    return parts.count < count;
}

/* Whether the target, or an end of it, was an outlier in this metric in the first round. */
static bool was_outlier(const struct groups *groups, const struct group *retest, const char *target)
{
    for (size_t i = 0; i < groups->count; i++) {
        const struct group *group = &groups->items[i];
        if (compare_workload(group->example, retest->example) != 0 ||
            !str_equal(group->metric->name, retest->metric->name))
            continue;
        for (size_t j = 0; j < group->member_count; j++)
            if (group->members[j].standing == STANDING_OUTLIER &&
                share_a_part(group->members[j].target, target))
                return true;
    }
    return false;
}

/* The first round's group of the same hardware, or its kin if that is too small to judge by. */
static void choose_baseline(struct group *retest, const struct groups *groups)
{
    const struct group *same = NULL;
    for (size_t i = 0; i < groups->count; i++) {
        const struct group *group = &groups->items[i];
        if (compare_peerage(group->example, retest->example) == 0 &&
            str_equal(group->metric->name, retest->metric->name) &&
            str_equal(group->metric->unit, retest->metric->unit))
            same = group;
    }
    if (!same || same->member_count < OUTLIER_FEWEST_PEERS)
        retest->kin = largest_kin(retest, groups);
    retest->baseline = retest->kin ? retest->kin : same;
    retest->centre = retest->baseline ? retest->baseline->centre : NAN;
    retest->unjudged = retest->baseline ? retest->baseline->unjudged : retest->unjudged;
}

/* Outliers are left out, since in a small group they and a bad re-test would be the majority. */
static enum standing standing_among(const struct group *peers, const struct member *member)
{
    AUTO(drop_memory) double *values = xcalloc(peers->member_count + 1, sizeof *values);
    AUTO(drop_memory) enum standing *standings =
        xcalloc(peers->member_count + 1, sizeof *standings);
    size_t count = 0;
    values[count++] = member->value;
    for (size_t i = 0; i < peers->member_count; i++)
        if (peers->members[i].standing != STANDING_OUTLIER &&
            !str_equal(peers->members[i].target, member->target))
            values[count++] = peers->members[i].value;
    outliers_find(values, count, peers->metric->better == BETTER_LOWER, standings);
    return standings[0];
}

static void rank_retest(struct group *retest, const struct groups *groups)
{
    choose_baseline(retest, groups);
    for (size_t i = 0; i < retest->member_count; i++) {
        struct member *member = &retest->members[i];
        bool accused = was_outlier(groups, retest, member->target);
        member->standing =
            retest->baseline ? standing_among(retest->baseline, member) : STANDING_TOO_FEW;
        /* The test against chance guards a search among many, and this one was named beforehand. */
        if (member->standing == STANDING_UNCLEAR && accused)
            member->standing = STANDING_OUTLIER;
        if (member->standing != STANDING_OUTLIER && retest->kin && !accused)
            member->standing = STANDING_TOO_FEW;
    }
}

struct groups groups_make(const struct runs *runs)
{
    struct groups groups = {0};
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = &runs->items[i];
        for (size_t m = 0; !run->superseded && m < run->metrics.count; m++)
            *APPEND(groups.observations, count) = (struct observation){run, &run->metrics.items[m]};
    }
    array_sort(groups.observations, count, sizeof *groups.observations, compare_observations);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count; end++)
            if (compare_grouping(&groups.observations[first], &groups.observations[end]) != 0)
                break;
        struct group group = make_group(groups.observations + first, end - first);
        if (group.example->round > 1)
            *APPEND(groups.retests, groups.retest_count) = group;
        else
            *APPEND(groups.items, groups.count) = group;
    }
    array_sort(groups.items, groups.count, sizeof *groups.items, compare_groups);
    for (size_t i = 0; i < groups.count; i++)
        rank_among_kin(&groups.items[i], &groups);
    array_sort(groups.retests, groups.retest_count, sizeof *groups.retests, compare_groups);
    for (size_t i = 0; i < groups.retest_count; i++)
        rank_retest(&groups.retests[i], &groups);
    return groups;
}

void drop_groups(struct groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        free(groups->items[i].members);
    for (size_t i = 0; i < groups->retest_count; i++)
        free(groups->retests[i].members);
    free(groups->retests);
    free(groups->items);
    free(groups->observations);
    *groups = (struct groups){0};
}
