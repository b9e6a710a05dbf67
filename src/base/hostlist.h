/* Slurm's host lists: "n[01-04,7],rack[1-2]-gpu[0-3],login". */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

enum { HOSTLIST_LIMIT = 200000, HOST_NAME_LIMIT = 100 };

/* Adds the names in the order written, keeping zero padding. Fails with ERR_INPUT on bad syntax,
 * on a name that host_name_check() refuses, and past HOSTLIST_LIMIT names. */
MUST_CHECK int hostlist_expand(const char *text, struct strlist *names, struct error *err);
/* How many names hostlist_expand() would add, without the work. It has no limit, and means little
 * for a list that is malformed. */
double hostlist_count(const char *text);
/* A short list that expands to the same set of names. The caller frees it. */
NEVER_NULL char *hostlist_compress(const struct strlist *names);
/* Node names become folder names and parts of targets, so they are limited to letters, digits,
 * '.', '_' and '-', and start with a letter or a digit. */
MUST_CHECK int host_name_check(const char *name, struct error *err);
