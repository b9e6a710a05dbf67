/* Whole files and folders. Every error names the path. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"
#include "base/text.h"

#define MIB ((size_t)1 << 20)

/* Adds the rest of `fd` to `out`. Fails with ERR_INPUT past `limit_bytes`. Names no path. */
MUST_CHECK int fd_read_all(int fd, size_t limit_bytes, struct text *out, struct error *err);
/* Names no path. */
MUST_CHECK int fd_write_all(int fd, const void *bytes, size_t length, struct error *err);

/* Adds the file to `out`. ERR_UNAVAILABLE if it is missing, ERR_INPUT past `limit_bytes`. */
MUST_CHECK int file_read(const char *path, size_t limit_bytes, struct text *out, struct error *err);
/* Replaces the file by writing a neighbour, flushing it to disk and renaming it: whatever is
 * killed, a reader sees the old contents or the new. For our own files, not for /dev/stdout. */
MUST_CHECK int file_commit(const char *path, const char *bytes, size_t length, struct error *err);
/* As file_commit(), but leaves a file that is already there, which is no error. */
MUST_CHECK int file_commit_new(const char *path, const char *bytes, size_t length,
                               struct error *err);
/* Adds the last `lines` lines, at most 4 kB of them, as printable text. Nothing if unreadable. */
void file_tail(const char *path, size_t lines, struct text *out);
/* Copies a file or a whole folder, following links and keeping the permission to execute. */
MUST_CHECK int file_copy(const char *from, const char *to, struct error *err);
/* Removes a file or a whole folder as far as it can, without following links. */
void file_remove(const char *path);
bool file_exists(const char *path);

/* Makes the folder and its parents, if they are missing. */
MUST_CHECK int folder_make(const char *path, struct error *err);
/* Adds the folder's entries to `names` and sorts the list in natural order. */
MUST_CHECK int folder_list(const char *path, struct strlist *names, struct error *err);
/* Likewise, but holds no name that strcmp() puts before `least`. */
MUST_CHECK int folder_list_from(const char *path, const char *least, struct strlist *names,
                                struct error *err);
bool folder_exists(const char *path);

/* The caller frees the paths that these return. */

/* `name` inside `folder`, or `name` itself if it is absolute. */
NEVER_NULL char *path_join(const char *folder, const char *name);
/* Absolute, with links left as they are: their targets may differ on another node. */
NEVER_NULL char *path_absolute(const char *path);
NEVER_NULL char *path_parent(const char *path);
NEVER_NULL char *path_last(const char *path);
/* The file `name` in the folder of the running program. */
NEVER_NULL char *path_beside_program(const char *name);
