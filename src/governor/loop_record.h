/* What one control loop is doing, and has done. It holds no pointer but to constants. */
#pragma once

#include "base/error.h"
#include "governor/policy.h"

enum { REASONS_MOST = 48 };

/* Each reading is multiplied by the time that it stood for. */
struct integral {
    double sum, time_s;
};

struct loop_record {
    struct decision decision;  /* the last */
    double clock_mhz, power_w; /* as last read: the mean clock and the total power, or NaN */
    double waiting, running;   /* the engine's requests, likewise */
    int64_t decided_mono_ns;
    int64_t periods, clock_changes, failed_changes, lapses, scrapes, failed_scrapes;
    double locked_s;
    struct integral clock, power;
    struct {
        const char *reason;
        double time_s;
    } reasons[REASONS_MOST];
    size_t reason_count;
    const char *engine_kind; /* "vllm", or NULL */
    bool ended, failed;      /* `failure` says why it failed */
    struct error failure;
};

struct loop_record loop_record_new(void);
/* Files the time since the last decision under that decision, and notes the new one.
 * `signals` is NULL if it was not the policy that decided. */
void loop_record_add(struct loop_record *record, const struct signals *signals,
                     struct decision decision, int64_t now_mono_ns);
/* All the time that has been filed. */
double loop_record_time_s(const struct loop_record *record);
