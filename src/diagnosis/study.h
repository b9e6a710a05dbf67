/* An analysis of the whole store: distributions, correlations and the findings that hold now. */
#pragma once

#include "diagnosis/ack.h"
#include "diagnosis/against.h"
#include "diagnosis/distribution.h"

#define STUDY_LEAST_CHANGE_PCT 1.0

struct study_request {
    struct series_filter filter;
    /* These two choose what is shown. Everything is still judged against all its peers. */
    struct strlist targets; /* sorted; a node stands for its GPUs and pairs too */
    struct strlist partitions;
    const char *group_by; /* a label that splits the distributions, or NULL */
    const char *against;  /* a campaign, or NULL */
    double least_change_pct;
};

void drop_study_request(struct study_request *request);

struct study_group {
    const struct result_series *example; /* the benchmark, hardware and so on that it is of */
    char *label;                         /* NULL if its targets have none */
    bool current; /* some target still runs this definition on this hardware */
    struct distribution distribution;
    struct comparison against;
};

/* Starts as {0}. */
struct study {
    struct series_set set, reference;
    struct part *parts; /* one for each series */
    bool *shown;        /* likewise */
    struct study_group *groups;
    size_t group_count;
    struct findings findings;
    struct acknowledged acknowledged;
    json_t *keep; /* what the findings borrow from */
};

MUST_CHECK int study_make(const struct workspace *workspace, const struct duck *duck,
                          const struct study_request *request, struct study *out,
                          struct error *err);
void drop_study(struct study *study);
/* Among the findings and the acknowledged ones; NULL if there is none. */
const struct finding *study_find(const struct study *study, const char *id);
