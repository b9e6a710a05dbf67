/* The report: one page that holds its data, its scripts and its style. It only reads the workspace.
 */
#pragma once

#include "base/json.h"
#include "diagnosis/study.h"

/* What the sections are gathered from. */
struct report_source {
    const struct workspace *workspace;
    const struct duck *duck;   /* results.db */
    const struct study *study; /* of the whole store */
    bool simulated;            /* the workspace is a demo */
    /* A section adds a sentence for whatever it leaves out, such as a damaged file. */
    struct strlist *notes;
};

struct report_section {
    const char *key; /* of its data in the page */
    /* Leaves `*out` NULL if there is nothing to show. A failure becomes a note on the page. */
    int (*gather)(const struct report_source *source, json_t **out, struct error *err);
};

/* Ends with NULL. */
extern const struct report_section *const report_sections[];

/* Adds the whole page to `html`. */
MUST_CHECK int report_make(const struct workspace *workspace, const struct duck *duck,
                           struct text *html, struct error *err);
/* The same for `serve`: the page asks its server whether `version` is still the newest. */
MUST_CHECK int report_make_live(const struct workspace *workspace, const struct duck *duck,
                                const char *version, struct text *html, struct error *err);
