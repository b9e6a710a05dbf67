#include "cli/report_notice.h"

#include "base/file.h"
#include "report/report.h"
#include "store/results_db.h"

/* The report's time and memory grow with the store, and come on top of the campaign's. */
enum { MOST_RUNS = 20000, MOST_RESULTS = 200000 };

static int write_if_small(const struct workspace *workspace, size_t runs, const char *path,
                          struct error *err)
{
    AUTO(drop_duck) struct duck duck = {0};
    AUTO(duckdb_destroy_result) duckdb_result size = {0};
    AUTO(drop_text) struct text html = {0};
    bool stale;
    if (runs > MOST_RUNS)
        return error_set(err, ERR_UNAVAILABLE, "the campaign is large");
    if (results_db_open(workspace, &duck, &stale, err) < 0 ||
        duck_query(&duck, "SELECT count(*) FROM internal.result", NULL, &size, err) < 0)
        return -1;
    if (duckdb_value_int64(&size, 0, 0) > MOST_RESULTS)
        return error_set(err, ERR_UNAVAILABLE, "the workspace is large");
    return report_make(workspace, &duck, &html, err) < 0
               ? -1
               : file_commit(path, html.data, html.length, err);
}

static char *explain(const struct workspace *workspace, const char *cause)
{
    struct text reason = {0};
    text_format(&reason, "%s; write it with: rackdyno report --dir ", cause);
    text_add_shell_word(&reason, workspace->root);
    return text_take(&reason);
}

struct report_notice report_refresh(const struct workspace *workspace, size_t runs, bool stored)
{
    AUTO(drop_memory) char *path = path_join(workspace->root, REPORT_FILE);
    struct error cause;
    if (!stored)
        return (struct report_notice){.reason = explain(workspace, "the runs are not stored yet")};
    if (write_if_small(workspace, runs, path, &cause) < 0)
        return (struct report_notice){.reason = explain(workspace, cause.message)};
    return (struct report_notice){.path = xstrdup(path)};
}

void drop_report_notice(struct report_notice *notice)
{
    free(notice->path);
    free(notice->reason);
}

void report_notice_put(const struct report_notice *notice, json_t *answer)
{
    json_put_text(answer, "report", notice->path);
    json_put_text(answer, "report_reason", notice->reason);
}

void report_notice_print(const struct report_notice *notice, enum format format)
{
    if (format != FORMAT_JSON && (notice->path || notice->reason))
        cli_print(format == FORMAT_TEXT ? stdout : stderr, "%s%s%s\n",
                  format == FORMAT_TEXT ? "\n" : "", notice->path ? "Report: " : "No new report: ",
                  notice->path ? notice->path : notice->reason);
}
