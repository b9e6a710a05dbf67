#include "diagnosis/labels.h"

#include <string.h>

#include "base/suggest.h"

static int unknown_key(const struct duck *duck, const char *key, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result rows = {0};
    AUTO(drop_strlist) struct strlist known = {0};
    if (duck_query(duck, "SELECT DISTINCT key FROM labels UNION SELECT 'node' ORDER BY 1", NULL,
                   &rows, err) < 0)
        return -1;
    for (size_t row = 0; row < duckdb_row_count(&rows); row++)
        strlist_adopt(&known, duck_text(&rows, 0, row));
    error_unknown(err, "label", key, &known);
    return known.count > 2 ? -1
                           : error_hint(err, "labels come from a plan's \"labels\", and from the "
                                             "other columns of an imported file");
}

int labels_load(const struct duck *duck, const char *key, json_t **out, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result rows = {0};
    if (duck_query(duck,
                   "SELECT coalesce(cluster, '') || chr(10) || target, value FROM labels WHERE "
                   "lower(key) = lower($1)",
                   key, &rows, err) < 0)
        return -1;
    size_t count = duckdb_row_count(&rows);
    if (count == 0 && !str_equal(key, "node"))
        return unknown_key(duck, key, err);
    *out = json_object();
    json_put_bool(*out, "by node", str_equal(key, "node"));
    for (size_t row = 0; row < count; row++) {
        AUTO(drop_memory) char *place = duck_text(&rows, 0, row);
        AUTO(drop_memory) char *value = duck_text(&rows, 1, row);
        json_put_text(*out, place, value);
    }
    return 0;
}

void target_nodes(const char *target, struct strlist *nodes)
{
    AUTO(drop_memory) char *names = xstrndup(target, strcspn(target, "/"));
    strlist_split(nodes, names, "+");
}

static const char *given(const json_t *labels, const char *cluster, const char *name)
{
    AUTO(drop_memory) char *place = xformat("%s\n%s", cluster ? cluster : "", name);
    return json_get_text(labels, place);
}

char *label_of(const json_t *labels, const char *cluster, const char *target)
{
    AUTO(drop_strlist) struct strlist nodes = {0};
    AUTO(drop_strlist) struct strlist values = {0};
    if (given(labels, cluster, target))
        return xstrdup(given(labels, cluster, target));
    target_nodes(target, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        const char *value = json_is_true(json_object_get(labels, "by node"))
                                ? nodes.items[i]
                                : given(labels, cluster, nodes.items[i]);
        if (value)
            strlist_add(&values, value);
    }
    strlist_sort_unique(&values);
    return values.count ? strlist_join(&values, "+") : NULL;
}

char *subject_key(const char *cluster, const char *benchmark, const char *target)
{
    return xformat("%s\n%s\n%s", cluster ? cluster : "", benchmark ? benchmark : "",
                   target ? target : "");
}
