#include "store/export.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/suggest.h"
#include "store/publish.h"

const char *const export_kind_names[] = {"duckdb", "parquet", "csv", NULL};

static const char *only_view(const struct export_request *request)
{
    return request->view ? request->view : "results";
}

static int choose_views(const struct duck *duck, const struct export_request *request,
                        struct strlist *out, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result found = {0};
    AUTO(drop_strlist) struct strlist views = {0};
    if (duck_query(duck, "SELECT view_name FROM duckdb_views() WHERE NOT internal ORDER BY 1", NULL,
                   &found, err) < 0)
        return -1;
    for (size_t row = 0; row < duckdb_row_count(&found); row++)
        strlist_adopt(&views, duck_text(&found, 0, row));
    if (request->view && !strlist_has(&views, request->view))
        return error_unknown(err, "view", request->view, &views);
    if (request->view || request->kind != EXPORT_DUCKDB)
        strlist_add(out, only_view(request));
    else
        strlist_add_all(out, &views);
    return 0;
}

/* `sql` is a statement that answers with the number of rows that it wrote. */
static int write_view(const struct duck *duck, const char *sql, const char *view, json_t *rows,
                      struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result count = {0};
    if (duck_query(duck, sql, NULL, &count, err) < 0)
        return -1;
    json_put_integer(rows, view, duckdb_value_int64(&count, 0, 0));
    return 0;
}

/* Views become tables, so that the file holds nothing but what keeps its shape. */
static int write_snapshot(const struct duck *duck, const struct strlist *views, const char *draft,
                          json_t *rows, struct error *err)
{
    AUTO(drop_text) struct text attach = {0};
    text_add(&attach, "ATTACH ");
    duck_quote(&attach, draft);
    text_add(&attach, " AS snapshot (TYPE duckdb, READ_WRITE); BEGIN");
    if (duck_execute(duck, attach.data, err) < 0)
        return -1;
    for (size_t i = 0; i < views->count; i++) {
        const char *view = views->items[i];
        AUTO(drop_memory) char *sql =
            xformat("CREATE TABLE snapshot.main.%s AS FROM %s", view, view);
        if (write_view(duck, sql, view, rows, err) < 0)
            return -1;
    }
    return duck_execute(duck, "COMMIT; CHECKPOINT snapshot; DETACH snapshot", err);
}

/* As in every CSV of ours: times in RFC 3339, and no text that a spreadsheet would run. */
static const char csv_columns[] =
    "SELECT string_agg(replace(CASE data_type"
    " WHEN 'VARCHAR' THEN $$regexp_replace(#, '^([=+@\\t\\r-])', '''\\1')$$"
    " WHEN 'TIMESTAMP WITH TIME ZONE'"
    " THEN $$strftime(make_timestamp(epoch_us(#)), '%Y-%m-%dT%H:%M:%S.%gZ')$$"
    " ELSE '#' END || ' AS #', '#', '\"' || column_name || '\"'), ', ' ORDER BY column_index)"
    " FROM duckdb_columns() WHERE schema_name = 'main' AND table_name = $1";

static int write_table(const struct duck *duck, enum export_kind kind, const char *view,
                       const char *draft, json_t *rows, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result found = {0};
    AUTO(drop_text) struct text sql = {0};
    if (kind == EXPORT_CSV && duck_query(duck, csv_columns, view, &found, err) < 0)
        return -1;
    AUTO(drop_memory) char *columns = kind == EXPORT_CSV ? duck_text(&found, 0, 0) : xstrdup("*");
    text_format(&sql, "COPY (SELECT %s FROM %s) TO ", columns, view);
    duck_quote(&sql, draft);
    text_format(&sql, " (USE_TMP_FILE false, FORMAT %s)",
                kind == EXPORT_CSV ? "csv, HEADER, COMPRESSION none" : "parquet, COMPRESSION zstd");
    return write_view(duck, sql.data, view, rows, err);
}

static bool is_same_file(const struct stat *info, const char *folder, const char *name)
{
    AUTO(drop_memory) char *path = path_join(folder, name);
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == info->st_dev && other.st_ino == info->st_ino;
}

static int check_place(const struct workspace *workspace, const char *path, enum export_kind kind,
                       struct error *err)
{
    AUTO(drop_memory) char *folder = path_parent(path);
    AUTO(drop_memory) char *log = xformat("%s.wal", path);
    struct stat info;
    if (!folder_exists(folder)) {
        error_set(err, ERR_INPUT, "there is no folder '%s'", folder);
        return error_hint(err, "make it first");
    }
    if (kind == EXPORT_DUCKDB && file_exists(log)) {
        error_set(err, ERR_INPUT, "a program has changes to '%s' in '%s'", path, log);
        return error_hint(err, "close that program, and let it open the snapshot read-only");
    }
    if (stat(path, &info) < 0)
        return 0;
    if (!S_ISREG(info.st_mode)) {
        error_set(err, ERR_INPUT, "'%s' is not a plain file", path);
        return error_hint(err, "name a file; for a pipe, use 'rackdyno query SQL --format csv'");
    }
    const char *const own[] = {RESULTS_FILE, SCHEDULER_FILE, "workspace.json"};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (is_same_file(&info, workspace->db_folder, own[i]) ||
            is_same_file(&info, workspace->root, own[i])) {
            error_set(err, ERR_INPUT, "'%s' is the workspace's own %s", path, own[i]);
            return error_hint(err, "choose another name");
        }
    return 0;
}

int export_publish(const struct workspace *workspace, const struct duck *duck,
                   const struct export_request *request, json_t *rows, struct error *err)
{
    /* Through a link, and absolute, so that DuckDB cannot take it for an address. */
    AUTO(drop_memory) char *real = realpath(request->path, NULL);
    AUTO(drop_memory) char *path = path_absolute(real ? real : request->path);
    AUTO(drop_memory) char *draft = publish_draft_path(path);
    AUTO(drop_memory) char *draft_log = xformat("%s.wal", draft);
    AUTO(drop_strlist) struct strlist views = {0};
    if (check_place(workspace, path, request->kind, err) < 0 ||
        choose_views(duck, request, &views, err) < 0)
        return -1;
    publish_clear_drafts(path, ABANDONED_DRAFT_S);
    int status = request->kind == EXPORT_DUCKDB
                     ? write_snapshot(duck, &views, draft, rows, err)
                     : write_table(duck, request->kind, only_view(request), draft, rows, err);
    if (status == 0)
        status = publish_draft(draft, path, true, err);
    unlink(draft_log);
    unlink(draft);
    return status < 0 ? error_wrap(err, "cannot export to '%s'", request->path) : 0;
}
