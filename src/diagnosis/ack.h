/* Acknowledgements: findings that an operator has silenced until a date. Each is a file in acks/.
 */
#pragma once

#include "diagnosis/finding.h"

/* Starts as {0}. */
struct acknowledged {
    struct findings findings;
    json_t *acks; /* for each finding: {finding, until, reason, user, time} */
};

/* Moves the findings that are silenced now to `out`. A damaged file silences nothing. */
void acks_apply(const struct workspace *workspace, struct findings *findings,
                struct acknowledged *out);
void drop_acknowledged(struct acknowledged *acknowledged);

/* Replaces any earlier one. Gives the record, for the caller to release. */
MUST_CHECK int ack_write(const struct workspace *workspace, const char *id, int64_t until_utc_ns,
                         const char *reason, json_t **out, struct error *err);
/* ERR_INPUT if there is none. */
MUST_CHECK int ack_clear(const struct workspace *workspace, const char *id, struct error *err);
/* Whether the word has the form of a finding's id, and so is safe in a path. */
bool is_finding_id(const char *word);
