#include "campaign/daemon_history.h"

#include "base/file.h"
#include "base/process.h"
#include "campaign/daemon_plan.h"

static const char *text_or(const json_t *object, const char *key, const char *fallback)
{
    return json_get_text(object, key) ? json_get_text(object, key) : fallback;
}

static char *name_finding(const json_t *finding)
{
    return xformat("%s %s of %s in %s", text_or(finding, "kind", "?"), text_or(finding, "id", "?"),
                   text_or(finding, "target", "a whole group"), text_or(finding, "benchmark", "?"));
}

static void remember(json_t *current, const json_t *findings)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        AUTO(drop_memory) char *name = name_finding(finding);
        json_put_text(current, text_or(finding, "id", "?"), name);
    }
}

static void log_changes(const struct crew *crew, const json_t *findings, json_t *known,
                        const json_t *current)
{
    size_t count = json_array_size(findings), new_count = 0;
    for (size_t i = 0; i < count; i++) {
        json_t *finding = json_array_get(findings, i);
        const char *id = text_or(finding, "id", "?");
        const char *cause = json_get_text(finding, "likely_cause");
        if (json_object_get(known, id))
            continue;
        new_count++;
        crew_log(crew, "finding", NULL, NULL, json_pack("{sO}", "finding", finding), "%s: %s%s%s",
                 json_get_text(current, id), text_or(finding, "summary", ""),
                 cause ? "; likely cause: " : "", cause ? cause : "");
    }
    const char *id;
    json_t *name;
    json_object_foreach (known, id, name)
        if (!json_object_get(current, id))
            crew_log(crew, "cleared", NULL, NULL, json_pack("{ss}", "id", id), "%s no longer holds",
                     text_or(known, id, id));
    crew_log(crew, "judged", NULL, NULL, json_pack("{sI}", "findings", (json_int_t)count),
             "the history has %zu finding%s, %zu new", count, plural(count), new_count);
}

static int after_analysis(struct history_watch *watch, struct crew *crew, int status,
                          struct error *err)
{
    AUTO(drop_json) json_t *answer = errand_take_answer(&watch->errand);
    AUTO(drop_memory) char *path = daemon_file(crew->workspace, "findings.json");
    AUTO(drop_memory) char *how = process_describe(status);
    AUTO(drop_json) json_t *before = NULL;
    AUTO(drop_json) json_t *after = json_document();
    const json_t *findings = json_object_get(answer, "findings");
    if (!findings)
        return error_set(err, ERR_SYSTEM, "the history is not judged: 'analyze' %s", how);
    crew_note_status(crew, process_exit_status(status));
    /* Without the file, findings are merely logged again. */
    if (json_load_document(path, 256 * MIB, &before, err) < 0 && err->kind == ERR_NEWER)
        return -1;
    json_t *known = json_object_get(before, "findings"), *current = json_object();
    json_object_set_new(after, "findings", current);
    remember(current, findings);
    remember(current, json_object_get(answer, "acknowledged"));
    log_changes(crew, findings, known, current);
    return json_equal(before, after) ? 0 : json_save(path, after, err);
}

void history_watch_tend(struct history_watch *watch, struct crew *crew)
{
    struct error err;
    int status = 0;
    if (errand_ended(&watch->errand, &status) && after_analysis(watch, crew, status, &err) < 0)
        crew_log_error(crew, NULL, &err);
    if (!watch->owed || watch->errand.pid)
        return;
    watch->owed = false;
    if (errand_start(crew, (const char *[]){"analyze", NULL}, true, &watch->errand, &err) < 0)
        crew_log_error(crew, NULL, &err);
}
