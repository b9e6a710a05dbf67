#include "report/green500.h"

#include "store/saved.h"

enum { MOST_SHEETS = 8 };

static int gather(const struct report_source *source, json_t **out, struct error *err)
{
    AUTO(drop_json) json_t *entries = json_array();
    if (saved_list(source->workspace, SAVED_GREEN500, MOST_SHEETS, entries, source->notes, err) < 0)
        return -1;
    /* They hold every channel, and the submission's own text about where its files are. */
    for (size_t i = 0; i < json_array_size(entries); i++)
        json_object_del(json_object_get(json_array_get(entries, i), "answer"), "meters");
    *out = json_array_size(entries) ? TAKE(entries) : NULL;
    return 0;
}

const struct report_section green500_section = {"green500", gather};
