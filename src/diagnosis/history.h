/* Judging like parts by all their results: who has changed, and who is behind now. */
#pragma once

#include "analysis/outlier.h"
#include "diagnosis/finding.h"
#include "store/series.h"

/* A part that has not run for this long, while its peers have, is taken to be gone. */
#define HISTORY_ABSENT_NS (90 * 24 * NS_PER_H)

#define HISTORY_FALLEN "its last run is far behind its peers; check it again with them"

/* A series, and what has been made of it. */
struct part {
    const struct result_series *series;
    bool current; /* it holds its target's newest results, not those of a part or definition that is
                     gone */
    size_t level_start;             /* where its present level starts */
    double level;                   /* the median from there on */
    double peer_level;              /* the median of its peers' levels; NaN if it has none */
    const char *unjudged;           /* NULL, or why it cannot be held against its peers */
    bool fallen;                    /* its last run is far behind its peers, whatever its level */
    const struct part *predecessor; /* the series of its target that it ended, or NULL */
};

static inline int64_t part_last_ns(const struct part *part)
{
    return part->series->times_ns[part->series->count - 1];
}

static inline double part_last_value(const struct part *part)
{
    return part->series->values[part->series->count - 1];
}

/* Fills in the levels of `parts`, which are peers, and adds the findings about those that are
 * current. In place of run ids these name rows of the database, for series_run_ids().
 * The object `names` keeps any text that they borrow and the series lack. */
void history_judge(struct part *parts, size_t count, double least_change_pct, json_t *names,
                   struct findings *findings);

/* Adds a change if the part lost much when its hardware became another kind, as when a DIMM or a
 * GPU dies. Call it when the levels of all parts are known. */
void history_judge_refit(const struct part *part, struct findings *findings);

/* Adds a finding about the series' metric, and about its target unless `whole_group`. */
struct finding *history_add_finding(struct findings *findings, enum finding_kind kind,
                                    const struct result_series *series, bool whole_group,
                                    double value, double reference);
/* A row of the database, as findings name it until their run ids are known. The caller frees it. */
NEVER_NULL char *history_row(const struct result_series *series, size_t index);
/* Whether the values of these peers say anything about their health. */
bool history_is_judged(const struct part *parts, size_t count);
