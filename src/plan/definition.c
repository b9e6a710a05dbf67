#include "plan/definition.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"

/* Stored histories depend on every byte that is hashed here. A new key may join in only when a
 * benchmark uses it, so that the hashes of those that do not stay as they are. */

enum { DEEPEST_INPUT = 16 };

static void add_text(uint64_t *hash, const char *key, const char *text)
{
    if (text)
        *hash = hash_string(hash_string(*hash, key), text);
}

static void add_list(uint64_t *hash, const char *key, const struct strlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        add_text(hash, key, list->items[i]);
}

static int add_input(uint64_t *hash, const char *path, int depth, struct error *err)
{
    struct stat info;
    AUTO(drop_memory) char *name = path_last(path);
    AUTO(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &info) < 0)
        return error_from_errno(err, errno, "cannot read '%s'", path);
    add_text(hash, "input", name);
    if (S_ISREG(info.st_mode)) {
        char block[65536];
        for (ssize_t count;
             !(info.st_mode & 0111) && (count = read(fd, block, sizeof block)) != 0;) {
            if (count < 0)
                return error_from_errno(err, errno, "cannot read '%s'", path);
            *hash = hash_bytes(*hash, block, (size_t)count);
        }
        return 0;
    }
    if (!S_ISDIR(info.st_mode))
        return error_set(err, ERR_INPUT, "'%s' is neither a file nor a folder", path);
    if (depth > DEEPEST_INPUT)
        return error_set(err, ERR_INPUT, "'%s' is nested more than %d deep", path, DEEPEST_INPUT);
    AUTO(drop_strlist) struct strlist names = {0};
    if (folder_list(path, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO(drop_memory) char *inner = path_join(path, names.items[i]);
        if (add_input(hash, inner, depth + 1, err) < 0)
            return -1;
    }
    return 0;
}

int definition_compute(struct benchmark *benchmark, const char *plan_folder, struct error *err)
{
    uint64_t hash = HASH_START;
    AUTO(drop_memory) char *shape =
        xformat("%s %" PRId64 " %" PRId64 " %" PRId64, per_names[benchmark->per], benchmark->tasks,
                benchmark->cpus_per_task, benchmark->duration_ns);
    add_text(&hash, "shape", shape);
    AUTO(drop_memory) char *size = benchmark->size ? xformat("%" PRId64, benchmark->size) : NULL;
    add_text(&hash, "size", size);
    /* A hot node, or one in a room at full load, is slower than one that is tested alone. */
    add_text(&hash, "sustained", benchmark->pacing.repeat_for_ns ? "yes" : NULL);
    add_text(&hash, "together", benchmark->pacing.wait_ns ? "yes" : NULL);
    add_text(&hash, "probe", benchmark->probe ? benchmark->probe->name : NULL);
    add_list(&hash, "option", &benchmark->probe_flags);
    add_text(&hash, "command", benchmark->command);
    add_list(&hash, "setup", &benchmark->setup);
    add_list(&hash, "env", &benchmark->env);
    add_text(&hash, "output_file", benchmark->output_file);
    add_text(&hash, "parser", benchmark->parser ? benchmark->parser->name : NULL);
    for (size_t i = 0; i < benchmark->rule_count; i++) {
        const struct metric_rule *rule = &benchmark->rules[i];
        add_text(&hash, "metric", rule->name);
        add_text(&hash, "unit", rule->unit);
        add_text(&hash, "better", better_names[rule->better]);
        add_text(&hash, "regex", rule->regex);
        add_text(&hash, "script", rule->script);
        add_text(&hash, "match", match_names[rule->match]);
    }
    for (size_t i = 0; i < benchmark->inputs.count; i++) {
        AUTO(drop_memory) char *path = path_join(plan_folder, benchmark->inputs.items[i]);
        if (add_input(&hash, path, 0, err) < 0)
            return error_hint(err, "paths are relative to the plan's folder");
    }
    memcpy(benchmark->definition, hash_hex(hash, 16).text, sizeof benchmark->definition);
    return 0;
}
