#include "serving/trial_record.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "store/workspace.h"

#define TRIAL_LIMIT_BYTES (256 * MIB)

/* An upgrade may move the governor's program, so only its arguments count. */
static char *as_compared(const char *key, const json_t *value)
{
    AUTO(drop_json) json_t *copy = json_deep_copy(value);
    if (str_equal(key, "governor_command"))
        json_array_remove(copy, 0);
    return copy ? json_canonical(copy) : NULL;
}

/* The first setting in which they differ, or NULL. Older trials lack the hashes of their files. */
static const char *difference(json_t *settings, const json_t *other)
{
    const char *key;
    json_t *value;
    json_object_foreach (settings, key, value) {
        AUTO(drop_memory) char *ours = as_compared(key, value);
        const json_t *found = json_object_get(other, key);
        AUTO(drop_memory) char *theirs = as_compared(key, found);
        if (!str_equal(ours, theirs) && (found || !str_ends(key, "_hash")))
            return key;
    }
    return NULL;
}

static int find_latest(const char *trials, json_t *settings, struct trial_record *out,
                       struct error *err)
{
    AUTO(drop_strlist) struct strlist names = {0};
    const char *differs = NULL;
    if (folder_exists(trials) && folder_list(trials, &names, err) < 0)
        return -1;
    for (size_t i = names.count; i-- > 0;) {
        AUTO(drop_memory) char *path = xformat("%s/%s/" TRIAL_FILE, trials, names.items[i]);
        AUTO(drop_json) json_t *document = NULL;
        if (!file_exists(path))
            continue;
        if (json_load_document(path, TRIAL_LIMIT_BYTES, &document, err) < 0)
            return error_hint(err, "move that trial's folder out of the workspace");
        const char *key = difference(settings, json_object_get(document, "settings"));
        differs = differs ? differs : key;
        if (!key && json_is_array(json_object_get(document, "runs"))) {
            out->folder = path_parent(path);
            out->document = TAKE(document);
            return 0;
        }
    }
    if (differs)
        error_set(err, ERR_INPUT, "no trial has these settings: the latest differs in \"%s\"",
                  differs);
    else
        error_set(err, ERR_INPUT, "there is no trial in '%s'", trials);
    return error_hint(err, "--resume needs the trial's own command line, apart from --rounds");
}

static int create(const char *trials, json_t *settings, struct trial_record *out, struct error *err)
{
    struct time_text stamp = time_stamp(clock_utc_ns());
    AUTO(drop_memory) char *id = xformat("%s-%s", stamp.text, hash_hex(random_fresh(), 4).text);
    out->folder = path_join(trials, id);
    out->document = json_document();
    json_put_text(out->document, "trial", id);
    json_put_time(out->document, "started", clock_utc_ns());
    json_object_set(out->document, "settings", settings);
    json_put_number(out->document, "fixed_clock_mhz", json_get_number(settings, "fixed_clock_mhz"));
    json_put_array(out->document, "runs");
    return folder_make(out->folder, err);
}

int trial_record_open(const char *workspace_root, json_t *settings, bool resume,
                      struct trial_record *out, struct error *err)
{
    AUTO(drop_workspace) struct workspace workspace = {0};
    if (workspace_locate(workspace_root, NULL, &workspace, err) < 0 ||
        (!resume && workspace_open(&workspace, true, err) < 0))
        return -1;
    AUTO(drop_memory) char *trials = path_join(workspace.root, TRIALS_FOLDER);
    if ((resume ? find_latest : create)(trials, settings, out, err) < 0)
        return -1;
    out->runs = json_object_get(out->document, "runs");
    out->steps = json_array_size(json_object_get(settings, "steps"));
    /* Where the file system has no locks, the GPUs' clocks still have one owner at a time. */
    out->lock_fd = open(out->folder, O_RDONLY | O_CLOEXEC);
    if (flock(out->lock_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_set(err, ERR_INPUT, "the trial in '%s' is still running", out->folder);
    for (size_t i = 0; i < json_array_size(out->runs); i++) {
        json_t *run = json_array_get(out->runs, i);
        if (str_equal(json_get_text(run, "status"), "running"))
            json_put_text(run, "status", "interrupted");
    }
    return 0;
}

void drop_trial_record(struct trial_record *record)
{
    if (record->runs)
        drop_fd(&record->lock_fd);
    free(record->folder);
    json_decref(record->document);
    *record = (struct trial_record){0};
}

json_t *trial_record_add_run(struct trial_record *record, size_t round, enum trial_arm arm,
                             double clock_mhz)
{
    json_t *run = json_append_object(record->runs);
    json_put_integer(run, "round", (int64_t)round);
    json_put_text(run, "arm", trial_arm_names[arm]);
    json_put_number(run, "locked_mhz", clock_mhz);
    json_put_text(run, "status", "running");
    json_put_time(run, "started", clock_utc_ns());
    json_put_array(run, "steps");
    return run;
}

json_t *trial_record_find_run(const struct trial_record *record, size_t round, enum trial_arm arm)
{
    for (size_t i = 0; i < json_array_size(record->runs); i++) {
        json_t *run = json_array_get(record->runs, i);
        if (json_get_integer(run, "round") == (int64_t)round &&
            str_equal(json_get_text(run, "arm"), trial_arm_names[arm]) &&
            str_equal(json_get_text(run, "status"), "ok") &&
            json_array_size(json_object_get(run, "steps")) == record->steps)
            return run;
    }
    return NULL;
}

static struct trial_reading read_step(const json_t *step)
{
    return (struct trial_reading){
        .power_w = json_get_number(step, "mean_power_w"),
        .tokens_per_s = json_get_number(step, "output_tokens_per_s"),
        .requests = json_get_number(step, "requests"),
        .late = json_get_number(step, "late"),
        .ttft_p99_s = json_get_number(json_object_get(step, "ttft"), "p99_s"),
        .tpot_p50_s = json_get_number(json_object_get(step, "tpot"), "p50_s"),
        .client_bound = json_is_true(json_object_get(step, "client_bound"))};
}

struct trial_reading trial_record_add_step(json_t *run, const struct load_step *step,
                                           const struct load_result *result)
{
    json_t *item = load_result_json(step, result);
    json_array_append_new(json_object_get(run, "steps"), item);
    return read_step(item);
}

/* Adds the round if each arm has finished it. */
static bool add_round(const struct trial_record *record, struct trial_readings *readings)
{
    size_t round = readings->rounds;
    readings->items = xreallocarray(readings->items, (round + 1) * ARM_COUNT * readings->steps,
                                    sizeof *readings->items);
    for (size_t arm = 0; arm < ARM_COUNT; arm++) {
        const json_t *run = trial_record_find_run(record, round + 1, (enum trial_arm)arm);
        if (!run)
            return false;
        for (size_t i = 0; i < readings->steps; i++)
            *trial_reading_at(readings, round, arm, i) =
                read_step(json_array_get(json_object_get(run, "steps"), i));
    }
    readings->rounds++;
    return true;
}

/* A governor that cannot read its engine, say, holds the default clock and merely gains nothing. */
static void add_if_passive(const json_t *run, struct strlist *warnings)
{
    const json_t *engines = json_object_get(json_object_get(run, "governor"), "engines");
    const json_t *reasons = json_object_get(json_array_get(engines, 0), "reasons");
    const json_t *longest = json_array_get(reasons, 0);
    if (!longest || json_get_number(json_array_get(engines, 0), "locked_s") > 0)
        return;
    for (size_t i = 1; i < json_array_size(reasons); i++)
        if (json_get_number(json_array_get(reasons, i), "time_s") >
            json_get_number(longest, "time_s"))
            longest = json_array_get(reasons, i);
    AUTO(drop_memory)
    char *sentence = xformat("In some runs the governor never lowered the clock; its reason: %s.",
                             json_get_text(longest, "reason"));
    strlist_add_new(warnings, sentence);
}

/* An arm that makes the engine crash must not be cleared by --resume. */
static void add_if_failed(const json_t *run, struct strlist *warnings)
{
    if (str_equal(json_get_text(run, "status"), "failed") && json_get_integer(run, "round") > 0)
        strlist_adopt(warnings,
                      xformat("A run of the %s arm failed in round %d, and is left out of "
                              "the verdict; check in its logs that the clock was not why.",
                              json_get_text(run, "arm"), (int)json_get_integer(run, "round")));
}

/* Their words hold figures that differ from run to run, so one stands for all. */
static void add_if_steps_warn(const json_t *runs, struct strlist *warnings)
{
    size_t count = 0;
    const char *first = NULL;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *steps = json_object_get(json_array_get(runs, i), "steps");
        for (size_t s = 0; s < json_array_size(steps); s++) {
            const json_t *own = json_object_get(json_array_get(steps, s), "warnings");
            count += json_array_size(own);
            first = first ? first : json_string_value(json_array_get(own, 0));
        }
    }
    if (first)
        strlist_adopt(warnings, xformat("The steps in trial.json have %zu warning%s. The first: %s",
                                        count, plural(count), first));
}

static void add_warnings(const struct trial_record *record)
{
    AUTO(drop_strlist) struct strlist warnings = {0};
    size_t failed = 0;
    const char *cause = NULL;
    json_get_strlist(record->document, "warnings", &warnings);
    for (size_t i = 0; i < json_array_size(record->runs); i++) {
        const json_t *steps = json_object_get(json_array_get(record->runs, i), "steps");
        add_if_passive(json_array_get(record->runs, i), &warnings);
        add_if_failed(json_array_get(record->runs, i), &warnings);
        for (size_t s = 0; s < json_array_size(steps); s++) {
            const json_t *step = json_array_get(steps, s);
            const json_t *failure = json_array_get(json_object_get(step, "failures"), 0);
            failed += (size_t)json_get_integer(step, "failed");
            cause = cause ? cause : json_get_text(failure, "cause");
        }
    }
    if (cause)
        strlist_adopt(&warnings, xformat("%zu request%s failed, which counts as late. The first "
                                         "cause: %s",
                                         failed, plural(failed), cause));
    add_if_steps_warn(record->runs, &warnings);
    const char *note = json_get_text(record->document, "fixed_clock_note");
    if (note)
        strlist_add(&warnings, note);
    json_object_set_new(record->document, "warnings", json_from_strlist(&warnings));
}

int trial_record_save(struct trial_record *record, const struct trial_margins *margins,
                      struct error *err)
{
    struct trial_readings readings = {.steps = record->steps};
    while (add_round(record, &readings))
        continue;
    trial_judge(&readings, margins, record->document);
    free(readings.items);
    add_warnings(record);
    AUTO(drop_memory) char *path = path_join(record->folder, TRIAL_FILE);
    return json_save(path, record->document, err);
}
