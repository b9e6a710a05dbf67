/* Making a bundle of files. */
#pragma once

#include "archive/bundle.h"
#include "base/strlist.h"

/* Writes the files, folders and symbolic links that `sections` name, relative to `folder`, to `fd`.
 * Each section must be ordered by strcmp(). An error in writing names no path. */
MUST_CHECK int bundle_write(int fd, const char *folder, const struct strlist sections[2],
                            struct error *err);
