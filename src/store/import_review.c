#include "store/import_review.h"

#include "base/clock.h"
#include "store/duck.h"
#include "store/imports.h"

void drop_import_review(struct import_review *review)
{
    drop_strlist(&review->damaged);
}

static bool agree(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

/* Another column of the file, under another name, is another metric and no contradiction. */
static bool same_source(const json_t *a, const json_t *b)
{
    return agree(a, b, "sha256") && agree(a, b, "cluster") && agree(a, b, "benchmark") &&
           (agree(a, b, "metric") ||
            agree(json_object_get(a, "columns"), json_object_get(b, "columns"), "value"));
}

static int refuse_rereading(const json_t *draft, const json_t *earlier, struct error *err)
{
    static const char *const keys[] = {"better", "metric", "unit", "target", "columns"};
    error_set_(err, ERR_INPUT,
               "this file is already %s, with its times or numbers read another way",
               json_get_text(earlier, "id"));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (agree(draft, earlier, keys[i]))
            continue;
        AUTO(drop_memory) char *value = json_canonical(json_object_get(earlier, keys[i]));
        error_set_(err, ERR_INPUT, "this file is already %s, with \"%s\": %s",
                   json_get_text(earlier, "id"), keys[i], value);
        break;
    }
    return error_hint(err, "add --replace to put this reading in its place");
}

/* Either difference would silently split each target's history in two. */
static int check_kin(const json_t *draft, const json_t *earlier, struct error *err)
{
    const char *id = json_get_text(earlier, "id");
    const char *unit = json_get_text(earlier, "unit");
    if (!agree(draft, earlier, "better")) {
        error_set(err, ERR_INPUT, "%s has this benchmark and metric, and says that %s is better",
                  id, json_get_text(earlier, "better"));
        return error_hint(
            err, "%s --lower-is-better, or take that back with 'import --remove %s'",
            str_equal(json_get_text(earlier, "better"), "lower") ? "add" : "leave out", id);
    }
    if (agree(draft, earlier, "unit"))
        return 0;
    error_set(err, ERR_INPUT, "%s has this benchmark and metric %s%s", id,
              unit ? "in " : "with no unit", unit ? unit : "");
    if (unit)
        return error_hint(err, "add --unit '%s', or name another --metric", unit);
    return error_hint(err, "import that file again with --unit and --replace, or name another "
                           "--metric");
}

static int count_new(const struct workspace *workspace, const struct import_draft *draft,
                     const json_t *imports, int64_t *out, struct error *err)
{
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(duckdb_destroy_result) duckdb_result count = {0};
    AUTO(drop_text) struct text sql = {0};
    text_add(&sql, "SELECT count(*) FROM ");
    imports_new_rows_sql(workspace, draft->description, draft->rows_path, imports,
                         json_array_size(imports), &sql);
    if (duck_open_scratch(&duck, err) < 0 ||
        duck_query(&duck, text_str(&sql), NULL, &count, err) < 0)
        return -1;
    *out = duckdb_value_int64(&count, 0, 0);
    return 0;
}

int import_review(const struct workspace *workspace, struct import_draft *draft, bool replace,
                  struct import_review *out, struct error *err)
{
    AUTO(drop_json) json_t *imports = NULL;
    json_t *description = draft->description;
    if (imports_load(workspace, &imports, &out->damaged, err) < 0)
        return -1;
    int64_t started_ns = clock_utc_ns();
    json_put_text(description, "replaces", NULL);
    for (size_t i = json_array_size(imports); i-- > 0;) {
        const json_t *earlier = json_array_get(imports, i);
        /* The order of imports decides which owns a result, so it must survive a slow clock. */
        if (started_ns < json_get_time_ns(earlier, "started") + NS_PER_MS)
            started_ns = json_get_time_ns(earlier, "started") + NS_PER_MS;
        if (!same_source(description, earlier) || agree(description, earlier, "id"))
            continue;
        if (!replace || json_get_text(description, "replaces"))
            return refuse_rereading(description, earlier, err);
        json_put_text(description, "replaces", json_get_text(earlier, "id"));
        json_array_remove(imports, i);
    }
    json_put_time(description, "started", started_ns);
    for (size_t i = 0; i < json_array_size(imports); i++)
        if (imports_are_kin(description, json_array_get(imports, i)) &&
            check_kin(description, json_array_get(imports, i), err) < 0)
            return -1;
    if (count_new(workspace, draft, imports, &out->new_runs, err) < 0)
        return -1;
    out->adds = out->new_runs > 0 || json_get_text(description, "replaces");
    return 0;
}
