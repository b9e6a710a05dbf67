#include "job/harvest.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "job/likwid_telemetry.h"

static char *inputs_folder(const struct attempt *attempt)
{
    return path_join(attempt->job->context->inputs_folder, attempt->run.benchmark->name);
}

int work_folder_fill(const struct attempt *attempt, const char *work_folder, struct error *err)
{
    AUTO(drop_memory) char *inputs = inputs_folder(attempt);
    return attempt->run.benchmark->inputs.count ? file_copy(inputs, work_folder, err)
                                                : folder_make(work_folder, err);
}

static bool same_contents(const char *first_path, const char *second_path)
{
    AUTO(drop_fd) int first = open(first_path, O_RDONLY | O_CLOEXEC);
    AUTO(drop_fd) int second = open(second_path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    char blocks[2][32768];
    for (;;) {
        ssize_t count = read(first, blocks[0], sizeof blocks[0]);
        if (count < 0 || read(second, blocks[1], sizeof blocks[1]) != count ||
            memcmp(blocks[0], blocks[1], (size_t)count) != 0)
            return false;
        if (count == 0)
            return true;
    }
}

static void remove_copies(const char *original, const char *copy)
{
    struct error ignored;
    struct stat info;
    AUTO(drop_strlist) struct strlist names = {0};
    /* A run may have put a link in the copy's place; what that leads to is not ours to remove. */
    if (lstat(copy, &info) < 0)
        return;
    if (S_ISREG(info.st_mode) && same_contents(original, copy))
        unlink(copy);
    if (!S_ISDIR(info.st_mode))
        return;
    bool listed = folder_list(original, &names, &ignored) == 0;
    for (size_t i = 0; listed && i < names.count; i++) {
        AUTO(drop_memory) char *from = path_join(original, names.items[i]);
        AUTO(drop_memory) char *to = path_join(copy, names.items[i]);
        remove_copies(from, to);
    }
    rmdir(copy);
}

void work_folder_tidy(const struct attempt *attempt, const char *work_folder)
{
    AUTO(drop_memory) char *inputs = inputs_folder(attempt);
    remove_copies(inputs, work_folder);
}

/* NULL if there is none. */
static json_t *load_probe_answer(const struct attempt *attempt)
{
    struct error ignored;
    json_t *answer = NULL;
    AUTO(drop_memory) char *path = path_join(attempt->folder, "stdout.txt");
    AUTO(drop_text) struct text printed = {0};
    /* A vendor library, or something that the set-up left running, may print before it. */
    if (file_read(path, OUTPUT_LIMIT_BYTES, &printed, &ignored) == 0) {
        const char *start = strstr(text_str(&printed), "{\n  \"format_version\"");
        answer = start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    }
    return answer;
}

char *harvest_why_unavailable(const struct attempt *attempt, bool *excusable)
{
    AUTO(drop_json) json_t *answer =
        attempt->run.benchmark->probe ? load_probe_answer(attempt) : NULL;
    *excusable = json_is_true(json_object_get(answer, "excusable"));
    return json_is_true(json_object_get(answer, "unavailable"))
               ? xstrdup(json_get_text(answer, "reason"))
               : NULL;
}

static int read_probe_answer(const struct attempt *attempt, json_t *result, struct metrics *metrics,
                             struct error *err)
{
    AUTO(drop_json) json_t *answer = load_probe_answer(attempt);
    if (!answer)
        return error_set(err, ERR_SYSTEM, "the probe gave no answer");
    json_object_set(result, "details", json_object_get(answer, "details"));
    json_array_extend(json_object_get(result, "warnings"), json_object_get(answer, "warnings"));
    const char *basis = json_get_text(json_object_get(answer, "details"), "basis");
    if (basis)
        json_object_set_new(result, "definition",
                            json_sprintf("%s-%s", json_get_text(result, "definition"),
                                         hash_hex(hash_string(HASH_START, basis), 6).text));
    const char *reason = json_get_text(answer, "reason");
    if (!json_is_true(json_object_get(answer, "valid")))
        return error_set(err, ERR_SYSTEM, "the result is invalid: %s",
                         reason ? reason : "no reason was given");
    return metrics_from_json(json_object_get(answer, "metrics"), metrics, err);
}

/* Keeps the output_file as output.txt, where the store looks for it. */
static int keep_output_file(const struct benchmark *benchmark, const char *work_folder,
                            const char *kept, struct error *err)
{
    AUTO(drop_memory) char *path = path_join(work_folder, benchmark->output_file);
    struct stat info;
    if (stat(path, &info) < 0 || !S_ISREG(info.st_mode))
        return error_set(err, ERR_SYSTEM, "the command did not write its output_file '%s'",
                         benchmark->output_file);
    if ((size_t)info.st_size > OUTPUT_LIMIT_BYTES)
        return error_set(err, ERR_SYSTEM, "the output_file '%s' is larger than 64 MiB",
                         benchmark->output_file);
    return file_copy(path, kept, err);
}

static int add_unique(const struct metric *metric, struct metrics *metrics, struct error *err)
{
    if (metrics_find(metrics, metric->name)) {
        error_set(err, ERR_INPUT, "the parser gives a metric '%s' too", metric->name);
        return error_hint(err, "rename the one in \"metrics\"");
    }
    metrics_add(metrics, metric->name, metric->value, metric->unit, metric->better);
    return 0;
}

static int read_with_parser(const struct benchmark *benchmark, const struct output *output,
                            json_t *result, struct metrics *metrics, struct error *err)
{
    AUTO(drop_parsed) struct parsed parsed = {0};
    AUTO(drop_metrics) struct metrics ruled = {0};
    if (output_parse(benchmark->parser, output, &parsed, err) < 0)
        return -1;
    AUTO(drop_json) json_t *warnings = json_from_strlist(&parsed.warnings);
    json_array_extend(json_object_get(result, "warnings"), warnings);
    json_object_set(result, "details", parsed.details);
    if (parsed.invalid)
        return error_set(err, ERR_SYSTEM, "the result is invalid: %s", parsed.invalid);
    if (metric_rules_apply(benchmark->rules, benchmark->rule_count, output, &ruled, err) < 0)
        return -1;
    /* This order gives each "expect" a fixed place, however many metrics the parser finds. */
    for (size_t i = 0; i < parsed.metrics.count; i++) {
        if (add_unique(&parsed.metrics.items[i], metrics, err) < 0)
            return -1;
        for (size_t rule = 0; i == 0 && rule < ruled.count; rule++)
            if (add_unique(&ruled.items[rule], metrics, err) < 0)
                return -1;
    }
    return 0;
}

int harvest_metrics(const struct attempt *attempt, const char *work_folder,
                    const struct strlist *env, json_t *result, struct error *err)
{
    const struct benchmark *benchmark = attempt->run.benchmark;
    AUTO(drop_memory) char *path =
        path_join(attempt->folder, benchmark->output_file ? "output.txt" : "stdout.txt");
    AUTO(drop_memory) char *errors = path_join(attempt->folder, "stderr.txt");
    struct output output = {path, benchmark->output_file ? NULL : errors, work_folder, env};
    AUTO(drop_metrics) struct metrics metrics = {0};
    if (benchmark->output_file && keep_output_file(benchmark, work_folder, path, err) < 0)
        return -1;
    if (benchmark->likwid_telemetry) {
        AUTO(drop_memory) char *printed = path_join(attempt->folder, "stdout.txt");
        likwid_telemetry_adopt((const char *[]){printed, errors, path, NULL}, result);
    }
    if (benchmark->probe    ? read_probe_answer(attempt, result, &metrics, err) < 0
        : benchmark->parser ? read_with_parser(benchmark, &output, result, &metrics, err) < 0
                            : metric_rules_apply(benchmark->rules, benchmark->rule_count, &output,
                                                 &metrics, err) < 0)
        return -1;
    if (metrics.count == 0)
        metrics_add(&metrics, ELAPSED_METRIC, json_get_number(result, "elapsed_s"), "s",
                    BETTER_LOWER);
    json_object_set_new(result, "metrics", metrics_to_json(&metrics));
    return 0;
}
