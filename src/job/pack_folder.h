/* A job's private copy of the run's working folder. */
#pragma once

#include "base/error.h"

/* Copies the folder. Links stay links, so that a data set that the set-up linked to is shared. */
MUST_CHECK int pack_folder_copy(const char *from, const char *to, struct error *err);
/* Removes the files and links that `original` has too and that have not changed since the file
 * `stamp` was written, and the folders that this empties. */
void pack_folder_tidy(const char *original, const char *copy, const char *stamp);
