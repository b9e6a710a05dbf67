#include "job/pack.h"

#include <math.h>

#include "base/file.h"
#include "job/harvest.h"
#include "job/pack_folder.h"
#include "job/pack_launch.h"

static int lay_out(const struct host *host, const json_t *setting, struct pack_shape *shape,
                   struct pack_layout *out, struct error *err)
{
    AUTO(drop_cpus) struct cpus allowed = {0};
    if (pack_shape_read(setting, shape, err) < 0 || cpus_allowed(&allowed, err) < 0)
        return -1;
    AUTO(drop_memory) struct cpu_place *places = xcalloc(allowed.count, sizeof *places);
    for (size_t i = 0; i < allowed.count; i++)
        places[i] = topology_locate(host, allowed.ids[i]);
    if (pack_layout_make(places, allowed.count, shape, out, err) < 0)
        return error_wrap(err, "the packing does not fit");
    return 0;
}

int pack_check_fit(const struct host *host, const json_t *setting, struct error *err)
{
    struct pack_shape shape;
    AUTO(drop_pack_layout) struct pack_layout layout = {0};
    return lay_out(host, setting, &shape, &layout, err);
}

void pack_add_call(const struct attempt *attempt, struct text *script)
{
    AUTO(drop_memory) char *state = path_join(attempt->folder, PACK_SHELL_FILE);
    AUTO(drop_memory) char *program = path_beside_program("rackdyno-node");
    /* Each job is a new shell, which would lack all that the set-up did not export. The variables
     * left out are those that bash keeps itself. */
    text_add(script,
             "{\n"
             "    shopt -p; alias -p; declare -f\n"
             "    compgen -v | while IFS= read -r _name; do case $_name in\n"
             "        _ | BASH* | *RANDOM | SECONDS | EPOCH* | LINENO | HISTCMD | PPID) ;;\n"
             "        UID | EUID | GROUPS | SHELLOPTS | SHLVL | PWD | DIRSTACK | PIPESTATUS) ;;\n"
             "        *) declare -p \"$_name\" ;;\n"
             "    esac; done\n"
             "    set +o\n"
             "} >");
    text_add_shell_word(script, state);
    text_add(script, "\n");
    text_add_shell_word(script, program);
    text_add(script, " pack ");
    text_add_shell_word(script, attempt->folder);
    text_add(script, " ");
    text_add_shell_word(script, attempt->run.benchmark->command);
    text_add(script, "\n");
}

int pack_prepare(const struct attempt *attempt, const struct host *host, const json_t *setting,
                 const char *work_folder, struct error *err)
{
    struct pack_shape shape;
    AUTO(drop_pack_layout) struct pack_layout layout = {0};
    if (lay_out(host, setting, &shape, &layout, err) < 0)
        return -1;
    AUTO(drop_memory) char *shared = path_absolute(work_folder);
    AUTO(drop_json) json_t *plan = json_document();
    json_put_integer(plan, "jobs", (int64_t)layout.jobs);
    json_put_integer(plan, "cores", (int64_t)layout.cores);
    json_put_integer(plan, "threads", (int64_t)layout.threads);
    json_put_integer(plan, "threads_per_core", (int64_t)layout.threads_per_core);
    json_put_integer(plan, "sockets", (int64_t)layout.sockets);
    json_put_text(plan, "pinning", pinning_names[shape.pinning]);
    json_put_integer(plan, "stagger_ns", shape.stagger_ns);
    json_put_text(plan, "work_folder", shared);
    json_t *copies = json_put_array(plan, "copies");
    for (size_t job = 0; job < layout.jobs; job++) {
        AUTO(drop_memory) char *cpus = cpus_format(&layout.cpus[job]);
        AUTO(drop_memory) char *own = pack_job_path(attempt->folder, job, "work");
        json_put_text(json_append_object(copies), "cpus", cpus);
        if (pack_folder_copy(shared, own, err) < 0)
            return error_wrap(err, "preparing job %zu", job + 1);
    }
    AUTO(drop_memory) char *path = path_join(attempt->folder, PACK_FILE);
    return json_save(path, plan, err);
}

/* Puts the job's "metrics" in `copy`, and its warnings in `result`. */
static int harvest_job(const struct attempt *attempt, size_t job, const struct strlist *env,
                       json_t *copy, json_t *result, struct error *err)
{
    AUTO(drop_memory) char *folder = pack_job_path(attempt->folder, job, NULL);
    AUTO(drop_memory) char *work = pack_job_path(attempt->folder, job, "work");
    struct attempt own = *attempt;
    own.folder = folder;
    AUTO(drop_json) json_t *found = json_object();
    json_put_number(found, "elapsed_s", json_get_number(copy, "elapsed_s"));
    json_t *warnings = json_put_array(found, "warnings");
    if (harvest_metrics(&own, work, env, found, err) < 0)
        return error_wrap(err, "job %zu", job + 1);
    json_object_set(copy, "metrics", json_object_get(found, "metrics"));
    for (size_t i = 0; i < json_array_size(warnings); i++)
        json_array_append_new(
            json_object_get(result, "warnings"),
            json_sprintf("job %zu: %s", job + 1, json_string_value(json_array_get(warnings, i))));
    return 0;
}

static double value_in(const json_t *copy, const char *name)
{
    const json_t *metrics = json_object_get(copy, "metrics");
    for (size_t i = 0; i < json_array_size(metrics); i++)
        if (str_equal(json_get_text(json_array_get(metrics, i), "name"), name))
            return json_get_number(json_array_get(metrics, i), "value");
    return NAN;
}

/* A metric that some job lacks is left out. */
static void put_means(const json_t *copies, json_t *result)
{
    const json_t *first = json_object_get(json_array_get(copies, 0), "metrics");
    json_t *means = json_put_array(result, "metrics");
    for (size_t i = 0; i < json_array_size(first); i++) {
        AUTO(drop_json) json_t *mean = json_deep_copy(json_array_get(first, i));
        double sum = 0;
        for (size_t job = 0; job < json_array_size(copies); job++)
            sum += value_in(json_array_get(copies, job), json_get_text(mean, "name"));
        json_put_number(mean, "value", sum / (double)json_array_size(copies));
        if (!isnan(sum))
            json_array_append(means, mean);
    }
}

static void warn_of_launchers(const char *command, json_t *result)
{
    static const char *const launchers[] = {"srun", "mpirun", "mpiexec"};
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, command, " \t\n;&|(/");
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (strlist_has(&words, launchers[i]))
            json_array_append_new(json_object_get(result, "warnings"),
                                  json_sprintf("%s may move a job off the CPUs that it was given; "
                                               "bind its tasks to $RACKDYNO_CPUS",
                                               launchers[i]));
}

int pack_harvest(const struct attempt *attempt, const struct strlist *env, json_t *result,
                 struct error *err)
{
    AUTO(drop_memory) char *plan_path = path_join(attempt->folder, PACK_FILE);
    AUTO(drop_memory) char *times_path = path_join(attempt->folder, PACK_TIMES_FILE);
    AUTO(drop_json) json_t *packing = NULL;
    AUTO(drop_json) json_t *times = NULL;
    if (json_load_document(plan_path, 64 * MIB, &packing, err) < 0 ||
        json_load_document(times_path, 64 * MIB, &times, err) < 0)
        return -1;
    json_t *copies = json_object_get(packing, "copies");
    for (size_t job = 0; job < json_array_size(copies); job++) {
        json_t *copy = json_array_get(copies, job);
        json_object_update(copy, json_array_get(json_object_get(times, "copies"), job));
        if (harvest_job(attempt, job, env, copy, result, err) < 0)
            return -1;
    }
    for (size_t job = 0; job < json_array_size(copies); job++) {
        AUTO(drop_memory) char *work = pack_job_path(attempt->folder, job, "work");
        pack_folder_tidy(json_get_text(packing, "work_folder"), work, plan_path);
        work_folder_tidy(attempt, work);
    }
    put_means(copies, result);
    if (!str_equal(json_get_text(packing, "pinning"), pinning_names[PIN_NONE]))
        warn_of_launchers(attempt->run.benchmark->command, result);
    json_object_del(packing, "format_version");
    json_object_del(packing, "work_folder");
    json_object_del(packing, "stagger_ns");
    json_object_set(result, "packing", packing);
    return 0;
}
