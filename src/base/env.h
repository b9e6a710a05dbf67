/* Environments, as lists of NAME=VALUE. */
#pragma once

#include "base/strlist.h"

void env_copy_ours(struct strlist *env);
void env_set(struct strlist *env, const char *name, const char *value);
/* As env_set(), for a whole NAME=VALUE. */
void env_put(struct strlist *env, const char *entry);
/* Removes the entries that start with `prefix`; end it with '=' to name one variable. */
void env_remove(struct strlist *env, const char *prefix);
/* Our own variable, or NULL if it is unset or empty. */
const char *env_get(const char *name);
