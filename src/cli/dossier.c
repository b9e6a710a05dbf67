#include "cli/dossier.h"

#include <string.h>

#include "archive/run_files.h"
#include "base/quantity.h"
#include "cli/query_view.h"

static int ask(const struct dossier *dossier, const char *pattern, const char *word,
               struct query_answer *out, struct error *err)
{
    AUTO(drop_text) struct text sql = {0};
    for (const char *mark; (mark = strstr(pattern, "$1")); pattern = mark + 2) {
        text_add_bytes(&sql, pattern, (size_t)(mark - pattern));
        duck_quote(&sql, word);
    }
    text_add(&sql, pattern);
    return query_run(dossier->duck, sql.data, out, err);
}

int dossier_ask(const struct dossier *dossier, const char *sql, const char *word, json_t **out,
                struct error *err)
{
    AUTO(drop_query_answer) struct query_answer rows = {0};
    if (ask(dossier, sql, word, &rows, err) < 0)
        return -1;
    *out = query_rows_json(&rows);
    return 0;
}

int dossier_add_rows(const struct dossier *dossier, const char *key, const char *title,
                     const char *sql, const char *word, struct error *err)
{
    AUTO(drop_query_answer) struct query_answer rows = {0};
    AUTO(drop_table) struct table table = {0};
    if (ask(dossier, sql, word, &rows, err) < 0)
        return -1;
    if (dossier->answer) {
        json_object_set_new(dossier->answer, key, query_rows_json(&rows));
    } else if (json_array_size(rows.rows)) {
        query_fill_table(&rows, true, &table);
        printf("\n%s\n", title);
        table_print_text(&table, "  ", stdout);
    }
    return (int)json_array_size(rows.rows);
}

void dossier_add_facts(const struct dossier *dossier, const char *key, const char *title,
                       json_t *facts)
{
    if (dossier->answer)
        json_object_set(dossier->answer, key, facts ? facts : json_null());
    if (dossier->answer || json_object_size(facts) == 0)
        return;
    printf("\n%s\n", title);
    const char *name;
    json_t *value;
    json_object_foreach (facts, name, value) {
        AUTO(drop_memory) char *spelt = json_is_string(value) ? xstrdup(json_string_value(value))
                                        : json_is_real(value)
                                            ? xstrdup(format_number(json_real_value(value)).text)
                                            : json_canonical(value);
        if (!json_is_null(value))
            cli_print(stdout, "  %-28s %s\n", name, spelt);
    }
}

json_t *dossier_load(const struct dossier *dossier, const char *run, const char *name)
{
    json_t *document = NULL;
    struct error none;
    return run && run_file_load(dossier->workspace->runs_folder, run, name, &document, &none) == 0
               ? document
               : NULL;
}
