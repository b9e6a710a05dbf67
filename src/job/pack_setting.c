/* The packing keys of a setting. */
#include <math.h>
#include <string.h>

#include "base/quantity.h"
#include "base/suggest.h"
#include "job/pack.h"

#define LONGEST_STAGGER_S 86400

const char *const pack_keys[] = {"jobs", "cores", "smt", "pinning", "stagger", NULL};

bool pack_is_key(const char *name)
{
    struct error ignored;
    return choice_find("key", name, pack_keys, &ignored) >= 0;
}

bool pack_in_setting(const json_t *setting)
{
    for (const char *const *key = pack_keys; *key; key++)
        if (json_object_get(setting, *key))
            return true;
    return false;
}

static void add_once(json_t *values, json_t *value)
{
    for (size_t i = 0; i < json_array_size(values); i++) {
        if (json_equal(json_array_get(values, i), value)) {
            json_decref(value);
            return;
        }
    }
    json_array_append_new(values, value);
}

static int add_counts(const char *word, json_t *values, struct error *err)
{
    AUTO(drop_strlist) struct strlist parts = {0};
    strlist_split(&parts, word, ":");
    int64_t numbers[3] = {0, 0, 1};
    bool good = parts.count >= 1 && parts.count <= 3 && word[0] != ':' && !str_ends(word, ":") &&
                !strstr(word, "::");
    for (size_t i = 0; good && i < parts.count; i++)
        good = parse_integer(parts.items[i], &numbers[i], err) == 0 && numbers[i] >= 1 &&
               numbers[i] <= PACK_COUNT_LIMIT;
    int64_t last = numbers[parts.count > 1];
    if (!good || last < numbers[0]) {
        error_set(err, ERR_INPUT, "'%s' is not a count from 1 to %d, or a rising range of them",
                  word, PACK_COUNT_LIMIT);
        return error_hint(err, "write 1,2,4, or FROM:TO:STEP as in 4:16:4");
    }
    for (int64_t count = numbers[0]; count <= last; count += numbers[2])
        add_once(values, json_integer(count));
    return 0;
}

static int add_delay(const char *word, json_t *values, struct error *err)
{
    int64_t delay_ns = 0;
    if (!str_equal(word, "0") && parse_duration_ns(word, &delay_ns, err) < 0)
        return -1;
    if (delay_ns > LONGEST_STAGGER_S * NS_PER_S)
        return error_set(err, ERR_INPUT, "a stagger of '%s' is longer than a day", word);
    add_once(values, delay_ns % NS_PER_S ? json_real(ns_to_s(delay_ns))
                                         : json_integer(delay_ns / NS_PER_S));
    return 0;
}

static int add_values(const char *key, const char *word, json_t *values, struct error *err)
{
    if (str_equal(key, "jobs") || str_equal(key, "cores"))
        return add_counts(word, values, err);
    if (str_equal(key, "stagger"))
        return add_delay(word, values, err);
    if (choice_find(key, word, str_equal(key, "smt") ? smt_names : pinning_names, err) < 0)
        return -1;
    add_once(values, json_string(word));
    return 0;
}

int pack_parse_list(const char *key, const char *text, json_t **out, struct error *err)
{
    AUTO(drop_strlist) struct strlist words = {0};
    AUTO(drop_json) json_t *values = json_array();
    strlist_split(&words, text, ",");
    if (!words.count)
        return error_set(err, ERR_INPUT, "the list of %s is empty", key);
    for (size_t i = 0; i < words.count; i++)
        if (add_values(key, str_trim(words.items[i]), values, err) < 0)
            return -1;
    *out = TAKE(values);
    return 0;
}

static int read_count(const json_t *setting, const char *key, size_t *out, struct error *err)
{
    double count = json_get_number(setting, key);
    if (!json_object_get(setting, key))
        return 0;
    if (!(count >= 1 && count <= PACK_COUNT_LIMIT) || count != floor(count))
        return error_set(err, ERR_INPUT, "the setting's %s is not a count from 1 to %d", key,
                         PACK_COUNT_LIMIT);
    *out = (size_t)count;
    return 0;
}

static int read_choice(const json_t *setting, const char *key, const char *const *names,
                       int fallback, struct error *err)
{
    const char *word = json_get_text(setting, key);
    return json_object_get(setting, key) ? choice_find(key, word ? word : "", names, err)
                                         : fallback;
}

int pack_shape_read(const json_t *setting, struct pack_shape *out, struct error *err)
{
    *out = (struct pack_shape){.jobs = 1, .everything = !pack_in_setting(setting)};
    int smt = read_choice(setting, "smt", smt_names, SMT_AS_NEEDED, err);
    int pinning = read_choice(setting, "pinning", pinning_names,
                              out->everything ? PIN_NONE : PIN_COMPACT, err);
    if (smt < 0 || pinning < 0 || read_count(setting, "jobs", &out->jobs, err) < 0 ||
        read_count(setting, "cores", &out->cores, err) < 0)
        return -1;
    out->smt = (enum smt)smt;
    out->pinning = (enum pinning)pinning;
    double stagger_s = json_get_number(setting, "stagger");
    if (!json_object_get(setting, "stagger"))
        return 0;
    if (!(stagger_s >= 0 && stagger_s <= LONGEST_STAGGER_S))
        return error_set(err, ERR_INPUT, "the setting's stagger is not from 0 to %d seconds",
                         LONGEST_STAGGER_S);
    out->stagger_ns = llround(stagger_s * (double)NS_PER_S);
    return 0;
}

int64_t pack_delay_ns(const json_t *setting)
{
    struct pack_shape shape;
    struct error ignored;
    return pack_shape_read(setting, &shape, &ignored) < 0
               ? 0
               : (int64_t)(shape.jobs - 1) * shape.stagger_ns;
}

int pack_check_benchmark(const struct benchmark *benchmark, struct error *err)
{
    if (benchmark->probe) {
        error_set(err, ERR_INPUT, "a probe cannot be packed: it runs for a fixed time");
        return error_hint(err, "sweep a command that does one job's work and ends");
    }
    if (benchmark->per != PER_NODE) {
        error_set(err, ERR_INPUT, "the benchmark '%s' cannot be packed: it does not run per node",
                  benchmark->name);
        return error_hint(err, "packing shares out one node's CPUs; use \"per\": \"node\"");
    }
    return 0;
}
