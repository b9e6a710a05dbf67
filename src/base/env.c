#include "base/env.h"

#include "base/text.h"

void env_copy_ours(struct strlist *env)
{
    for (char **entry = environ; entry && *entry; entry++)
        strlist_add(env, *entry);
}

void env_set(struct strlist *env, const char *name, const char *value)
{
    AUTO(drop_memory) char *prefix = xformat("%s=", name);
    env_remove(env, prefix);
    strlist_adopt(env, xformat("%s%s", prefix, value));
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
