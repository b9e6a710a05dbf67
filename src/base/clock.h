/* Time: the clocks, sleeping, and RFC 3339. */
#pragma once

#include "base/base.h"

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define NS_PER_MIN (60 * NS_PER_S)
#define NS_PER_H (60 * NS_PER_MIN)

int64_t clock_mono_ns(void);
/* Since 1970. It can step, so never measure with it. */
int64_t clock_utc_ns(void);
/* The CPU time that the calling thread has used. */
int64_t clock_thread_cpu_ns(void);
/* Returns early if a signal is handled. */
void clock_sleep_ns(int64_t duration_ns);

static inline double ns_to_s(int64_t ns)
{
    return (double)ns / (double)NS_PER_S;
}

struct time_text {
    char text[40];
};

/* "2031-04-05T06:07:08.123Z". */
struct time_text time_format(int64_t utc_ns);
/* "20310405-060708", in UTC, for names that sort by time. */
struct time_text time_stamp(int64_t utc_ns);
/* Reads the ".123" of a second and moves past it. 0 if there is none at the cursor. */
int64_t time_scan_fraction_ns(const char **cursor);
/* Reads what time_format() writes, with or without the fraction. */
MUST_CHECK bool time_parse(const char *text, int64_t *utc_ns);
