/* The two decisions of `carbon`, and what they share with `project`. */
#pragma once

#include "cli/commands.h"
#include "site/rate.h"

extern const struct topic carbon_start_topic, carbon_replace_topic;
int carbon_start_main(const struct invocation *call, struct error *err);
int carbon_replace_main(const struct invocation *call, struct error *err);

/* For an `args` that has an `int scope`. */
#define CARBON_SCOPE_OPTION(args)                                                                  \
    {                                                                                              \
        .name = "carbon-scope", .value_name = "SCOPE", .fallback = "life-cycle",                   \
        .choices = carbon_scope_names, .help = "Which of a file's intensities",                    \
        OPT_CHOICE(args, scope)                                                                    \
    }

/* A positive amount in `unit`, which `text` may replace by another of its kind: "130Wh". NaN if
 * `text` is NULL. An error names `option`. */
MUST_CHECK int carbon_read_amount(const char *option, const char *text, const char *unit,
                                  double *out, struct error *err);
/* A moment, or a duration from now on. A date alone means its start, or with `end`, its end. */
MUST_CHECK int carbon_read_moment(const char *option, const char *text, bool end,
                                  const struct sheet_options *sheet, int64_t now_utc_ns,
                                  int64_t *out_utc_ns, struct error *err);
/* Prints the answer's `notes` on standard error. */
void carbon_report_notes(const json_t *answer);
