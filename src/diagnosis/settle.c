#include "diagnosis/settle.h"

#include "base/hostlist.h"
#include "base/quantity.h"
#include "base/text.h"

enum { MOST_PAIRINGS_LISTED = 6 };

struct settlement {
    struct verdict *verdict;
    const struct runs *runs;
    const struct inquiry *inquiry;
    struct findings *held; /* for each trial; those that are left there are dropped */
};

static struct findings *held_by(const struct settlement *settlement, const struct trial *trial)
{
    return &settlement->held[trial - settlement->inquiry->trials];
}

static struct judgement *judgements_of(const struct settlement *settlement,
                                       const struct trial *trial)
{
    return &settlement->verdict->judgements[trial->runs - settlement->runs->items];
}

static void hold_findings(struct settlement *settlement)
{
    const struct inquiry *inquiry = settlement->inquiry;
    struct findings *findings = &settlement->verdict->findings;
    AUTO(drop_json) json_t *trial_of = json_object(); /* maps a run's id to 1 + its trial's place */
    for (size_t i = 0; i < inquiry->trial_count; i++) {
        const struct trial *trial = &inquiry->trials[i];
        for (size_t j = 0; outcome_is_bad(trial->outcome) && j < trial->run_count; j++)
            json_put_integer(trial_of, trial->runs[j].id, (int64_t)i + 1);
    }
    for (size_t i = findings->count; i-- > 0;) {
        const struct finding *finding = &findings->items[i];
        int64_t number = finding->run && finding->kind != FINDING_UNTESTED
                             ? json_get_integer(trial_of, finding->run)
                             : 0;
        if (number)
            findings_move(findings, i, &settlement->held[number - 1]);
    }
}

/* What a finding says of it, or else its first run's result. */
static char *describe_result(const struct settlement *settlement, const struct trial *trial)
{
    const struct findings *findings = held_by(settlement, trial);
    const struct finding *finding = findings->items;
    if (findings->count)
        return finding->metric ? xformat("%s %s (bad)", finding->metric,
                                         format_amount(finding->value, finding->unit).text)
                               : xstrdup("failed");
    const struct run *shown = NULL;
    for (const struct run *run = trial->runs; run < trial->runs + trial->run_count; run++)
        if (!run->superseded && (!shown || (shown->status == RUN_OK && run->status != RUN_OK)))
            shown = run;
    if (!shown || shown->status != RUN_OK)
        return xformat("untested (%s)", shown && shown->reason ? shown->reason : "no result");
    const struct metric *metric = shown->metrics.items;
    return xformat("%s %s (%s)", metric->name, format_amount(metric->value, metric->unit).text,
                   trial->outcome == OUTCOME_UNKNOWN ? "unclear"
                   : trial->outcome == OUTCOME_RAN   ? "no peers"
                                                     : "sound");
}

static void cite(const struct settlement *settlement, const struct trial *trial,
                 struct strlist *evidence)
{
    AUTO(drop_memory) char *result = describe_result(settlement, trial);
    strlist_adopt(evidence,
                  xformat("%s in round %d: %s", trial->runs->target, trial->runs->round, result));
}

static bool involves(const struct trial *trial, size_t node)
{
    return trial->paired && (trial->ends[0] == node || trial->ends[1] == node);
}

static size_t partner_in(const struct trial *trial, size_t node)
{
    return trial->ends[trial->ends[0] == node];
}

/* Cites the node's best pairing apart from `other_than`. */
static void cite_alibi(const struct settlement *settlement, size_t node,
                       const struct trial *other_than, struct strlist *evidence)
{
    const struct inquiry *inquiry = settlement->inquiry;
    const struct trial *best = NULL;
    for (size_t i = 0; i < inquiry->trial_count; i++) {
        const struct trial *trial = &inquiry->trials[i];
        if (involves(trial, node) && trial->first != other_than &&
            (!best || (best->outcome != OUTCOME_SOUND && best->outcome != OUTCOME_RAN)))
            best = trial;
    }
    if (best)
        cite(settlement, best, evidence);
}

/* What is to be said of one trial's findings. It is gathered for all before any is moved. */
struct ruling {
    bool kept;
    bool confirmed[FINDING_KINDS];
    const char *target; /* in place of theirs, or NULL */
    char *remark;       /* goes after their summaries */
    struct strlist evidence;
};

/* The node's finding is made from that of its last bad pairing with a sound partner. False if it
 * has none. */
static bool rule_on_node(const struct settlement *settlement, size_t node, struct ruling *rulings)
{
    const struct inquiry *inquiry = settlement->inquiry;
    const struct trial *shown = NULL;
    AUTO(drop_strlist) struct strlist partners = {0};
    AUTO(drop_strlist) struct strlist evidence = {0};
    size_t listed = 0;
    for (size_t i = 0; i < inquiry->trial_count; i++) {
        const struct trial *trial = &inquiry->trials[i];
        if (!involves(trial, node) || !outcome_is_bad(trial->outcome))
            continue;
        size_t partner = partner_in(trial, node);
        bool witness = inquiry->records[partner].guilt == GUILT_CLEARED;
        strlist_add_new(&partners, inquiry->nodes.items[partner]);
        if (witness && (!shown || trial->runs->round > shown->runs->round))
            shown = trial;
        if (listed++ < MOST_PAIRINGS_LISTED)
            cite(settlement, trial, &evidence);
    }
    if (!shown)
        return false;
    if (listed > MOST_PAIRINGS_LISTED)
        strlist_adopt(&evidence,
                      xformat("and %zu more bad pairings, against %zu sound",
                              listed - MOST_PAIRINGS_LISTED, inquiry->records[node].sound));
    cite_alibi(settlement, partner_in(shown, node), shown, &evidence);
    struct ruling *ruling = &rulings[shown - inquiry->trials];
    AUTO(drop_memory) char *names = hostlist_compress(&partners);
    ruling->kept = true;
    ruling->target = inquiry->nodes.items[node];
    ruling->remark = xformat("it is bad when paired with %s", names);
    strlist_add_all(&ruling->evidence, &evidence);
    for (size_t kind = 0; kind < FINDING_KINDS; kind++)
        ruling->confirmed[kind] = true;
    return true;
}

/* Whether a finding on a node says all that this pair's would. Marks its runs if so. */
static bool explained_by_its_ends(const struct settlement *settlement, const struct trial *trial,
                                  const bool *reported)
{
    const struct inquiry *inquiry = settlement->inquiry;
    const char *blamed = NULL;
    size_t count = 0;
    for (size_t i = 0; trial->paired && i < 2; i++) {
        if (reported[trial->ends[i]]) {
            blamed = inquiry->nodes.items[trial->ends[i]];
            count++;
        } else if (inquiry->records[trial->ends[i]].guilt != GUILT_CLEARED) {
            return false;
        }
    }
    for (size_t i = 0; count == 1 && i < trial->run_count; i++)
        judgements_of(settlement, trial)[i].blamed = blamed;
    return count > 0;
}

static void excuse(const struct settlement *settlement, const struct trial *trial)
{
    const struct findings *findings = held_by(settlement, trial);
    struct strlist *notes = &settlement->verdict->notes;
    strlist_adopt(notes, xformat("fine when tested again, so no finding; at first: %s",
                                 findings->count ? findings->items->summary : "bad"));
    for (size_t i = 0; i < trial->run_count; i++) {
        struct judgement *judgement = &judgements_of(settlement, trial)[i];
        if (judgement->health != HEALTH_SUSPECT)
            continue;
        judgement->health = HEALTH_UNJUDGED;
        judgement->why_unjudged = "it was bad once, but fine when tested again";
        judgement->note = notes->items[notes->count - 1];
    }
}

static void rule_on_trial(const struct settlement *settlement, const struct trial *trial,
                          struct ruling *ruling)
{
    const struct inquiry *inquiry = settlement->inquiry;
    const struct trial *other = trial->first == trial ? trial->again : trial->first;
    /* A fault that comes and goes is what a burn-in looks for. */
    if (trial->again && !trial->runs->burn_in &&
        outcome_clears(trial->again->outcome, trial->outcome)) {
        excuse(settlement, trial);
        return;
    }
    ruling->kept = true;
    if (other) {
        const struct findings *theirs = held_by(settlement, other);
        for (size_t i = 0; i < theirs->count; i++)
            ruling->confirmed[theirs->items[i].kind] = true;
        cite(settlement, trial->first, &ruling->evidence);
        cite(settlement, trial->first->again, &ruling->evidence);
    }
    for (size_t i = 0; trial->paired && i < 2; i++)
        cite_alibi(settlement, trial->ends[i], trial->first, &ruling->evidence);
    if (trial_has_sound_ends(inquiry, trial))
        ruling->remark =
            xformat("%s and %s are sound with other partners, which points to the link",
                    inquiry->nodes.items[trial->ends[0]], inquiry->nodes.items[trial->ends[1]]);
}

static void apply(struct settlement *settlement, const struct trial *trial,
                  const struct ruling *ruling)
{
    struct findings *findings = held_by(settlement, trial);
    for (size_t i = findings->count; i-- > 0;) {
        struct finding *finding = &findings->items[i];
        finding->confirmed = ruling->confirmed[finding->kind];
        if (finding->confirmed && trial->first != trial && !ruling->target) {
            findings_move(findings, i, NULL); /* the first trial's stands for both */
            continue;
        }
        finding->target = ruling->target ? ruling->target : finding->target;
        strlist_add_all(&finding->evidence, &ruling->evidence);
        if (ruling->remark) {
            AUTO(drop_memory) char *plain = TAKE(finding->summary);
            finding->summary = xformat("%s; %s", plain, ruling->remark);
        }
    }
    while (findings->count)
        findings_move(findings, 0, &settlement->verdict->findings);
}

static void settle_benchmark(struct settlement *settlement)
{
    const struct inquiry *inquiry = settlement->inquiry;
    AUTO(drop_memory) struct ruling *rulings = xcalloc(inquiry->trial_count, sizeof *rulings);
    AUTO(drop_memory) bool *reported = xcalloc(inquiry->nodes.count, sizeof *reported);
    hold_findings(settlement);
    for (size_t i = 0; i < inquiry->nodes.count; i++)
        reported[i] =
            inquiry->records[i].guilt == GUILT_BLAMED && rule_on_node(settlement, i, rulings);
    for (size_t i = 0; i < inquiry->trial_count; i++) {
        const struct trial *trial = &inquiry->trials[i];
        if (outcome_is_bad(trial->outcome) && !explained_by_its_ends(settlement, trial, reported))
            rule_on_trial(settlement, trial, &rulings[i]);
    }
    for (size_t i = 0; i < inquiry->trial_count; i++) {
        if (rulings[i].kept)
            apply(settlement, &inquiry->trials[i], &rulings[i]);
        drop_findings(&settlement->held[i]);
        drop_strlist(&rulings[i].evidence);
        free(rulings[i].remark);
    }
}

void verdict_settle(struct verdict *verdict, const struct runs *runs)
{
    for (size_t i = 0; i < verdict->inquiries.count; i++) {
        const struct inquiry *inquiry = &verdict->inquiries.items[i];
        AUTO(drop_memory) struct findings *held = xcalloc(inquiry->trial_count, sizeof *held);
        struct settlement settlement = {verdict, runs, inquiry, held};
        settle_benchmark(&settlement);
    }
}
