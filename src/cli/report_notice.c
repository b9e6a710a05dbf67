#include "cli/report_notice.h"

#include "base/file.h"
#include "report/report_file.h"

static char *explain(const struct workspace *workspace, const char *cause)
{
    struct text reason = {0};
    text_format(&reason, "%s; write it with: rackdyno report --dir ", cause);
    text_add_shell_word(&reason, workspace->root);
    if (!str_equal(workspace->db_folder, workspace->root)) {
        text_add(&reason, " --db-dir ");
        text_add_shell_word(&reason, workspace->db_folder);
    }
    return text_take(&reason);
}

struct report_notice report_refresh(const struct workspace *workspace, size_t runs, bool stored)
{
    AUTO(drop_memory) char *path = path_join(workspace->root, REPORT_FILE);
    struct error cause;
    if (!stored)
        return (struct report_notice){.reason = explain(workspace, "the runs are not stored yet")};
    if (report_file_write_if_small(workspace, runs, &cause) < 0)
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
