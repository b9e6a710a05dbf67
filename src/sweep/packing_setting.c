#include "sweep/packing_setting.h"

#include <math.h>

#include "job/pack.h"
#include "knob/knob.h"
#include "sweep/advice_setting.h"

char *packing_value_name(const char *key, const json_t *value)
{
    if (json_is_string(value))
        return xstrdup(json_string_value(value));
    if (!json_is_number(value))
        return xstrdup("default");
    return xformat("%.15g%s", json_number_value(value), str_equal(key, "stagger") ? "s" : "");
}

int packing_value_compare(const json_t *a, const json_t *b)
{
    if (!json_is_number(a) || !json_is_number(b)) {
        int rank_a = json_is_string(a) ? 2 : json_is_number(a);
        int rank_b = json_is_string(b) ? 2 : json_is_number(b);
        return rank_a != rank_b ? rank_a - rank_b
                                : str_compare_natural(json_string_value(a), json_string_value(b));
    }
    return (json_number_value(a) > json_number_value(b)) -
           (json_number_value(a) < json_number_value(b));
}

static void sorted_keys(const json_t *setting, struct strlist *keys)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)setting, key, value)
        strlist_add(keys, key);
    strlist_sort_unique(keys);
}

char *packing_setting_name(const json_t *setting)
{
    struct text name = {0};
    double jobs = json_get_number(setting, "jobs");
    double cores = json_get_number(setting, "cores");
    if (!isnan(jobs))
        text_format(&name, "%g job%s", jobs, jobs == 1 ? "" : "s");
    if (!isnan(cores))
        text_format(&name, "%s%g core%s", name.length ? " × " : "", cores, cores == 1 ? "" : "s");
    AUTO(drop_strlist) struct strlist keys = {0};
    sorted_keys(setting, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        AUTO(drop_memory) char *value = packing_value_name(key, json_object_get(setting, key));
        if (!str_equal(key, "jobs") && !str_equal(key, "cores"))
            text_format(&name, "%s%s %s", name.length ? ", " : "", key, value);
    }
    if (!name.length)
        text_add(&name, "the default setting");
    return text_take(&name);
}

static void add_knob(const char *key, const char *value, struct text *line)
{
    text_format(line, "rackdyno knob set %s ", key);
    text_add_shell_word(line, value);
    text_add(line, " && ");
}

static void add_srun(const struct packing_row *row, struct text *line)
{
    const char *pinning = json_get_text(row->setting, "pinning");
    double stagger_s = json_get_number(row->setting, "stagger");
    /* A table that names no pinning says nothing about it, but our own runs were compact. */
    if (!pinning && !isnan(row->sockets))
        pinning = pinning_names[PIN_COMPACT];
    if (!isnan(row->threads))
        text_format(line, "OMP_NUM_THREADS=%g ", row->threads);
    text_format(line, "srun --nodes=1 --exclusive --ntasks=%g", row->jobs);
    /* The knobs were set on this node, and Slurm would be free to choose another. */
    if (setting_has_knobs(row->setting))
        text_add(line, " --nodelist=\"${SLURMD_NODENAME:-$(hostname -s)}\"");
    if (!isnan(row->threads))
        text_format(line, " --cpus-per-task=%g", row->threads);
    if (!isnan(row->threads_per_core))
        text_format(line, " --threads-per-core=%g", row->threads_per_core);
    if (str_equal(pinning, pinning_names[PIN_NONE]))
        text_add(line, " --cpu-bind=none");
    else if (str_equal(pinning, pinning_names[PIN_COMPACT]))
        text_add(line, " --cpu-bind=threads --distribution=block:block");
    else if (pinning)
        text_format(line, " --cpu-bind=threads --distribution=block:%s",
                    row->jobs < fmax(2, row->sockets) ? "fcyclic" : "cyclic");
    if (stagger_s > 0 && row->jobs > 1)
        text_format(line, " bash -c 'sleep $((SLURM_PROCID * %.0f))e-3; exec \"$@\"' job",
                    stagger_s * 1000);
    text_add(line, " ");
}

char *packing_setting_command(const struct packing_row *row)
{
    AUTO(drop_strlist) struct strlist keys = {0};
    AUTO(drop_text) struct text parameters = {0};
    struct text line = {0};
    sorted_keys(row->setting, &keys);
    if (!keys.count)
        return NULL;
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i];
        AUTO(drop_memory) char *value = packing_value_name(key, json_object_get(row->setting, key));
        if (knob_named(key)) {
            add_knob(key, value, &line);
        } else if (!pack_is_key(key) && !str_equal(key, "threads")) {
            setting_add_variable(&parameters, key, value);
            text_add(&parameters, " ");
        }
    }
    text_add(&line, text_str(&parameters));
    if (pack_in_setting(row->setting))
        add_srun(row, &line);
    text_add(&line, "COMMAND");
    return text_take(&line);
}
