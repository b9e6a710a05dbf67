#include "store/imports.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/suggest.h"
#include "store/duck.h"

#define DESCRIPTION_FILE "import.json"
#define ROWS_FILE "rows.parquet"
/* On its way in or out. What a killed process left here goes with the next change. */
#define TRANSIT_FOLDER ".transit"

static char *folder_of(const struct workspace *workspace, const char *id)
{
    return xformat("%s/imports/%s", workspace->root, id);
}

char *imports_rows_path(const struct workspace *workspace, const char *id)
{
    return xformat("%s/imports/%s/" ROWS_FILE, workspace->root, id);
}

int imports_list(const struct workspace *workspace, struct strlist *ids, struct error *err)
{
    AUTO(drop_memory) char *folder = folder_of(workspace, "");
    AUTO(drop_strlist) struct strlist names = {0};
    if (folder_exists(folder) && folder_list(folder, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        if (str_starts(names.items[i], IMPORT_PREFIX))
            strlist_add(ids, names.items[i]);
    return 0;
}

static int check_rows(const struct duck *duck, const char *path, int64_t runs, struct error *err)
{
    AUTO(duckdb_destroy_result) duckdb_result count = {0};
    if (duck_query(duck, "SELECT count(*) FROM read_parquet($1)", path, &count, err) == 0 &&
        duckdb_value_int64(&count, 0, 0) == runs)
        return 0;
    return error_set(err, ERR_INPUT, "'%s' is missing or damaged", path);
}

static int load_one(const struct workspace *workspace, const struct duck *duck, const char *id,
                    json_t **out, struct error *err)
{
    static const char *const needed[] = {"cluster", "benchmark", "metric", "better", "started"};
    AUTO(drop_memory) char *path = xformat("%s/imports/%s/" DESCRIPTION_FILE, workspace->root, id);
    AUTO(drop_memory) char *rows = imports_rows_path(workspace, id);
    if (json_load_document(path, 1024 * MIB, out, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!json_get_text(*out, needed[i]))
            return error_set(err, ERR_INPUT, "%s: has no \"%s\"", path, needed[i]);
    json_put_text(*out, "id", id);
    return check_rows(duck, rows, json_get_integer(*out, "runs"), err);
}

static void insert_by_age(json_t *imports, json_t *import)
{
    size_t at = json_array_size(imports);
    while (at > 0 && json_get_time_ns(json_array_get(imports, at - 1), "started") >
                         json_get_time_ns(import, "started"))
        at--;
    json_array_insert(imports, at, import);
}

/* Both are there if a replacement was killed half-way. */
static void hide_replaced(json_t *imports)
{
    AUTO(drop_strlist) struct strlist replaced = {0};
    for (size_t i = json_array_size(imports); i-- > 0;) {
        const json_t *import = json_array_get(imports, i);
        if (strlist_has(&replaced, json_get_text(import, "id")))
            json_array_remove(imports, i);
        else if (json_get_text(import, "replaces"))
            strlist_add(&replaced, json_get_text(import, "replaces"));
    }
}

int imports_load(const struct workspace *workspace, json_t **out, struct strlist *damaged,
                 struct error *err)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    AUTO(drop_duck) struct duck duck = {0};
    *out = json_array();
    if (imports_list(workspace, &ids, err) < 0 || (ids.count && duck_open_scratch(&duck, err) < 0))
        return -1;
    for (size_t i = 0; i < ids.count; i++) {
        AUTO(drop_json) json_t *import = NULL;
        if (load_one(workspace, &duck, ids.items[i], &import, err) == 0)
            insert_by_age(*out, import);
        else if (err->kind == ERR_NEWER)
            return -1;
        else
            strlist_adopt(damaged, xformat("%s; 'rackdyno import --remove %s' clears it away",
                                           err->message, ids.items[i]));
    }
    hide_replaced(*out);
    return 0;
}

bool imports_are_kin(const json_t *a, const json_t *b)
{
    return str_equal(json_get_text(a, "cluster"), json_get_text(b, "cluster")) &&
           str_equal(json_get_text(a, "benchmark"), json_get_text(b, "benchmark")) &&
           str_equal(json_get_text(a, "metric"), json_get_text(b, "metric"));
}

void imports_new_rows_sql(const struct workspace *workspace, const json_t *description,
                          const char *rows_path, const json_t *earlier, size_t count,
                          struct text *sql)
{
    size_t kin = 0;
    text_add(sql, "(FROM read_parquet(");
    duck_quote(sql, rows_path);
    text_add(sql, ", hive_partitioning = false)");
    for (size_t i = 0; i < count; i++) {
        const json_t *other = json_array_get(earlier, i);
        if (!imports_are_kin(description, other))
            continue;
        AUTO(drop_memory) char *path = imports_rows_path(workspace, json_get_text(other, "id"));
        text_add(sql, kin++ ? ", " : " ANTI JOIN read_parquet([");
        duck_quote(sql, path);
    }
    text_add(sql, kin ? "], hive_partitioning = false) AS earlier USING (key))" : ")");
}

static int move(const char *from, const char *to, struct error *err)
{
    return rename(from, to) < 0 ? error_from_errno(err, errno, "cannot rename '%s'", from) : 0;
}

static int fill_folder(const char *folder, const json_t *description, const char *rows_path,
                       struct error *err)
{
    AUTO(drop_memory) char *rows = path_join(folder, ROWS_FILE);
    AUTO(drop_memory) char *path = path_join(folder, DESCRIPTION_FILE);
    AUTO(drop_fd) int from = open(rows_path, O_RDONLY | O_CLOEXEC);
    AUTO(drop_fd) int to = open(rows, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    AUTO(drop_memory) char *buffer = xcalloc(MIB, 1);
    ssize_t length = -1;
    while (from >= 0 && to >= 0 && (length = read(from, buffer, MIB)) > 0)
        if (fd_write_all(to, buffer, (size_t)length, err) < 0)
            return error_wrap(err, "'%s'", rows);
    if (length < 0 || (fdatasync(to) < 0 && errno != EINVAL))
        return error_from_errno(err, errno, "cannot write '%s'", rows);
    return json_save(path, description, err);
}

int imports_commit(const struct workspace *workspace, const json_t *description,
                   const char *rows_path, struct error *err)
{
    AUTO(drop_memory) char *transit = folder_of(workspace, TRANSIT_FOLDER);
    AUTO(drop_memory) char *folder = folder_of(workspace, json_get_text(description, "id"));
    const char *replaced = json_get_text(description, "replaces");
    file_remove(transit);
    /* A folder with this id can only be a damaged or replaced copy of the same import. */
    if (folder_exists(folder) &&
        imports_remove(workspace, json_get_text(description, "id"), err) < 0)
        return -1;
    if (folder_make(transit, err) < 0 || fill_folder(transit, description, rows_path, err) < 0 ||
        move(transit, folder, err) < 0) {
        file_remove(transit);
        return -1;
    }
    return replaced ? imports_remove(workspace, replaced, err) : 0;
}

int imports_remove(const struct workspace *workspace, const char *id, struct error *err)
{
    AUTO(drop_strlist) struct strlist ids = {0};
    if (imports_list(workspace, &ids, err) < 0)
        return -1;
    if (!strlist_has(&ids, id))
        return error_unknown(err, "import", id, &ids);
    AUTO(drop_memory) char *transit = folder_of(workspace, TRANSIT_FOLDER);
    AUTO(drop_memory) char *folder = folder_of(workspace, id);
    file_remove(transit);
    int status = move(folder, transit, err);
    file_remove(transit);
    return status;
}
