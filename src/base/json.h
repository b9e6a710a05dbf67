/* Making, saving and loading JSON with Jansson. To check a user's JSON, see fields.h. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/strlist.h"

static inline void drop_json(json_t **value)
{
    json_decref(*value);
}

/* A new object that holds "format_version". */
NEVER_NULL json_t *json_document(void);
/* A string, with bytes that are not UTF-8 replaced; null for NULL. */
NEVER_NULL json_t *json_text(const char *text);
/* A number; null for NaN, which is how C code here spells "not measured". */
NEVER_NULL json_t *json_measured(double value);
NEVER_NULL json_t *json_from_strlist(const struct strlist *list);

/* Setters that follow the rules of json_text() and json_measured(). */
void json_put_text(json_t *object, const char *key, const char *text);
void json_put_number(json_t *object, const char *key, double value);
void json_put_integer(json_t *object, const char *key, int64_t value);
void json_put_bool(json_t *object, const char *key, bool value);
/* Null for 0. */
void json_put_time(json_t *object, const char *key, int64_t utc_ns);
/* These two add an empty container and lend it to the caller. */
NEVER_NULL json_t *json_put_array(json_t *object, const char *key);
NEVER_NULL json_t *json_append_object(json_t *array);

/* Getters for files that we wrote. A missing key or a wrong type gives NULL, NaN, 0 or nothing. */
const char *json_get_text(const json_t *object, const char *key);
double json_get_number(const json_t *object, const char *key);
int64_t json_get_integer(const json_t *object, const char *key);
int64_t json_get_time_ns(const json_t *object, const char *key);
void json_get_strlist(const json_t *object, const char *key, struct strlist *out);

/* One line, with sorted keys: equal values give equal text. The caller frees it. */
NEVER_NULL char *json_canonical(const json_t *value);
/* Indented, with a final newline. The caller frees it. */
NEVER_NULL char *json_pretty(const json_t *value);
/* Commits json_pretty() to the file, as file_commit() does. */
MUST_CHECK int json_save(const char *path, const json_t *value, struct error *err);
/* Reads a file that holds one object. Syntax errors and repeated keys are ERR_INPUT and give the
 * place; a newer "format_version" is ERR_NEWER; a missing file is ERR_UNAVAILABLE. */
MUST_CHECK int json_load_document(const char *path, size_t limit_bytes, json_t **out,
                                  struct error *err);
/* Fails with ERR_NEWER if `version` is newer than this program. */
MUST_CHECK int format_version_check(int64_t version, struct error *err);
