/* Reading a JSON object that a user wrote. Every error is ERR_INPUT and starts with the JSON path.
 *
 * The first error sticks and later calls do nothing, so a reader lists its fields without checking
 * each, and ends with fields_end(). A field that is absent or null leaves its output untouched. */
#pragma once

#include "base/json.h"

struct fields {
    json_t *object;
    char path[160];
    struct strlist known; /* the keys asked for so far */
    bool failed;
    struct error error;
};

/* `path` names the object, as in "benchmarks[2]"; it is "" for a whole file. */
PRINTF(2, 3) struct fields fields_begin(json_t *object, const char *path, ...);
/* Frees `fields` and gives its error. A key that nobody asked for, other than "comment", is
 * reported before all else, with its near miss: a misspelt key explains a missing one. */
MUST_CHECK int fields_end(struct fields *fields, struct error *err);

/* Starts on the object under `key`. fields_leave() ends it and passes its error up. */
struct fields fields_enter(struct fields *parent, const char *key);
struct fields fields_enter_item(struct fields *parent, const char *key, size_t index);
void fields_leave(struct fields *parent, struct fields *child);

/* The value, whatever its type, or NULL. */
json_t *field_any(struct fields *fields, const char *key);
/* The number of items in the array under `key`. */
size_t field_array(struct fields *fields, const char *key);
/* Text that is not empty. It points into the JSON. */
void field_text(struct fields *fields, const char *key, const char **out);
/* Adds one text, or each of an array of them. */
void field_texts(struct fields *fields, const char *key, struct strlist *out);
void field_bool(struct fields *fields, const char *key, bool *out);
void field_number(struct fields *fields, const char *key, double *out);
void field_integer(struct fields *fields, const char *key, int64_t min, int64_t max, int64_t *out);
/* Longer than zero. */
void field_duration_ns(struct fields *fields, const char *key, int64_t *out_ns);
/* The place among the NULL-terminated `choices`, or `fallback`. */
int field_choice(struct fields *fields, const char *key, const char *const *choices, int fallback);

/* Records an error about `key`, or about the whole object if that is NULL. `hint` may be NULL. */
PRINTF(4, 5)
void field_fail(struct fields *fields, const char *key, const char *hint, const char *format, ...);
/* Records `cause` as the error of `key`. */
void field_fail_with(struct fields *fields, const char *key, const struct error *cause);
