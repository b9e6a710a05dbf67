#include "store/scheduler_db.h"

#include <sqlite3.h>

#include "base/file.h"
#include "store/journal.h"

static const char schema[] =
    "CREATE TABLE owner (workspace TEXT);"
    "CREATE TABLE journal_offset (campaign TEXT PRIMARY KEY, bytes INTEGER);"
    "CREATE TABLE job_state (campaign TEXT, job INTEGER, state TEXT, token TEXT, job_id TEXT,"
    "  nodes TEXT, partition TEXT, reason TEXT, time TEXT, PRIMARY KEY (campaign, job));"
    "CREATE VIEW jobs AS SELECT campaign, job, state, token, job_id, nodes, partition, reason, time"
    "  FROM job_state;";

static void drop_database(sqlite3 **db)
{
    sqlite3_close(*db);
}

static void drop_statement(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

static int failure(sqlite3 *db, struct error *err)
{
    int code = sqlite3_errcode(db);
    error_set(err, ERR_SYSTEM, "scheduler.db: %s", sqlite3_errmsg(db));
    if (code == SQLITE_BUSY)
        return error_hint(err, "close the program that holds it open");
    if (code == SQLITE_IOERR)
        return error_hint(err, "on NFS or Lustre, put the databases on a local disk with --db-dir");
    return code == SQLITE_FULL ? -1 : error_hint(err, "'rackdyno rebuild' makes it anew");
}

static int execute(sqlite3 *db, const char *sql, struct error *err)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : failure(db, err);
}

/* Prepares `sql`, with `first` as its first parameter if that is not NULL. */
static int prepare(sqlite3 *db, const char *sql, const char *first, sqlite3_stmt **out,
                   struct error *err)
{
    if (sqlite3_prepare_v2(db, sql, -1, out, NULL) != SQLITE_OK ||
        (first && sqlite3_bind_text(*out, 1, first, -1, SQLITE_STATIC) != SQLITE_OK))
        return failure(db, err);
    return 0;
}

static int apply_events(sqlite3 *db, const char *campaign, const json_t *events, struct error *err)
{
    static const char *const texts[] = {"state",     "token",  "job_id", "nodes",
                                        "partition", "reason", "time"};
    AUTO(drop_statement) sqlite3_stmt *put = NULL;
    if (prepare(db, "REPLACE INTO job_state VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", campaign, &put,
                err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        sqlite3_bind_int64(put, 2, json_get_integer(event, "job"));
        for (int column = 0; column < (int)COUNT_OF(texts); column++)
            sqlite3_bind_text(put, column + 3, json_get_text(event, texts[column]), -1,
                              SQLITE_STATIC);
        if (sqlite3_step(put) != SQLITE_DONE)
            return failure(db, err);
        sqlite3_reset(put);
    }
    return 0;
}

static int apply_journal(sqlite3 *db, const struct workspace *workspace, const char *campaign,
                         struct error *err)
{
    AUTO(drop_statement) sqlite3_stmt *get = NULL;
    AUTO(drop_statement) sqlite3_stmt *put = NULL;
    if (prepare(db, "SELECT bytes FROM journal_offset WHERE campaign = ?", campaign, &get, err) <
            0 ||
        prepare(db, "REPLACE INTO journal_offset VALUES (?, ?)", campaign, &put, err) < 0)
        return -1;
    int64_t offset = sqlite3_step(get) == SQLITE_ROW ? sqlite3_column_int64(get, 0) : 0;
    AUTO(drop_memory) char *folder = path_join(workspace->campaigns_folder, campaign);
    AUTO(drop_json) json_t *events = json_array();
    if (!folder_exists(folder))
        return 0;
    if (journal_read(folder, &offset, events, err) < 0 ||
        apply_events(db, campaign, events, err) < 0)
        return -1;
    sqlite3_bind_int64(put, 2, offset);
    return sqlite3_step(put) == SQLITE_DONE ? 0 : failure(db, err);
}

/* Makes the tables if the database is new, and says whether it was. */
static int adopt(sqlite3 *db, const struct workspace *workspace, const char *path, bool *is_new,
                 struct error *err)
{
    AUTO(drop_statement) sqlite3_stmt *get_version = NULL;
    AUTO(drop_statement) sqlite3_stmt *owner = NULL;
    if (prepare(db, "PRAGMA user_version", NULL, &get_version, err) < 0 ||
        sqlite3_step(get_version) != SQLITE_ROW)
        return failure(db, err);
    int64_t version = sqlite3_column_int64(get_version, 0);
    sqlite3_reset(get_version);
    *is_new = version == 0;
    if (!*is_new) {
        bool named = version <= FORMAT_VERSION &&
                     prepare(db, "SELECT workspace FROM owner", NULL, &owner, err) == 0 &&
                     sqlite3_step(owner) == SQLITE_ROW;
        if (!named && version <= FORMAT_VERSION)
            return failure(db, err);
        return workspace_check_database(workspace, path, version,
                                        named ? (const char *)sqlite3_column_text(owner, 0) : NULL,
                                        err);
    }
    AUTO(drop_memory) char *set_version = xformat("PRAGMA user_version = %d", FORMAT_VERSION);
    if (execute(db, schema, err) < 0 || execute(db, set_version, err) < 0 ||
        prepare(db, "INSERT INTO owner VALUES (?)", workspace->id, &owner, err) < 0)
        return -1;
    return sqlite3_step(owner) == SQLITE_DONE ? 0 : failure(db, err);
}

static int update(const struct workspace *workspace, const char *path, const char *campaign,
                  struct error *err)
{
    AUTO(drop_database) sqlite3 *db = NULL;
    AUTO(drop_strlist) struct strlist campaigns = {0};
    bool is_new;
    if (sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL) != SQLITE_OK)
        return failure(db, err);
    workspace_hand_over(workspace, path);
    sqlite3_busy_timeout(db, 5000);
    if (execute(db, "BEGIN IMMEDIATE", err) < 0 || adopt(db, workspace, path, &is_new, err) < 0)
        return -1;
    if (campaign && !is_new)
        strlist_add(&campaigns, campaign);
    else if (folder_exists(workspace->campaigns_folder) &&
             folder_list(workspace->campaigns_folder, &campaigns, err) < 0)
        return -1;
    for (size_t i = 0; i < campaigns.count; i++)
        if (apply_journal(db, workspace, campaigns.items[i], err) < 0)
            return -1;
    return execute(db, "COMMIT", err);
}

int scheduler_db_update(const struct workspace *workspace, const char *campaign, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(workspace->db_folder, SCHEDULER_FILE);
    AUTO(drop_fd) int lock = workspace_lock(workspace, err);
    return lock < 0 ? -1 : update(workspace, path, campaign, err);
}

int scheduler_db_rebuild(const struct workspace *workspace, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(workspace->db_folder, SCHEDULER_FILE);
    AUTO(drop_memory) char *rollback = xformat("%s-journal", path);
    AUTO(drop_fd) int lock = workspace_lock(workspace, err);
    if (lock < 0)
        return -1;
    unlink(rollback);
    unlink(path);
    return update(workspace, path, NULL, err);
}
