#include "report/findings.h"

#include "report/findings_health.h"

/* Of each list. A cluster that is down has a finding for every node and benchmark. */
enum { MOST_FINDINGS = 2000 };

/* The most severe first. `acks` is NULL, or has an entry for each finding. */
static void put_findings(const struct findings *findings, const json_t *acks, json_t *list,
                         struct strlist *notes)
{
    for (int severity = SEVERITY_CRITICAL; severity >= SEVERITY_INFO; severity--) {
        for (size_t i = 0; i < findings->count && json_array_size(list) < MOST_FINDINGS; i++) {
            if ((int)findings->items[i].severity != severity)
                continue;
            json_t *item = finding_to_json(&findings->items[i]);
            if (acks)
                json_object_set(item, "ack", json_array_get(acks, i));
            json_array_append_new(list, item);
        }
    }
    if (findings->count > MOST_FINDINGS)
        strlist_adopt(notes, xformat("only the %d most severe of %zu %sfindings are listed; "
                                     "'rackdyno analyze' gives them all",
                                     MOST_FINDINGS, findings->count, acks ? "acknowledged " : ""));
}

static bool has_origin(const struct study *study, const char *origin)
{
    for (size_t i = 0; i < study->set.count; i++)
        if (str_equal(study->set.items[i].origin, origin))
            return true;
    return false;
}

static int gather(const struct report_source *source, json_t **out, struct error *err)
{
    const struct study *study = source->study;
    int64_t pressing = 0;
    for (size_t i = 0; i < study->findings.count; i++)
        pressing += study->findings.items[i].severity > SEVERITY_INFO;
    *out = json_object();
    json_put_integer(*out, "pressing", pressing);
    json_put_bool(*out, "imported", has_origin(study, "imported"));
    json_put_bool(*out, "simulated", has_origin(study, "simulated"));
    put_findings(&study->findings, NULL, json_put_array(*out, "open"), source->notes);
    put_findings(&study->acknowledged.findings, study->acknowledged.acks,
                 json_put_array(*out, "acknowledged"), source->notes);
    return health_put(source, *out, err);
}

const struct report_section findings_section = {"findings", gather};
