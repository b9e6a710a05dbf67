#include "diagnosis/saved_verdict.h"

#include "base/file.h"

static char *verdict_path(const struct workspace *workspace, const char *campaign)
{
    return xformat("%s/%s/verdict.json", workspace->campaigns_folder, campaign);
}

int saved_verdict_write(const struct workspace *workspace, const char *campaign,
                        const struct findings *findings, struct error *err)
{
    AUTO(drop_memory) char *path = verdict_path(workspace, campaign);
    AUTO(drop_json) json_t *verdict = json_document();
    json_t *items = json_put_array(verdict, "findings");
    for (size_t i = 0; i < findings->count; i++)
        json_array_append_new(items, finding_to_json(&findings->items[i]));
    return json_save(path, verdict, err);
}

json_t *saved_verdict_read(const struct workspace *workspace, const char *campaign)
{
    AUTO(drop_memory) char *path = verdict_path(workspace, campaign);
    AUTO(drop_json) json_t *verdict = NULL;
    struct error none;
    return json_load_document(path, 256 * MIB, &verdict, &none) < 0
               ? NULL
               : json_incref(json_object_get(verdict, "findings"));
}
