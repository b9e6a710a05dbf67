#include "report/findings.h"

static int gather(const struct report_source *source, json_t **out, struct error *err)
{
    (void)err;
    const struct findings *findings = &source->study->findings;
    *out = json_object();
    json_t *open = json_put_array(*out, "open");
    for (size_t i = 0; i < findings->count; i++)
        json_array_append_new(open, finding_to_json(&findings->items[i]));
    return 0;
}

const struct report_section findings_section = {"findings", gather};
