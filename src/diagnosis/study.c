#include "diagnosis/study.h"

#include <string.h>

#include "diagnosis/evidence.h"
#include "diagnosis/labels.h"
#include "diagnosis/node_series.h"
#include "diagnosis/standing_findings.h"

void drop_study_request(struct study_request *request)
{
    drop_strlist(&request->filter.benchmarks);
    drop_strlist(&request->filter.metrics);
    drop_strlist(&request->filter.clusters);
    drop_strlist(&request->targets);
    drop_strlist(&request->partitions);
}

static int compare_subjects(const struct result_series *a, const struct result_series *b)
{
    /* Equal texts of one set are the same pointer, and any order will do. */
    const char *first[] = {a->target, a->benchmark, a->metric, a->cluster, a->setting, a->origin};
    const char *second[] = {b->target, b->benchmark, b->metric, b->cluster, b->setting, b->origin};
    return memcmp(first, second, sizeof first);
}

static int compare_by_subject(const void *left, const void *right)
{
    const struct part *a = *(const struct part *const *)left;
    const struct part *b = *(const struct part *const *)right;
    int order = compare_subjects(a->series, b->series);
    return order ? order
                 : (part_last_ns(a) > part_last_ns(b)) - (part_last_ns(a) < part_last_ns(b));
}

/* A swapped part, other hardware or an edited benchmark starts a new series, and ends the old. */
static void make_parts(struct study *study)
{
    size_t count = study->set.count;
    AUTO(drop_memory) struct part **ordered = xcalloc(count, sizeof(void *));
    study->parts = xcalloc(count, sizeof *study->parts);
    for (size_t i = 0; i < count; i++) {
        study->parts[i].series = &study->set.items[i];
        ordered[i] = &study->parts[i];
    }
    array_sort(ordered, count, sizeof(void *), compare_by_subject);
    for (size_t i = 0; i < count; i++) {
        ordered[i]->current =
            i + 1 == count || compare_subjects(ordered[i]->series, ordered[i + 1]->series) != 0;
        if (!ordered[i]->current)
            ordered[i + 1]->predecessor = ordered[i];
    }
}

static size_t end_of_peers(const struct study *study, size_t first)
{
    size_t end = first + 1;
    while (end < study->set.count &&
           series_compare_peerage(&study->set.items[first], &study->set.items[end]) == 0)
        end++;
    return end;
}

static bool is_shown(const struct study_request *request, const json_t *partitions,
                     const char *cluster, const char *target)
{
    AUTO(drop_strlist) struct strlist words = {0};
    bool named = request->targets.count == 0 || strlist_sorted_has(&request->targets, target);
    if (!named)
        target_nodes(target, &words);
    for (size_t i = 0; i < words.count; i++)
        named = named || strlist_sorted_has(&request->targets, words.items[i]);
    if (!named || !partitions)
        return named;
    AUTO(drop_memory) char *partition = label_of(partitions, cluster, target);
    return strlist_has(&request->partitions, partition);
}

struct labelled {
    char *label;
    const struct part *part;
};

static int compare_labelled(const void *left, const void *right)
{
    const struct labelled *a = left;
    const struct labelled *b = right;
    int order = str_compare_natural(a->label, b->label);
    return order ? order : (a->part > b->part) - (a->part < b->part);
}

static void add_groups(struct study *study, size_t from, size_t to, const json_t *labels)
{
    AUTO(drop_memory) struct labelled *members = xcalloc(to - from, sizeof *members);
    AUTO(drop_memory) const struct result_series **peers = xcalloc(to - from, sizeof(void *));
    size_t count = 0;
    for (size_t i = from; i < to; i++) {
        const struct result_series *series = &study->set.items[i];
        if (study->shown[i])
            members[count++] =
                (struct labelled){labels ? label_of(labels, series->cluster, series->target) : NULL,
                                  &study->parts[i]};
    }
    array_sort(members, count, sizeof *members, compare_labelled);
    for (size_t first = 0, end; first < count; first = end) {
        struct study_group *group = APPEND(study->groups, study->group_count);
        group->example = members[first].part->series;
        group->label = xstrdup(members[first].label);
        for (end = first; end < count && str_equal(members[end].label, group->label); end++) {
            peers[end - first] = members[end].part->series;
            group->current = group->current || members[end].part->current;
            free(members[end].label);
        }
        group->distribution = distribution_of(peers, end - first);
        group->against = against_compare(peers, end - first, &study->reference);
    }
}

/* Keeps one finding of each kind, direction, benchmark and target: the first, which is the
 * headline's, unless a later one is more severe. */
static void drop_repeats(struct findings *findings)
{
    AUTO(drop_json) json_t *first_of = json_object();
    for (size_t i = 0; i < findings->count;) {
        struct finding plain = findings->items[i];
        plain.metric = plain.kind == FINDING_EXPECTATION ? plain.metric : NULL;
        struct finding_id key = finding_id(&plain);
        json_t *first = json_object_get(first_of, key.text);
        if (!first) {
            json_put_integer(first_of, key.text, (int64_t)i++);
            continue;
        }
        struct finding *kept = &findings->items[json_integer_value(first)];
        if (plain.severity > kept->severity) {
            struct finding milder = *kept;
            *kept = findings->items[i];
            findings->items[i] = milder;
        }
        kept->confirmed |=
            findings->items[i].confirmed && str_equal(kept->metric, findings->items[i].metric);
        findings_move(findings, i, NULL);
    }
}

static void swap_row_for_run(const json_t *ids, char **row)
{
    char *run = xstrdup(json_get_text(ids, *row));
    free(*row);
    *row = run ? run : xstrdup("");
}

static int name_runs(const struct duck *duck, struct findings *findings, struct error *err)
{
    AUTO(drop_json) json_t *ids = json_object();
    for (int pass = 0; pass < 2; pass++) {
        for (struct finding *finding = findings->items;
             finding && finding < findings->items + findings->count; finding++) {
            for (size_t i = 0; finding->run && i <= finding->reference_runs.count; i++) {
                char **row = i < finding->reference_runs.count ? &finding->reference_runs.items[i]
                                                               : &finding->run;
                if (pass == 0)
                    json_put_text(ids, *row, NULL);
                else
                    swap_row_for_run(ids, row);
            }
        }
        if (pass == 0 && series_run_ids(duck, ids, err) < 0)
            return -1;
    }
    return 0;
}

/* A finding about a whole group is shown if any of that group is. */
static bool shows_finding(const struct study *study, const struct study_request *request,
                          const json_t *partitions, const struct finding *finding)
{
    if (finding->target)
        return is_shown(request, partitions, finding->cluster, finding->target);
    for (size_t i = 0; i < study->group_count; i++) {
        const struct result_series *example = study->groups[i].example;
        if (str_equal(example->benchmark, finding->benchmark) &&
            str_equal(example->cluster, finding->cluster) &&
            str_equal(example->hardware, finding->hardware))
            return true;
    }
    return false;
}

static bool is_placed_group(const char *target, const char *origin)
{
    const char *joint = target ? strchr(target, '+') : NULL;
    return joint && strchr(joint + 1, '+') && !str_equal(origin, "imported");
}

/* Groups are formed anew when a node is out of service, and may never meet again. One's history
 * ends when each of its nodes has run with others. */
static void drop_disbanded(const struct study *study, struct findings *findings)
{
    AUTO(drop_json) json_t *newest_part = json_object(); /* by benchmark and node */
    for (size_t i = 0; findings->count && i < study->set.count; i++) {
        const struct result_series *series = &study->set.items[i];
        AUTO(drop_strlist) struct strlist nodes = {0};
        if (is_placed_group(series->target, series->origin))
            target_nodes(series->target, &nodes);
        for (size_t n = 0; n < nodes.count; n++) {
            AUTO(drop_memory) char *key =
                subject_key(series->cluster, series->benchmark, nodes.items[n]);
            const json_t *known = json_object_get(newest_part, key);
            if (!known || part_last_ns(&study->parts[json_integer_value(known)]) <
                              part_last_ns(&study->parts[i]))
                json_put_integer(newest_part, key, (int64_t)i);
        }
    }
    for (size_t i = findings->count; i-- > 0;) {
        const struct finding *finding = &findings->items[i];
        AUTO(drop_strlist) struct strlist nodes = {0};
        bool disbanded = is_placed_group(finding->target, finding->origin);
        if (disbanded)
            target_nodes(finding->target, &nodes);
        for (size_t n = 0; disbanded && n < nodes.count; n++) {
            AUTO(drop_memory) char *key =
                subject_key(finding->cluster, finding->benchmark, nodes.items[n]);
            disbanded = !str_equal(study->set.items[json_get_integer(newest_part, key)].target,
                                   finding->target);
        }
        if (disbanded)
            findings_move(findings, i, NULL);
    }
}

/* A part that has just fallen behind is not sound, even if no finding says that it is sick. */
static void doubt_fallen(struct study *study)
{
    AUTO(drop_json) json_t *named = json_object();
    for (size_t i = 0; i < study->findings.count; i++) {
        const struct finding *finding = &study->findings.items[i];
        if (!finding->target || finding->severity == SEVERITY_INFO)
            continue;
        AUTO(drop_memory) char *key =
            subject_key(finding->cluster, finding->benchmark, finding->target);
        json_put_bool(named, key, true);
    }
    for (struct part *part = study->parts; part < study->parts + study->set.count; part++) {
        const struct result_series *series = part->series;
        if (!part->fallen || part->unjudged || node_series_applies(part))
            continue;
        AUTO(drop_memory) char *key =
            subject_key(series->cluster, series->benchmark, series->target);
        if (!json_object_get(named, key))
            part->unjudged = HISTORY_FALLEN;
    }
}

static int finish_findings(const struct workspace *workspace, const struct duck *duck,
                           const struct study_request *request, const json_t *partitions,
                           struct study *out, struct error *err)
{
    struct findings *findings = &out->findings;
    drop_disbanded(out, findings);
    drop_repeats(findings);
    if (name_runs(duck, findings, err) < 0)
        return -1;
    evidence_add(workspace, findings);
    if (standing_findings_add(workspace, duck, &request->filter, out, err) < 0)
        return -1;
    drop_repeats(findings);
    doubt_fallen(out);
    for (size_t i = findings->count; i-- > 0;)
        if (!shows_finding(out, request, partitions, &findings->items[i]))
            findings_move(findings, i, NULL);
    findings_sort(findings);
    acks_apply(workspace, findings, &out->acknowledged);
    return 0;
}

int study_make(const struct workspace *workspace, const struct duck *duck,
               const struct study_request *request, struct study *out, struct error *err)
{
    AUTO(drop_json) json_t *partitions = NULL;
    AUTO(drop_json) json_t *labels = NULL;
    struct series_filter then = {request->filter.benchmarks, request->filter.metrics,
                                 request->filter.clusters, .campaign = request->against};
    if (request->partitions.count && labels_load(duck, "partition", &partitions, err) < 0)
        return error_wrap(err, "--partition");
    if (request->group_by && !str_equal(request->group_by, "hardware") &&
        labels_load(duck, request->group_by, &labels, err) < 0)
        return error_wrap(err, "--group-by");
    if (series_load(duck, &request->filter, &out->set, err) < 0 ||
        (request->against && series_load(duck, &then, &out->reference, err) < 0))
        return -1;

    make_parts(out);
    out->keep = json_array();
    out->shown = xcalloc(out->set.count, sizeof *out->shown);
    for (size_t i = 0; i < out->set.count; i++)
        out->shown[i] =
            is_shown(request, partitions, out->set.items[i].cluster, out->set.items[i].target);
    for (size_t first = 0, end; first < out->set.count; first = end) {
        end = end_of_peers(out, first);
        history_judge(out->parts + first, end - first, request->least_change_pct, out->set.texts,
                      &out->findings);
        if (request->against)
            against_judge(out->parts + first, end - first, &out->reference, request->against,
                          request->least_change_pct, &out->findings);
        add_groups(out, first, end, labels);
    }
    for (size_t i = 0; i < out->set.count; i++)
        history_judge_refit(&out->parts[i], &out->findings);
    return finish_findings(workspace, duck, request, partitions, out, err);
}

void drop_study(struct study *study)
{
    for (size_t i = 0; i < study->group_count; i++)
        free(study->groups[i].label);
    free(study->groups);
    free(study->parts);
    free(study->shown);
    drop_findings(&study->findings);
    drop_acknowledged(&study->acknowledged);
    json_decref(study->keep);
    drop_series_set(&study->set);
    drop_series_set(&study->reference);
}

const struct finding *study_find(const struct study *study, const char *id)
{
    const struct findings *lists[] = {&study->findings, &study->acknowledged.findings};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            if (str_equal(finding_id(&lists[list]->items[i]).text, id))
                return &lists[list]->items[i];
    return NULL;
}
