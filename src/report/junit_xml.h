/* Test cases, and their spelling in JUnit's XML. */
#pragma once

#include "base/json.h"
#include "base/text.h"

/* Each outranks those before it. */
enum case_outcome { CASE_PASSED, CASE_SKIPPED, CASE_ERROR, CASE_FAILED, CASE_OUTCOMES };

struct junit_case {
    char *suite, *name;
    enum case_outcome outcome;
    const char *type;    /* a constant that names the kind of outcome */
    char *message;       /* the reason for the outcome, on one line */
    struct text details; /* all the reasons, with their evidence */
    struct text output;  /* what was measured */
    double elapsed_s;    /* NaN if nothing ran */
};

/* Starts as {0}. */
struct junit_cases {
    struct junit_case *items;
    size_t count;
    json_t *places;
    const char *cluster, *campaign; /* NULL if unknown */
    int64_t started_utc_ns;         /* 0 if unknown */
    bool simulated;
};

void drop_junit_cases(struct junit_cases *cases);
/* The case of that name, which starts as passed. The pointer lasts until the next call. */
NEVER_NULL struct junit_case *junit_case(struct junit_cases *cases, const char *suite,
                                         const char *name);
/* Adds a reason, which becomes the case's outcome if it outranks the earlier ones. */
void junit_mark(struct junit_case *test, enum case_outcome outcome, const char *type,
                const char *message);
/* Sorts the cases, so none can be added afterwards. Their text may hold any bytes. */
void junit_write(struct junit_cases *cases, struct text *out);
