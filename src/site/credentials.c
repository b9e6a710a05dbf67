#include "site/credentials.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/env.h"
#include "base/file.h"
#include "base/json.h"

#define KEY_NAMES "user, password, community, privacy_password and token"

static const struct {
    const char *key;
    size_t offset;
} secrets[] = {
    {"user", offsetof(struct credentials, user)},
    {"password", offsetof(struct credentials, password)},
    {"community", offsetof(struct credentials, community)},
    {"privacy_password", offsetof(struct credentials, privacy_password)},
    {"token", offsetof(struct credentials, token)},
};

static char **secret_at(const struct credentials *credentials, size_t index)
{
    return (char **)((char *)credentials + secrets[index].offset);
}

static void drop_secret_text(struct text *text)
{
    if (text->data)
        explicit_bzero(text->data, text->length);
    drop_text(text);
}

static void drop_secret_json(json_t **object)
{
    const char *key;
    json_t *value;
    json_object_foreach (*object, key, value)
        if (json_is_string(value))
            explicit_bzero((char *)json_string_value(value), json_string_length(value));
    json_decref(*object);
}

/* A line break would let a secret add lines to an HTTP header or a tool's configuration. */
static int keep(struct credentials *out, size_t index, const char *text, struct error *err)
{
    if (strpbrk(text, "\r\n"))
        return error_set(err, ERR_INPUT, "the %s holds a line break", secrets[index].key);
    *secret_at(out, index) = xstrdup(text);
    return 0;
}

static int read_object(json_t *object, struct credentials *out, struct error *err)
{
    json_t *version = json_object_get(object, "format_version");
    size_t found = 0;
    if (format_version_check(json_integer_value(version), err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        json_t *value = json_object_get(object, secrets[i].key);
        if (value && !json_is_string(value))
            return error_set(err, ERR_INPUT, "the %s must be text in double quotes",
                             secrets[i].key);
        if (value && keep(out, i, json_string_value(value), err) < 0)
            return -1;
        found += value != NULL;
    }
    size_t others = (size_t)(version != NULL) + (json_object_get(object, "comment") != NULL);
    if (found && found + others == json_object_size(object))
        return 0;
    error_set(err, ERR_INPUT, "%s",
              json_object_size(object) > others ? "it has an unknown key" : "it holds none");
    return error_hint(err, "the keys are " KEY_NAMES);
}

/* Not json_load_document(), whose errors quote the text around a mistake. */
static int load_file(const char *path, struct credentials *out, struct error *err)
{
    AUTO(drop_secret_text) struct text file = {0};
    if (file_read(path, MIB, &file, err) < 0) {
        err->kind = ERR_INPUT;
        return error_wrap(err, "credentials");
    }
    size_t mark = str_starts(text_str(&file), "\xef\xbb\xbf") ? 3 : 0;
    json_error_t syntax;
    AUTO(drop_secret_json) json_t *object =
        json_loadb(text_str(&file) + mark, file.length - mark, JSON_REJECT_DUPLICATES, &syntax);
    if (!json_is_object(object)) {
        error_set(err, ERR_INPUT, "credentials in '%s': not a JSON object (line %d)", path,
                  object ? 1 : syntax.line);
        return error_hint(err, "write {\"user\": \"...\", \"password\": \"...\"} in UTF-8, with a "
                               "backslash before each \" or \\ in a value");
    }
    return read_object(object, out, err) < 0 ? error_wrap(err, "credentials in '%s'", path) : 0;
}

static int load_environment(const char *prefix, struct credentials *out, struct error *err)
{
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        AUTO(drop_memory) char *name = xformat("%s_%s", prefix, secrets[i].key);
        for (char *at = name + strlen(prefix); *at; at++)
            *at = (char)toupper((unsigned char)*at);
        const char *text = env_get(name);
        if (text && keep(out, i, text, err) < 0)
            return error_wrap(err, "$%s", name);
        found = found || text;
    }
    if (found)
        return 0;
    error_set(err, ERR_INPUT, "the environment has no credentials that start with %s_", prefix);
    return error_hint(err, "set %s_USER and %s_PASSWORD, or %s_COMMUNITY, or %s_TOKEN", prefix,
                      prefix, prefix, prefix);
}

int credentials_load(const struct credentials_source *source, struct credentials *out,
                     struct error *err)
{
    int status = source->file         ? load_file(source->file, out, err)
                 : source->env_prefix ? load_environment(source->env_prefix, out, err)
                                      : 0;
    if (status < 0)
        drop_credentials(out);
    return status;
}

void drop_credentials(struct credentials *credentials)
{
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        char *secret = *secret_at(credentials, i);
        if (secret)
            explicit_bzero(secret, strlen(secret));
        free(secret);
    }
    *credentials = (struct credentials){0};
}

bool credentials_equal(const struct credentials *a, const struct credentials *b)
{
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        if (!str_equal(*secret_at(a, i), *secret_at(b, i)))
            return false;
    return true;
}

bool credentials_exposed(const struct credentials_source *source)
{
    struct stat info;
    return source->file && stat(source->file, &info) == 0 && (info.st_mode & (S_IRGRP | S_IROTH));
}
