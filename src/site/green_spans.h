/* The methodology's arithmetic on one channel's readings. It is pure. */
#pragma once

#include "site/gauge.h"

/* A time for which the readings give the mean power. */
struct green_span {
    int64_t from_utc_ns, to_utc_ns;
    double power_w;
};

/* Starts as {0}. In order, and without overlap. What no span holds is unknown. */
struct green_spans {
    struct green_span *items;
    size_t count;
    bool counter;
    int64_t interval_ns; /* the usual time between readings */
};

/* A counter gives a span between each two readings, except where it leapt or was reset. A power
 * reading stands for the interval that ends at its stamp, or that starts there if `stamp_starts`;
 * next to a gap, for the usual interval. That is taken from the readings near `core`. */
struct green_spans green_spans_make(const struct gauge *gauge, struct period core,
                                    bool stamp_starts);
void drop_green_spans(struct green_spans *spans);

/* What the spans that lie wholly inside a period show. */
struct green_cover {
    double mean_w;                /* NaN if there is none */
    size_t readings;              /* that the mean rests on */
    struct period span;           /* from the first one's start to the last one's end */
    double coverage;              /* their share of the period */
    double interval_s, longest_s; /* the usual and the longest time without a reading */
    double head_s, tail_s;        /* uncovered at the period's ends */
    double lost_share;            /* of the period: unknown between the first and the last */
    double uneven_share;          /* of the period: in spans far from the usual length */
    bool counter;
    bool bracketed; /* there are readings at or beyond both ends */
};

struct green_cover green_spans_cover(const struct green_spans *spans, struct period period);
/* The mean power, with spans cut at the edges. NaN if part of the period is unknown. */
double green_spans_mean_w(const struct green_spans *spans, struct period period);
/* The step of a counter that stands still between readings of `period`, or whose meter names its
 * step; else 0. */
double green_counter_step_j(const struct gauge *gauge, struct period period);
/* If power readings always come several times over, the shortest life of a value; else 0. */
double green_refresh_s(const struct gauge *gauge, struct period period);
double green_length_s(struct period period);
