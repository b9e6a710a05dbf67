/* Databases on a file system that several hosts share. */
#pragma once

#include "store/workspace.h"

/* A sentence on why --db-dir is needed, or NULL if the databases are on a local disk. The caller
 * frees it. */
char *shared_disk_advice(const struct workspace *workspace);
/* Makes that the hint of a database's failure, unless the cause is known. Returns -1. */
int shared_disk_blame(const struct workspace *workspace, struct error *err);
