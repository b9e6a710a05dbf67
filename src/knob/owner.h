/* Telling whether the owner of a knob is alive.
 *
 * An owner keeps a POSIX write lock on a file of its own in the journal's folder. The kernel drops
 * that lock when the process ends, however it ends, and no child inherits it. No process id is
 * involved, so neither a reused id nor another pid namespace can mislead. */
#pragma once

#include "base/hash.h"
#include "device/host.h"

/* Makes a file that only `uid` can lock, and gives a descriptor for it, or -1. */
MUST_CHECK int owner_create(const struct host *host, uid_t uid, struct hex_text *token,
                            struct error *err);
/* Makes this process the owner. It stays so until it closes the descriptor that this gives. */
MUST_CHECK int owner_become(const struct host *host, const char *token, struct error *err);
/* Whether another process holds the file. `*pid` is 0 if that is in another pid namespace. */
bool owner_holds(int fd, pid_t *pid);
/* Never call it from the owner itself: closing any descriptor of the file would drop its lock. */
bool owner_alive(const struct host *host, const char *token);
void owner_remove(const struct host *host, const char *token);
/* Removes the files of owners that are long dead. */
void owners_tidy(const struct host *host);
