#include "diagnosis/lookup.h"

#include "diagnosis/saved_verdict.h"

static void look_in_verdict(const struct workspace *workspace, const char *campaign, const char *id,
                            struct found_finding *out)
{
    AUTO(drop_json) json_t *verdict = saved_verdict_read(workspace, campaign);
    json_t *saved = json_object_get(verdict, "findings");
    for (size_t i = 0; !out->finding && i < json_array_size(saved); i++) {
        json_t *item = json_array_get(saved, i);
        if (!str_equal(json_get_text(item, "id"), id))
            continue;
        json_array_append(out->study.keep, item);
        findings_add_from_json(&out->other, item);
        out->finding = out->other.items;
    }
}

int finding_look_up(const struct workspace *workspace, const struct duck *duck, const char *id,
                    struct found_finding *out, struct error *err)
{
    struct study_request request = {.least_change_pct = STUDY_LEAST_CHANGE_PCT};
    AUTO(duckdb_destroy_result) duckdb_result campaigns = {0};
    AUTO(drop_memory) char *campaign = NULL;
    if (study_make(workspace, duck, &request, &out->study, err) < 0 ||
        duck_query(duck, CAMPAIGNS_BY_AGE " DESC", NULL, &campaigns, err) < 0)
        return -1;
    out->finding = study_find(&out->study, id);
    out->current = out->finding;
    for (size_t row = 0; !out->finding && row < duckdb_row_count(&campaigns); row++) {
        free(campaign);
        campaign = duck_text(&campaigns, 0, row);
        look_in_verdict(workspace, campaign, id, out);
    }
    if (out->finding)
        return 0;
    request.against = campaign;
    request.least_change_pct = 0;
    if (study_make(workspace, duck, &request, &out->comparison, err) < 0)
        return -1;
    out->finding = study_find(&out->comparison, id);
    out->current = true;
    if (out->finding)
        return 0;
    error_set(err, ERR_INPUT, "there is no finding %s", id);
    return error_hint(
        err,
        "'rackdyno analyze' lists those that hold now; one that needs --from or --to does not");
}

void drop_found_finding(struct found_finding *found)
{
    drop_findings(&found->other);
    drop_study(&found->comparison);
    drop_study(&found->study);
}
