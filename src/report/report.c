#include "report/report.h"

#include "base/clock.h"
#include "report/page.h"
#include "store/simulated.h"

static json_t *gather_sections(const struct report_source *source)
{
    json_t *sections = json_object();
    for (const struct report_section *const *section = report_sections; *section; section++) {
        AUTO(drop_json) json_t *data = NULL;
        struct error cause;
        if ((*section)->gather(source, &data, &cause) < 0) {
            error_wrap_(&cause, "the section '%s' is left out", (*section)->key);
            strlist_adopt(source->notes, error_sentence(&cause));
        } else if (data) {
            json_object_set(sections, (*section)->key, data);
        }
    }
    return sections;
}

int report_make(const struct workspace *workspace, const struct duck *duck, struct text *html,
                struct error *err)
{
    return report_make_live(workspace, duck, NULL, html, err);
}

int report_make_live(const struct workspace *workspace, const struct duck *duck,
                     const char *version, struct text *html, struct error *err)
{
    struct study_request request = {.least_change_pct = STUDY_LEAST_CHANGE_PCT};
    AUTO(drop_study) struct study study = {0};
    AUTO(drop_strlist) struct strlist notes = {0};
    if (study_make(workspace, duck, &request, &study, err) < 0)
        return -1;
    struct report_source source = {workspace, duck, &study, simulated_workspace_at(workspace->root),
                                   &notes};
    AUTO(drop_json) json_t *data = json_document();
    json_put_text(data, "version", RACKDYNO_VERSION);
    json_put_time(data, "made", clock_utc_ns());
    json_put_text(data, "live", version);
    json_put_bool(data, "simulated", source.simulated);
    json_object_set_new(data, "sections", gather_sections(&source));
    json_object_set_new(data, "notes", json_from_strlist(&notes));
    page_add(data, html);
    return 0;
}
