#include "table/kernel_tuner.h"

#include <string.h>

#include "base/file.h"
#include "table/sheet_format.h"

#define PARAMETERS_KEY "tune_params_keys"
/* A failure's time is a word, or in old releases this number. */
#define FAILED_MS 1e20

/* The keys before the list of parameters are short, unless they were sorted. */
static bool starts_like_cache(const char *start)
{
    const char *first_key = strchr(start, '"');
    return strstr(start, "\"" PARAMETERS_KEY "\"") ||
           (first_key && str_starts(first_key, "\"cache\""));
}

/* The tuner appends "result," as it goes, and closes the two objects only when it has finished. */
static json_t *parse(const char *written, json_error_t *problem)
{
    AUTO(drop_text) struct text text = {0};
    sheet_replace_nan(written, &text);
    json_t *whole = json_loadb(text_str(&text), text.length, 0, problem);
    if (whole)
        return whole;
    while (text.length && strchr(", \t\r\n", text.data[text.length - 1]))
        text.length--;
    text_add(&text, "}}");
    return json_loadb(text.data, text.length, 0, NULL);
}

static bool varies(const json_t *rows, const char *key)
{
    const json_t *first = json_object_get(json_array_get(rows, 0), key);
    for (size_t i = 1; i < json_array_size(rows); i++)
        if (!json_equal(first, json_object_get(json_array_get(rows, i), key)))
            return true;
    return false;
}

static json_t *flatten(json_t *result, const struct strlist *parameters)
{
    json_t *row = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (result, key, value) {
        if (str_equal(key, "time")) {
            struct cell_number number;
            bool ran = json_is_string(value) ? cell_read_number(json_string_value(value), &number)
                                             : json_number_value(value) < FAILED_MS;
            json_object_set(row, "time_ms", ran ? value : json_null());
        } else if (strlist_has(parameters, key) ||
                   !(json_is_array(value) || json_is_object(value))) {
            json_object_set(row, key, value);
        }
    }
    return row;
}

int kernel_tuner_read(FILE *file, json_t **rows, struct strlist *parameters, struct error *err)
{
    char block[4096];
    size_t length = fread(block, 1, sizeof block - 1, file);
    block[length] = '\0';
    if (!starts_like_cache(block))
        return 0;
    if (sheet_check_fits_memory(file, err) < 0)
        return -1;
    AUTO(drop_text) struct text text = {0};
    for (; length > 0; length = fread(block, 1, sizeof block, file))
        text_add_bytes(&text, block, length);
    json_error_t problem;
    AUTO(drop_json) json_t *document = parse(text_str(&text), &problem);
    json_t *cache = json_object_get(document, "cache");
    if (!document && strstr(text_str(&text), "\"" PARAMETERS_KEY "\"")) {
        error_set(err, ERR_INPUT, "bad JSON on line %d of a Kernel Tuner cache: %s", problem.line,
                  problem.text);
        return error_hint(err, "mend that line, or delete the file's end from that result on");
    }
    if (!json_is_object(cache) || !json_object_get(document, PARAMETERS_KEY))
        return 0;
    AUTO(drop_strlist) struct strlist names = {0};
    json_get_strlist(document, PARAMETERS_KEY, &names);
    *rows = json_array();
    const char *key;
    json_t *result;
    json_object_foreach (cache, key, result)
        json_array_append_new(*rows, flatten(result, &names));
    for (size_t i = 0; i < names.count; i++)
        if (varies(*rows, names.items[i]))
            strlist_add(parameters, names.items[i]);
    return 1;
}
