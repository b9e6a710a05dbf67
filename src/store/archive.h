/* Turning a finished campaign's run folders into runs/CAMPAIGN.tar.zst, which archive/run_files.h
 * reads. */
#pragma once

#include "store/workspace.h"

struct archive_report {
    bool made;          /* by this call */
    size_t files;       /* that it removed, links included */
    int64_t file_bytes; /* their sizes */
    int64_t bytes;      /* of the archive; 0 if the campaign has no runs */
    size_t left;        /* files that stay in the folder: new, changed, special or protected */
};

/* Removes a file only once the archive is on disk and has given it back byte for byte. Whatever
 * stops it, every run can be read, and calling it again finishes the work. `out` may be NULL.
 * ERR_INPUT if the campaign has not finished. */
MUST_CHECK int archive_campaign(const struct workspace *workspace, const char *campaign,
                                struct archive_report *out, struct error *err);
