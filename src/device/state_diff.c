#include "device/state_diff.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "device/cmdline.h"

/* What the kernel and firmware keep for themselves moves by tens of MiB between boots. */
#define MEMORY_JITTER_BYTES (256.0 * (1 << 20))

static bool is_ignored(const char *key)
{
    return str_ends(key, ".uuid") || str_ends(key, ".pci_address") ||
           str_ends(key, ".pcie_generation");
}

static bool is_word_list(const char *key)
{
    return str_equal(key, "kernel.cmdline") || str_equal(key, "modules");
}

static void split_words(const char *key, const json_t *value, struct strlist *words)
{
    AUTO(drop_memory) char *text = state_value_text(value);
    AUTO(drop_strlist) struct strlist all = {0};
    cmdline_split(text ? text : "", &all);
    for (size_t i = 0; i < all.count; i++)
        if (str_equal(key, "modules") || !cmdline_is_per_node(all.items[i]))
            strlist_add(words, all.items[i]);
    strlist_sort_unique(words);
}

static char *words_only_in(const char *key, const json_t *one, const json_t *other)
{
    AUTO(drop_strlist) struct strlist ours = {0};
    AUTO(drop_strlist) struct strlist theirs = {0};
    struct text only = {0};
    split_words(key, one, &ours);
    split_words(key, other, &theirs);
    for (size_t i = 0; i < ours.count; i++)
        if (!strlist_sorted_has(&theirs, ours.items[i]))
            text_format(&only, "%s%s", only.length ? " " : "", ours.items[i]);
    return text_take(&only);
}

static void compare_words(json_t *differences, const char *key, const json_t *a, const json_t *b)
{
    AUTO(drop_memory) char *only_a = words_only_in(key, a, b);
    AUTO(drop_memory) char *only_b = words_only_in(key, b, a);
    if (!only_a[0] && !only_b[0])
        return;
    json_t *difference = json_append_object(differences);
    json_put_text(difference, "key", key);
    json_put_text(difference, "a", json_is_null(a) ? NULL : only_a);
    json_put_text(difference, "b", json_is_null(b) ? NULL : only_b);
}

static bool alike(const char *key, const json_t *a, const json_t *b)
{
    if (!json_is_number(a) || !json_is_number(b))
        return json_equal(a, b);
    double gap = fabs(json_number_value(a) - json_number_value(b));
    return gap == 0 || (str_ends(key, "_bytes") && gap < MEMORY_JITTER_BYTES);
}

static void add_keys(json_t *state, struct strlist *keys)
{
    for (void *at = json_object_iter(state); at; at = json_object_iter_next(state, at))
        if (!is_ignored(json_object_iter_key(at)))
            strlist_add(keys, json_object_iter_key(at));
}

static json_t *value_or_null(const json_t *state, const char *key)
{
    json_t *value = json_object_get(state, key);
    return value ? value : json_null();
}

json_t *state_diff(json_t *a, json_t *b)
{
    AUTO(drop_strlist) struct strlist keys = {0};
    add_keys(a, &keys);
    add_keys(b, &keys);
    strlist_sort_unique(&keys);
    json_t *differences = json_array();
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        json_t *in_a = value_or_null(a, key);
        json_t *in_b = value_or_null(b, key);
        if (is_word_list(key)) {
            compare_words(differences, key, in_a, in_b);
        } else if (!alike(key, in_a, in_b)) {
            json_t *difference = json_append_object(differences);
            json_put_text(difference, "key", key);
            json_object_set(difference, "a", in_a);
            json_object_set(difference, "b", in_b);
        }
    }
    return differences;
}

char *state_value_text(const json_t *value)
{
    if (!value || json_is_null(value))
        return NULL;
    if (json_is_real(value))
        return xformat("%.15g", json_real_value(value));
    return json_is_string(value) ? xstrdup(json_string_value(value)) : json_canonical(value);
}

static char *short_text(const char *key, const json_t *value)
{
    if (json_is_number(value) && str_ends(key, "_bytes"))
        return xformat("%.1f GiB", json_number_value(value) / (1 << 30));
    if (json_is_string(value) && str_ends(key, ".sha256"))
        return xformat("%.12s", json_string_value(value));
    char *text = state_value_text(value);
    return text ? text : xformat("absent");
}

char *state_difference_describe(const json_t *difference)
{
    const char *key = json_get_text(difference, "key");
    key = key ? key : "";
    if (!is_word_list(key)) {
        AUTO(drop_memory) char *a = short_text(key, json_object_get(difference, "a"));
        AUTO(drop_memory) char *b = short_text(key, json_object_get(difference, "b"));
        return xformat("%s: %s -> %s", key, a, b);
    }
    const char *removed = json_get_text(difference, "a");
    const char *added = json_get_text(difference, "b");
    if (!removed || !removed[0])
        return xformat("%s: added %s", key, added ? added : "nothing");
    if (!added || !added[0])
        return xformat("%s: removed %s", key, removed);
    return xformat("%s: %s -> %s", key, removed, added);
}

/* The dot in "gpu12.model", or NULL if the key is not one GPU's. */
static const char *after_gpu(const char *key)
{
    size_t digits = str_starts(key, "gpu") ? strspn(key + 3, "0123456789") : 0;
    return digits && key[3 + digits] == '.' ? key + 3 + digits : NULL;
}

json_t *state_for_gpu(json_t *state, unsigned node_index)
{
    AUTO(drop_memory) char *prefix = xformat("gpu%u.", node_index);
    json_t *narrowed = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (state, key, value) {
        const char *rest = after_gpu(key);
        if (!rest) {
            json_object_set(narrowed, key, value);
        } else if (str_starts(key, prefix)) {
            AUTO(drop_memory) char *renamed = xformat("gpu%s", rest);
            json_object_set(narrowed, renamed, value);
        }
    }
    return narrowed;
}
