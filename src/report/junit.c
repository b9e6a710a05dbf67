#include "report/junit.h"

#include "campaign/catalog.h"
#include "campaign/retry.h"
#include "campaign/saved_plan.h"
#include "campaign/shortfall.h"
#include "diagnosis/evidence.h"
#include "diagnosis/saved_verdict.h"
#include "report/junit_xml.h"

/* The suite of what concerns the whole check. No benchmark can have this name. */
#define WHOLE_CHECK "(check)"

static void add_finding(struct junit_cases *cases, const struct finding *finding, const json_t *ack)
{
    struct junit_case *test =
        junit_case(cases, finding->benchmark, finding->target ? finding->target : "(all targets)");
    const char *summary = finding->summary ? finding->summary : "";
    const char *until = json_get_text(ack, "until");
    const char *reason = json_get_text(ack, "reason");
    AUTO(drop_memory) char *message = ack ? xformat("%s; acknowledged until %s: %s", summary,
                                                    until ? until : "?", reason ? reason : "")
                                          : xstrdup(summary);
    enum case_outcome outcome = ack || finding->severity == SEVERITY_INFO ? CASE_SKIPPED
                                : finding->kind == FINDING_UNTESTED       ? CASE_ERROR
                                                                          : CASE_FAILED;
    junit_mark(test, outcome, finding_kind_names[finding->kind], message);
    for (size_t i = 0; i < finding->evidence.count; i++)
        text_format(&test->details, "  %s\n", finding->evidence.items[i]);
    if (finding->likely_cause)
        text_format(&test->details, "  likely cause: %s\n", finding->likely_cause);
    text_format(&test->details, "  more: rackdyno show %s\n", finding_id(finding).text);
}

/* Only findings fail a case. Here, whatever is not healthy is kept from passing. */
static void add_run(struct junit_cases *cases, const struct run *run,
                    const struct judgement *judgement)
{
    struct junit_case *test = junit_case(cases, run->benchmark, run->target);
    cases->simulated = cases->simulated || str_equal(run->origin, "simulated");
    if (!isnan(run->elapsed_s))
        test->elapsed_s = fmax(test->elapsed_s, 0) + run->elapsed_s;
    text_format(&test->output, "%s: %s, %s\n", run->id, run_status_names[run->status],
                health_names[judgement->health]);
    for (size_t i = 0; i < run->metrics.count; i++) {
        const struct metric *metric = &run->metrics.items[i];
        text_format(&test->output, "  %s %.8g%s%s\n", metric->name, metric->value,
                    metric->unit ? " " : "", metric->unit ? metric->unit : "");
    }
    if (judgement->health == HEALTH_HEALTHY || test->outcome != CASE_PASSED)
        return;
    AUTO(drop_memory) char *blame =
        judgement->blamed ? xformat("the fault lies with %s", judgement->blamed) : NULL;
    const char *reasons[] = {blame, judgement->note, run->reason,
                             judgement->health == HEALTH_UNJUDGED ? judgement->why_unjudged : NULL,
                             "it was not shown to be healthy"};
    size_t first = 0;
    while (first + 1 < COUNT_OF(reasons) && !reasons[first])
        first++;
    junit_mark(test, CASE_SKIPPED, health_names[judgement->health], reasons[first]);
}

static void add_error(struct junit_cases *cases, const char *name, const char *type,
                      const char *message)
{
    junit_mark(junit_case(cases, WHOLE_CHECK, name), CASE_ERROR, type, message);
}

/* Targets that never got a run have no case, so the check as a whole must say that they lack. */
static void add_gaps(struct junit_cases *cases, const json_t *ending, const struct plan *plan,
                     const struct runs *runs)
{
    const char *gap = !ending ? "the check has not finished; 'rackdyno resume' finishes it"
                      : json_is_true(json_object_get(ending, "cancelled"))
                          ? "the check was cancelled"
                      : json_is_false(json_object_get(ending, "complete"))
                          ? "some runs could not be made; 'rackdyno check --retry' makes them"
                      : !runs->count ? "the check has no runs"
                                     : NULL;
    if (gap)
        add_error(cases, "complete", "unfinished", gap);
    for (size_t i = 0; i < runs->damaged.count; i++)
        add_error(cases, "results", "damaged", runs->damaged.items[i]);
    for (size_t i = 0; i < plan->fault_count; i++) {
        AUTO(drop_memory) char *sentence = error_sentence(&plan->faults[i].error);
        const char *name = plan->faults[i].name;
        junit_mark(junit_case(cases, name ? name : WHOLE_CHECK, "(plan)"), CASE_ERROR, "untested",
                   sentence);
    }
}

/* Without the plan its limits are unknown, so only the findings of the day can be trusted. */
static void recall_findings(struct junit_cases *cases, const json_t *saved,
                            struct findings *findings)
{
    const json_t *items = json_object_get(saved, "findings");
    if (!items) {
        junit_mark(junit_case(cases, WHOLE_CHECK, "limits"), CASE_SKIPPED, "unjudged",
                   "the check kept neither its plan nor its verdict, so no limit was applied");
        return;
    }
    drop_findings(findings);
    *findings = (struct findings){0};
    for (size_t i = 0; i < json_array_size(items); i++)
        findings_add_from_json(findings, json_array_get(items, i));
}

int junit_make(const struct workspace *workspace, const char *campaign, struct text *out,
               struct error *err)
{
    if (campaign_is_sweep(campaign)) {
        error_set(err, ERR_INPUT, "%s is a sweep, which has no verdict", campaign);
        return error_hint(err, "name a check; 'rackdyno status' lists them");
    }
    AUTO(drop_memory) char *folder = path_join(workspace->campaigns_folder, campaign);
    /* The marker is read first: no run comes after it. */
    AUTO(drop_json) json_t *ending = catalog_ending(workspace, campaign);
    AUTO(drop_json) json_t *description = NULL;
    AUTO(drop_strlist) struct strlist retried = {0};
    AUTO(drop_plan) struct plan plan = {0};
    AUTO(drop_runs) struct runs runs = {0};
    bool has_plan = saved_plan_exists(folder);
    if (campaign_read_description(workspace, campaign, &description, err) < 0)
        return -1;
    json_get_strlist(description, "retry_of", &retried);
    if ((has_plan && saved_plan_read(folder, &plan, err) < 0) ||
        (ending ? shortfall_load_runs : runs_load)(workspace, campaign, &runs, err) < 0 ||
        retry_merge(workspace, &retried, &runs, err) < 0)
        return -1;

    AUTO(drop_json) json_t *saved = has_plan ? NULL : saved_verdict_read(workspace, campaign);
    AUTO(drop_verdict) struct verdict verdict = verdict_make(&runs, &plan);
    AUTO(drop_junit_cases) struct junit_cases cases = {
        .cluster = json_get_text(description, "cluster"),
        .campaign = campaign,
        .started_utc_ns = json_get_time_ns(description, "started")};
    evidence_add(workspace, &verdict.findings);
    if (!has_plan)
        recall_findings(&cases, saved, &verdict.findings);
    acks_apply(workspace, &verdict.findings, &verdict.acknowledged);
    for (size_t i = 0; i < verdict.findings.count; i++)
        add_finding(&cases, &verdict.findings.items[i], NULL);
    for (size_t i = 0; i < verdict.acknowledged.findings.count; i++)
        add_finding(&cases, &verdict.acknowledged.findings.items[i],
                    json_array_get(verdict.acknowledged.acks, i));
    for (size_t i = 0; i < runs.count; i++)
        if (!runs.items[i].superseded)
            add_run(&cases, &runs.items[i], &verdict.judgements[i]);
    add_gaps(&cases, ending, &plan, &runs);
    junit_write(&cases, out);
    return 0;
}

void junit_make_unfinished(const char *reason, struct text *out)
{
    AUTO(drop_junit_cases) struct junit_cases cases = {0};
    add_error(&cases, "complete", "unfinished", reason);
    junit_write(&cases, out);
}
