#include "diagnosis/saved_verdict.h"

#include "base/file.h"

static char *verdict_path(const struct workspace *workspace, const char *campaign)
{
    return xformat("%s/%s/verdict.json", workspace->campaigns_folder, campaign);
}

static json_t *object_under(json_t *parent, const char *key)
{
    if (!json_object_get(parent, key))
        json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

int saved_verdict_write(const struct workspace *workspace, const char *campaign,
                        const struct runs *runs, const struct verdict *verdict, struct error *err)
{
    AUTO(drop_memory) char *path = verdict_path(workspace, campaign);
    AUTO(drop_json) json_t *json = json_document();
    json_t *items = json_put_array(json, "findings");
    json_t *unjudged = object_under(json, "unjudged");
    for (size_t i = 0; i < verdict->findings.count; i++)
        json_array_append_new(items, finding_to_json(&verdict->findings.items[i]));
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = &runs->items[i];
        if (verdict->judgements[i].stray && verdict->judgements[i].health == HEALTH_UNJUDGED &&
            !verdict->judgements[i].note)
            json_put_bool(object_under(object_under(json, "strays"), run->benchmark), run->target,
                          true);
        for (size_t m = 0; !run->superseded && verdict->judgements[i].health == HEALTH_UNJUDGED &&
                           m < run->metrics.count;
             m++)
            json_put_number(object_under(object_under(unjudged, run->benchmark), run->target),
                            run->metrics.items[m].name, run->metrics.items[m].value);
    }
    return json_save(path, json, err);
}

json_t *saved_verdict_read(const struct workspace *workspace, const char *campaign)
{
    AUTO(drop_memory) char *path = verdict_path(workspace, campaign);
    json_t *verdict = NULL;
    struct error none;
    return json_load_document(path, 256 * MIB, &verdict, &none) < 0 ? NULL : verdict;
}
