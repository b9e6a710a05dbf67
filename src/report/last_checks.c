#include "report/last_checks.h"

#include <string.h>

#include "diagnosis/labels.h"
#include "diagnosis/saved_verdict.h"

static const char newest_first[] =
    "SELECT cluster, benchmark, target, arg_max(campaign, time),"
    "  arg_max(status <> 'ok' OR fault NOTNULL, time) FROM internal.attempt"
    " WHERE NOT superseded AND status <> 'untested' AND " SQL_NOT_OF_A_SWEEP
    " GROUP BY ALL ORDER BY max(time) DESC";

/* What a verdict holds against a target. Each outweighs those before it. */
enum mark { MARK_NONE, MARK_UNJUDGED, MARK_STRAY, MARK_FAULT };
static const char *const doubt_of[] = {
    [MARK_STRAY] = JUDGEMENT_STRAY, [MARK_FAULT] = "its last check found a fault"};

static void raise_mark(json_t *marks, const char *benchmark, const char *target, enum mark mark)
{
    AUTO(drop_memory) char *key = subject_key(NULL, benchmark, target);
    if (json_get_integer(marks, key) < mark)
        json_put_integer(marks, key, mark);
}

static void mark_each(json_t *marks, json_t *by_benchmark, enum mark mark)
{
    const char *benchmark;
    const char *target;
    json_t *targets;
    json_t *item;
    json_object_foreach (by_benchmark, benchmark, targets)
        json_object_foreach (targets, target, item)
            raise_mark(marks, benchmark, target, mark);
}

/* By benchmark and target; null if the check left no verdict. */
static json_t *load_marks(const struct workspace *workspace, const char *campaign)
{
    AUTO(drop_json) json_t *verdict = saved_verdict_read(workspace, campaign);
    if (!verdict)
        return json_null();
    json_t *marks = json_object();
    json_t *item;
    size_t i;
    mark_each(marks, json_object_get(verdict, "unjudged"), MARK_UNJUDGED);
    mark_each(marks, json_object_get(verdict, "strays"), MARK_STRAY);
    json_array_foreach (json_object_get(verdict, "findings"), i, item) {
        const char *target = json_get_text(item, "target");
        bool untested =
            str_equal(json_get_text(item, "kind"), finding_kind_names[FINDING_UNTESTED]);
        raise_mark(marks, json_get_text(item, "benchmark"), target,
                   target && !untested ? MARK_FAULT : MARK_UNJUDGED);
    }
    return marks;
}

/* A bad pair has no finding of its own once one of its nodes is blamed. */
static enum mark find_mark(const json_t *marks, const char *benchmark, const char *target)
{
    AUTO(drop_strlist) struct strlist subjects = {0};
    int64_t worst = json_is_object(marks) ? MARK_NONE : MARK_UNJUDGED;
    if (!json_object_size(marks))
        return (enum mark)worst;
    if (strchr(target, '+'))
        target_nodes(target, &subjects);
    strlist_add(&subjects, target);
    strlist_add(&subjects, ""); /* the whole group */
    for (size_t i = 0; i < subjects.count; i++) {
        AUTO(drop_memory) char *key = subject_key(NULL, benchmark, subjects.items[i]);
        int64_t mark = json_get_integer(marks, key);
        worst = mark > worst ? mark : worst;
    }
    return (enum mark)worst;
}

static const char *keep_text(json_t *texts, const char *text)
{
    if (text && !json_object_get(texts, text))
        json_put_text(texts, text, text);
    return text ? json_get_text(texts, text) : NULL;
}

static const char *keep_cell(json_t *texts, duckdb_result *rows, size_t column, size_t row)
{
    AUTO(drop_memory) char *text = duck_text(rows, column, row);
    return keep_text(texts, text);
}

/* Call it for the newest first. */
static void add_members(struct last_checks *checks, const struct last_check *group)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    if (strchr(group->target, '+'))
        target_nodes(group->target, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        AUTO(drop_memory) char *key = subject_key(group->cluster, group->benchmark, nodes.items[i]);
        const json_t *place = json_object_get(checks->member_places, key);
        struct last_check *member = place ? &checks->members[json_integer_value(place)] : NULL;
        /* The benchmark has since been edited to run on single nodes. */
        if (json_object_get(checks->target_places, key))
            continue;
        if (member &&
            (!str_equal(member->campaign, group->campaign) || member->passed || group->doubt))
            continue;
        if (!member) {
            json_put_integer(checks->member_places, key, (int64_t)checks->member_count);
            member = APPEND(checks->members, checks->member_count);
        }
        *member = *group;
        member->name = keep_text(checks->texts, nodes.items[i]);
    }
}

int last_checks_load(const struct workspace *workspace, const struct duck *duck,
                     struct last_checks *out, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result rows = {0};
    AUTO(drop_json) json_t *campaigns = json_object();
    *out = (struct last_checks){
        .target_places = json_object(), .member_places = json_object(), .texts = json_object()};
    if (duck_query(duck, newest_first, NULL, &rows, err) < 0)
        return -1;
    for (size_t row = 0, count = duckdb_row_count(&rows); row < count; row++) {
        struct last_check last = {.cluster = keep_cell(out->texts, &rows, 0, row),
                                  .benchmark = keep_cell(out->texts, &rows, 1, row),
                                  .target = keep_cell(out->texts, &rows, 2, row),
                                  .campaign = keep_cell(out->texts, &rows, 3, row)};
        if (!last.campaign || !last.target || !last.benchmark)
            continue;
        if (!json_object_get(campaigns, last.campaign))
            json_object_set_new(campaigns, last.campaign, load_marks(workspace, last.campaign));
        enum mark mark =
            find_mark(json_object_get(campaigns, last.campaign), last.benchmark, last.target);
        last.name = last.target;
        last.doubt = duckdb_value_boolean(&rows, 4, row) ? "its last run failed" : doubt_of[mark];
        last.passed = mark == MARK_NONE && !last.doubt;
        AUTO(drop_memory) char *key = subject_key(last.cluster, last.benchmark, last.target);
        json_put_integer(out->target_places, key, (int64_t)out->target_count);
        *APPEND(out->targets, out->target_count) = last;
        add_members(out, &last);
    }
    return 0;
}

void drop_last_checks(struct last_checks *checks)
{
    free(checks->targets);
    free(checks->members);
    json_decref(checks->target_places);
    json_decref(checks->member_places);
    json_decref(checks->texts);
}

static const struct last_check *find(const struct last_check *items, const json_t *places,
                                     const char *cluster, const char *benchmark, const char *name)
{
    AUTO(drop_memory) char *key = subject_key(cluster, benchmark, name);
    const json_t *place = json_object_get(places, key);
    return place ? &items[json_integer_value(place)] : NULL;
}

const struct last_check *last_check_of_target(const struct last_checks *checks, const char *cluster,
                                              const char *benchmark, const char *target)
{
    return find(checks->targets, checks->target_places, cluster, benchmark, target);
}

const struct last_check *last_check_of_member(const struct last_checks *checks, const char *cluster,
                                              const char *benchmark, const char *node)
{
    return find(checks->members, checks->member_places, cluster, benchmark, node);
}
