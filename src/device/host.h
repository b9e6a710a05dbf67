/* This machine's /sys, /proc and /run, or the tree that $RACKDYNO_SYSROOT puts in their place.
 * Paths are relative ("sys/class/hwmon"); errors show them as a user would see them. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"
#include "base/text.h"

struct host {
    int root_fd;
    char *root; /* "" for the real one, so that "%s/%s" with a path always reads well */
    bool faked; /* $RACKDYNO_SYSROOT is set */
};

MUST_CHECK int host_open(struct host **out, struct error *err);
void drop_host(struct host **host);

/* The scheduler's name for this node inside a job, else the host name up to its first dot.
 * The caller frees it. */
NEVER_NULL char *host_node_name(void);

/* A descriptor for reading, or -1: ERR_UNAVAILABLE if it is missing, ERR_DENIED if it is closed. */
MUST_CHECK int host_open_file(const struct host *host, const char *path, struct error *err);
/* Adds the whole file to `out`. */
MUST_CHECK int host_read(const struct host *host, const char *path, struct text *out,
                         struct error *err);
/* The file's text without the white space around it, or NULL if it cannot be read. For facts that
 * are optional. The caller frees it. */
PRINTF(2, 3) char *host_line(const struct host *host, const char *path_format, ...);
/* As host_line(), for a whole number; `fallback` if there is none. */
PRINTF(3, 4)
int64_t host_integer(const struct host *host, int64_t fallback, const char *path_format, ...);
/* Adds the folder's entries that start with `prefix`, in natural order; none if it is missing. */
void host_list(const struct host *host, const char *path, const char *prefix,
               struct strlist *names);

/* Reads the whole number at the start of an open sysfs file, again and again, in one system call.
 */
MUST_CHECK int fd_read_u64(int fd, uint64_t *out, struct error *err);
