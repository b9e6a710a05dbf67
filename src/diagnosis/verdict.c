#include "diagnosis/verdict.h"

#include <math.h>

#include "base/quantity.h"
#include "diagnosis/evidence.h"
#include "diagnosis/peers.h"
#include "diagnosis/settle.h"

const char *const health_names[] = {"unjudged", "healthy", "suspect", "untested"};

struct judge {
    const struct runs *runs;
    struct verdict *verdict;
    size_t
        *outlier_of; /* for each run: 1 + the place of the outlier finding that covers it, or 0 */
};

static size_t place_of(const struct judge *judge, const struct run *run)
{
    return (size_t)(run - judge->runs->items);
}

/* Suspicion outranks health, which outranks having nothing to say. */
static void raise_health(struct judge *judge, const struct member *member, enum health health)
{
    for (size_t i = 0; i < member->count; i++) {
        struct judgement *judgement =
            &judge->verdict->judgements[place_of(judge, member->observations[i].run)];
        if (health > judgement->health)
            judgement->health = health;
    }
}

static const struct group *peers_of(const struct group *group)
{
    return group->baseline ? group->baseline : group->kin ? group->kin : group;
}

/* Sets what the evidence will be drawn from. */
static void name_peers(struct finding *finding, const struct group *group,
                       const struct member *member)
{
    if (group->member_count < 2)
        return;
    finding->telemetry = member->telemetry;
    finding->reference_telemetry = group->telemetry;
    const char *scopes = member->observations->run->scopes;
    for (size_t i = 0; i < group->member_count; i++) {
        const struct member *peer = &group->members[i];
        if (!peers_metered_alike(&scopes, peer->observations->run->scopes))
            finding->reference_telemetry.power_w = NAN;
        if (!str_equal(peer->target, member->target) && peer->standing != STANDING_OUTLIER &&
            peers_names_next(i, group->member_count, finding->reference_runs.count))
            strlist_add(&finding->reference_runs, peer->observations->run->id);
    }
}

/* A target gets one outlier finding for a benchmark. Its other metrics become evidence. */
static void report_outlier(struct judge *judge, const struct group *group,
                           const struct member *member, double deviation)
{
    struct findings *findings = &judge->verdict->findings;
    const struct metric *metric = group->metric;
    const struct group *peers = peers_of(group);
    size_t *earlier = &judge->outlier_of[place_of(judge, member->observations->run)];
    if (*earlier) {
        evidence_add_reading(&findings->items[*earlier - 1], metric->name, member->value,
                             group->centre, metric->unit);
        return;
    }
    struct finding *finding = findings_add_for_run(
        findings, FINDING_OUTLIER,
        deviation <= -OUTLIER_GROSS_PCT && !group->kin ? SEVERITY_CRITICAL : SEVERITY_WARNING,
        member->observations->run);
    *earlier = findings->count;
    finding->metric = metric->name;
    finding->unit = metric->unit;
    finding->value = member->value;
    finding->reference = group->centre;
    finding->deviation_pct = deviation;
    peers_describe_outlier(finding, 0, peers->member_count);
    if (group->kin)
        strlist_adopt(&finding->evidence,
                      xformat("it has %s; its peers have %s", group->example->hardware_class,
                              peers->example->hardware_class));
    name_peers(finding, peers, member);
}

static void judge_standing(struct judge *judge, const struct group *group,
                           const struct member *member)
{
    bool lower = group->metric->better == BETTER_LOWER;
    for (size_t i = 0; group->metric_index == 0 && i < member->count; i++) {
        struct judgement *judgement =
            &judge->verdict->judgements[place_of(judge, member->observations[i].run)];
        judgement->why_unjudged =
            group->unjudged ? group->unjudged : standing_doubt(member->standing);
        if (!group->unjudged && peers_of(group)->member_count > 1)
            judgement->deviation_pct =
                deviation_pct(member->observations[i].metric->value, group->centre, lower);
    }
    if (group->unjudged)
        return;
    for (size_t i = 0; i < member->count; i++)
        if (group->metric_index == 0 || member->standing == STANDING_OUTLIER)
            judge->verdict->judgements[place_of(judge, member->observations[i].run)].standing =
                member->standing;
    if (member->standing == STANDING_OUTLIER) {
        report_outlier(judge, group, member, deviation_pct(member->value, group->centre, lower));
        raise_health(judge, member, HEALTH_SUSPECT);
    } else if (member->standing == STANDING_NORMAL && group->metric_index == 0) {
        raise_health(judge, member, HEALTH_HEALTHY);
    }
}

/* A limit is a promise about every run, so the worst one is held against it. */
static void judge_limits(struct judge *judge, const struct group *group,
                         const struct member *member, struct expectation expect)
{
    const struct observation *worst = NULL;
    double worst_excess = 0;
    for (size_t i = 0; i < member->count; i++) {
        double value = member->observations[i].metric->value;
        double excess = fmax(expect.min - value, value - expect.max); /* fmax passes over a NaN */
        if (excess > worst_excess) {
            worst = &member->observations[i];
            worst_excess = excess;
        }
    }
    raise_health(judge, member, worst ? HEALTH_SUSPECT : HEALTH_HEALTHY);
    if (!worst)
        return;
    const struct metric *metric = worst->metric;
    bool low = metric->value < expect.min;
    struct finding *finding = findings_add_for_run(&judge->verdict->findings, FINDING_EXPECTATION,
                                                   SEVERITY_CRITICAL, worst->run);
    finding->metric = metric->name;
    finding->unit = metric->unit;
    finding->value = metric->value;
    finding->reference = low ? expect.min : expect.max;
    finding->deviation_pct =
        deviation_pct(metric->value, finding->reference,
                      metric->better == BETTER_NEITHER ? !low : metric->better == BETTER_LOWER);
    /* In full, since rounding could make the value look as if it met the limit. */
    finding->summary = xformat("%s is %.8g%s%s, %s of %.8g", metric->name, metric->value,
                               metric->unit ? " " : "", metric->unit ? metric->unit : "",
                               low ? "below the expected minimum" : "above the expected maximum",
                               finding->reference);
    if (peers_of(group)->member_count > 1)
        evidence_add_reading(finding, metric->name, member->value, group->centre, metric->unit);
    name_peers(finding, group->baseline ? group->baseline : group, member);
}

static void judge_spread(struct judge *judge, const struct group *group, double limit_pct)
{
    const struct member *lowest = group->members;
    const struct member *highest = group->members;
    for (size_t i = 0; i < group->member_count; i++) {
        lowest = group->members[i].value < lowest->value ? &group->members[i] : lowest;
        highest = group->members[i].value > highest->value ? &group->members[i] : highest;
    }
    double spread_pct = 100 * (highest->value - lowest->value) / fabs(group->centre);
    if (!(spread_pct > limit_pct))
        return;
    const struct metric *metric = group->metric;
    struct finding *finding = findings_add_for_run(&judge->verdict->findings, FINDING_EXPECTATION,
                                                   SEVERITY_WARNING, group->example);
    finding->target = NULL;
    free(TAKE(finding->run));
    finding->metric = metric->name;
    finding->unit = metric->unit;
    finding->summary = xformat("%s is spread over %.4g %%, more than the expected %.4g %%",
                               metric->name, spread_pct, limit_pct);
    strlist_adopt(&finding->evidence,
                  xformat("from %s on %s to %s on %s",
                          format_amount(lowest->value, metric->unit).text, lowest->target,
                          format_amount(highest->value, metric->unit).text, highest->target));
}

static void judge_group(struct judge *judge, const struct group *group, const struct plan *plan)
{
    const struct benchmark *benchmark = plan_find(plan, group->example->benchmark);
    struct expectation expect = benchmark ? benchmark_expectation(benchmark, group->metric_index)
                                          : (struct expectation){NAN, NAN, NAN};
    for (size_t i = 0; i < group->member_count; i++) {
        judge_standing(judge, group, &group->members[i]);
        if (!isnan(expect.min) || !isnan(expect.max))
            judge_limits(judge, group, &group->members[i], expect);
    }
    if (group->example->round <= 1)
        judge_spread(judge, group, expect.max_spread_pct);
}

/* Neither a limit that is met nor a good median makes a run healthy that is itself far behind. */
static void withhold_health(struct judge *judge, const struct group *group)
{
    for (size_t i = 0; group->metric_index == 0 && !group->unjudged && i < group->member_count;
         i++) {
        const struct member *member = &group->members[i];
        for (size_t j = 0; j < member->count; j++) {
            const struct observation *observation = &member->observations[j];
            struct judgement *judgement =
                &judge->verdict->judgements[place_of(judge, observation->run)];
            bool stray = deviation_pct(observation->metric->value, member->value,
                                       group->metric->better == BETTER_LOWER) <= -OUTLIER_GROSS_PCT;
            judgement->stray = stray;
            if (judgement->health != HEALTH_HEALTHY ||
                !(stray || member->standing == STANDING_UNCLEAR))
                continue;
            judgement->health = HEALTH_UNJUDGED;
            if (stray)
                judgement->why_unjudged = JUDGEMENT_STRAY;
        }
    }
}

/* A run that failed is in no group, so its peers are the sound runs of its hardware. */
static void name_sound_runs(const struct judge *judge, struct finding *finding)
{
    const struct groups *groups = &judge->verdict->groups;
    for (size_t i = 0; i < groups->count; i++) {
        const struct group *group = &groups->items[i];
        if (group->metric_index || !str_equal(group->example->benchmark, finding->benchmark) ||
            !str_equal(group->example->hardware_class, finding->hardware))
            continue;
        for (size_t j = 0;
             j < group->member_count && finding->reference_runs.count < EVIDENCE_PEERS; j++)
            if (!str_equal(group->members[j].target, finding->target))
                strlist_add(&finding->reference_runs, group->members[j].observations->run->id);
    }
}

/* One finding for each benchmark, target, round and kind, however many repeats went wrong.
 * A re-test that did not run gets none: the finding that it was to settle stays. */
static void report_missing_results(struct judge *judge)
{
    const struct run *reported[FINDING_KINDS] = {0};
    for (size_t i = 0; i < judge->runs->count; i++) {
        const struct run *run = &judge->runs->items[i];
        if ((run->status == RUN_OK && !run->fault) || run->superseded)
            continue;
        enum finding_kind kind = run->status == RUN_UNTESTED ? FINDING_UNTESTED : FINDING_FAILED;
        judge->verdict->judgements[i].health =
            kind == FINDING_UNTESTED ? HEALTH_UNTESTED : HEALTH_SUSPECT;
        if (kind == FINDING_UNTESTED && run->round > 1)
            continue;
        if (reported[kind] && reported[kind]->round == run->round &&
            str_equal(reported[kind]->benchmark, run->benchmark) &&
            str_equal(reported[kind]->target, run->target))
            continue;
        reported[kind] = run;
        enum severity severity = kind == FINDING_FAILED ? SEVERITY_CRITICAL
                                 : run->unavailable     ? SEVERITY_INFO
                                                        : SEVERITY_WARNING;
        struct finding *finding =
            findings_add_for_run(&judge->verdict->findings, kind, severity, run);
        finding->summary = xstrdup(run->reason  ? run->reason
                                   : run->fault ? run->fault
                                                : run_status_names[run->status]);
        if (kind == FINDING_FAILED)
            name_sound_runs(judge, finding);
        if (run->output_tail)
            strlist_adopt(&finding->evidence, xformat("its output ends:\n%s", run->output_tail));
    }
}

static void set_idle_ratios(struct verdict *verdict, const struct runs *runs,
                            const struct plan *plan)
{
    struct runs first = {.items = xcalloc(runs->count, sizeof *first.items)};
    for (size_t i = 0; i < runs->count; i++)
        if (runs->items[i].round <= 1)
            first.items[first.count++] = runs->items[i];
    verdict->first_round = first.items;
    verdict->idle_ratios = idle_ratios_make(&first, plan);
}

struct verdict verdict_make(const struct runs *runs, const struct plan *plan)
{
    struct verdict verdict = {.groups = groups_make(runs),
                              .judgements = xcalloc(runs->count, sizeof *verdict.judgements)};
    AUTO(drop_memory) size_t *outlier_of = xcalloc(runs->count, sizeof *outlier_of);
    struct judge judge = {runs, &verdict, outlier_of};
    for (size_t i = 0; i < runs->count; i++)
        verdict.judgements[i] =
            (struct judgement){.deviation_pct = NAN, .standing = STANDING_TOO_FEW};
    for (size_t i = 0; i < verdict.groups.count; i++)
        judge_group(&judge, &verdict.groups.items[i], plan);
    for (size_t i = 0; i < verdict.groups.count; i++)
        withhold_health(&judge, &verdict.groups.items[i]);
    for (size_t i = 0; i < verdict.groups.retest_count; i++)
        judge_group(&judge, &verdict.groups.retests[i], plan);
    for (size_t i = 0; i < verdict.groups.retest_count; i++)
        withhold_health(&judge, &verdict.groups.retests[i]);
    report_missing_results(&judge);
    verdict.inquiries = inquiries_make(runs, verdict.judgements);
    verdict_settle(&verdict, runs);
    set_idle_ratios(&verdict, runs, plan);
    findings_sort(&verdict.findings);
    return verdict;
}

void drop_verdict(struct verdict *verdict)
{
    drop_groups(&verdict->groups);
    drop_findings(&verdict->findings);
    drop_acknowledged(&verdict->acknowledged);
    free(verdict->idle_ratios.items);
    free(verdict->judgements);
    free(verdict->first_round);
    drop_inquiries(&verdict->inquiries);
    drop_strlist(&verdict->notes);
    *verdict = (struct verdict){0};
}
