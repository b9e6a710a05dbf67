/* Printing findings, for every command that has some. */
#pragma once

#include "diagnosis/ack.h"

/* Findings that say the same thing are printed as one. */
void findings_print(const struct workspace *workspace, const struct findings *findings,
                    const struct acknowledged *acknowledged);
void finding_print(const struct workspace *workspace, const struct finding *finding);
/* Adds "findings" and "acknowledged" to a JSON answer. */
void findings_put_json(json_t *answer, const struct findings *findings,
                       const struct acknowledged *acknowledged);
/* Targets as a short list. Sorts them. The caller frees it. */
NEVER_NULL char *name_targets(struct strlist *targets);

/* Which findings give exit status 1. */
struct fail_on {
    bool kinds[FINDING_KINDS];
    bool by_default;
};

#define FAIL_ON_OPTION(args)                                                                       \
    {                                                                                              \
        .name = "fail-on", .value_name = "KINDS",                                                  \
        .help =                                                                                    \
            "The findings that give exit status 1: some of outlier, change, drift, expectation, "  \
            "failed and untested, with commas, or none (default: all but those of severity info)", \
        OPT_TEXT(args, fail_on)                                                                    \
    }

/* `text` is the option's value, or NULL. */
MUST_CHECK int fail_on_read(const char *text, struct fail_on *out, struct error *err);
bool fail_on_applies(const struct fail_on *fail_on, const struct findings *findings);
