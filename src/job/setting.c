#include "job/setting.h"

#include <ctype.h>
#include <string.h>

#include "base/env.h"
#include "base/hash.h"
#include "base/text.h"

enum { LONGEST_FOLDER_TEXT = 100 };

char *setting_value_text(const json_t *value)
{
    return json_is_string(value) ? xformat("%s", json_string_value(value)) : json_canonical(value);
}

char *setting_text(const json_t *setting)
{
    AUTO(drop_strlist) struct strlist pairs = {0};
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)setting, name, value) {
        AUTO(drop_memory) char *text = setting_value_text(value);
        strlist_adopt(&pairs, xformat("%s=%s", name, text));
    }
    strlist_sort_unique(&pairs);
    return strlist_join(&pairs, ",");
}

char *setting_folder_text(const json_t *setting)
{
    if (json_object_size(setting) == 0)
        return xformat("");
    AUTO(drop_memory) char *text = setting_text(setting);
    AUTO(drop_memory) char *exact = json_canonical(setting);
    bool plain = strlen(text) <= LONGEST_FOLDER_TEXT;
    for (char *at = text; *at; at++) {
        bool safe = isalnum((unsigned char)*at) || strchr("._=,+-", *at);
        plain = plain && safe && !isupper((unsigned char)*at);
        if (!safe)
            *at = '_';
    }
    return plain ? TAKE(text)
                 : xformat("%.*s~%s", LONGEST_FOLDER_TEXT, text,
                           hash_hex(hash_string(HASH_START, exact), 12).text);
}

void setting_export(const char *name, const json_t *value, struct strlist *env)
{
    AUTO(drop_memory) char *variable = xformat("RACKDYNO_PARAM_%s", name);
    AUTO(drop_memory) char *text = setting_value_text(value);
    for (char *dash; (dash = strchr(variable, '-'));)
        *dash = '_';
    env_set(env, variable, text);
    for (char *at = variable; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    env_set(env, variable, text);
}
