/* The workspace's own report, which a check or a sweep brings up to date as it ends. */
#pragma once

#include "cli/command.h"
#include "store/workspace.h"

/* Starts as {0}. */
struct report_notice {
    char *path;   /* NULL if no report was written */
    char *reason; /* why not, and how to get one */
};

/* Writes the report unless that would hold up a campaign of `runs` runs. It cannot fail.
 * `stored` says whether they are in the database: a report without them would mislead. */
struct report_notice report_refresh(const struct workspace *workspace, size_t runs, bool stored);
void drop_report_notice(struct report_notice *notice);

/* Adds "report" and "report_reason" to a JSON answer. */
void report_notice_put(const struct report_notice *notice, json_t *answer);
/* The last line of a text answer. For CSV it goes to standard error, and for JSON nowhere. */
void report_notice_print(const struct report_notice *notice, enum format format);
