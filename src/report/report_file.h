/* The report that a workspace keeps of itself. */
#pragma once

#include "store/workspace.h"

#define REPORT_FILE "report.html"

/* Replaces it in one step, by what results.db holds now. */
MUST_CHECK int report_file_write(const struct workspace *workspace, struct error *err);
/* The same at the end of a campaign of `runs` runs. ERR_UNAVAILABLE if that would hold it up. */
MUST_CHECK int report_file_write_if_small(const struct workspace *workspace, size_t runs,
                                          struct error *err);
