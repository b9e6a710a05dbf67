#include "base/env.h"

#include <string.h>

#include "base/text.h"

void env_copy_ours(struct strlist *env)
{
    for (char **entry = environ; entry && *entry; entry++)
        strlist_add(env, *entry);
}

void env_set(struct strlist *env, const char *name, const char *value)
{
    AUTO(drop_memory) char *entry = xformat("%s=%s", name, value);
    env_put(env, entry);
}

void env_put(struct strlist *env, const char *entry)
{
    AUTO(drop_memory) char *prefix = xstrndup(entry, strcspn(entry, "=") + 1);
    env_remove(env, prefix);
    strlist_add(env, entry);
}

void env_remove(struct strlist *env, const char *prefix)
{
    size_t kept = 0;
    for (size_t i = 0; i < env->count; i++) {
        if (str_starts(env->items[i], prefix))
            free(env->items[i]);
        else
            env->items[kept++] = env->items[i];
    }
    env->count = kept;
    if (env->items)
        env->items[kept] = NULL;
}

const char *env_get(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}
