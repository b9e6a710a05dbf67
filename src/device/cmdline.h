/* The kernel's command line. It does no I/O. */
#pragma once

#include "base/strlist.h"

/* Adds its words. As for the kernel, white space inside double quotes ends none. */
void cmdline_split(const char *line, struct strlist *words);
/* The line with "***" for each value that looks like a secret. The caller frees it. */
NEVER_NULL char *cmdline_masked(const char *line);
/* Whether the word names this node, its addresses or its disks, and so differs on every node. */
bool cmdline_is_per_node(const char *word);
