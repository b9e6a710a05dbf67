#include "report/trials.h"

#include "base/file.h"
#include "serving/trial_record.h"

enum { MOST_TRIALS = 12 };

/* A report is mailed, so the engine's address and the governor's command stay out of it. */
static void trim(json_t *trial)
{
    static const char *const shown[] = {"card",
                                        "mode",
                                        "steps",
                                        "min_saving_pct",
                                        "max_slowdown_pct",
                                        "max_late_points",
                                        "ttft_limit_s",
                                        "tpot_limit_s"};
    json_t *settings = json_object_get(trial, "settings"), *kept = json_object();
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        json_object_set(kept, shown[i], json_object_get(settings, shown[i]));
    json_put_integer(kept, "gpu_count",
                     (int64_t)json_array_size(json_object_get(settings, "gpus")));
    json_object_set_new(trial, "settings", kept);
    json_object_del(trial, "runs");
}

static void add_trial(const char *folder, const char *id, json_t *trials, struct strlist *notes)
{
    AUTO(drop_memory) char *path = xformat("%s/%s/" TRIAL_FILE, folder, id);
    AUTO(drop_json) json_t *trial = NULL;
    struct error err;
    if (!file_exists(path))
        return;
    if (json_load_document(path, 256 * MIB, &trial, &err) < 0) {
        strlist_adopt(notes, xformat("A trial is left out: %s.", err.message));
    } else if (!json_get_text(trial, "status") ||
               !json_is_object(json_object_get(trial, "settings"))) {
        strlist_adopt(notes, xformat("%s is left out: govern trial did not write it.", path));
    } else {
        trim(trial);
        json_put_text(trial, "trial", id);
        json_array_append(trials, trial);
    }
}

static int gather(const struct report_source *source, json_t **out, struct error *err)
{
    AUTO(drop_memory) char *folder = path_join(source->workspace->root, TRIALS_FOLDER);
    AUTO(drop_strlist) struct strlist ids = {0};
    AUTO(drop_json) json_t *trials = json_array();
    if (folder_exists(folder) && folder_list(folder, &ids, err) < 0)
        return -1;
    size_t left = ids.count; /* an id starts with its date */
    while (left && json_array_size(trials) < MOST_TRIALS)
        add_trial(folder, ids.items[--left], trials, source->notes);
    if (left)
        strlist_adopt(source->notes, xformat("Left out %zu older trial%s.", left, plural(left)));
    *out = json_array_size(trials) ? TAKE(trials) : NULL;
    return 0;
}

const struct report_section trials_section = {"trials", gather};
