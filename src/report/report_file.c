#include "report/report_file.h"

#include "base/file.h"
#include "report/report.h"
#include "store/results_db.h"

/* The report's time and memory grow with the store, and come on top of the campaign's. */
enum { MOST_RUNS = 20000, MOST_RESULTS = 200000 };

static int write_up_to(const struct workspace *workspace, int64_t most_results, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(workspace->root, REPORT_FILE);
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(duckdb_destroy_result) duckdb_result size = {0};
    AUTO(drop_text) struct text html = {0};
    bool stale;
    if (results_db_open(workspace, &duck, &stale, err) < 0 ||
        duck_query(&duck, "SELECT count(*) FROM internal.result", NULL, &size, err) < 0)
        return -1;
    if (duckdb_value_int64(&size, 0, 0) > most_results)
        return error_set(err, ERR_UNAVAILABLE, "the workspace is large");
    return report_make(workspace, &duck, &html, err) < 0
               ? -1
               : file_commit(path, html.data, html.length, err);
}

int report_file_write(const struct workspace *workspace, struct error *err)
{
    return write_up_to(workspace, INT64_MAX, err);
}

int report_file_write_if_small(const struct workspace *workspace, size_t runs, struct error *err)
{
    return runs > MOST_RUNS ? error_set(err, ERR_UNAVAILABLE, "the campaign is large")
                            : write_up_to(workspace, MOST_RESULTS, err);
}
