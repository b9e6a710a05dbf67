#include "governor/loop_record.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"

struct loop_record loop_record_new(void)
{
    return (struct loop_record){.decision = {.clock_mhz = NAN, .reason = "starting"},
                                .clock_mhz = NAN,
                                .power_w = NAN,
                                .waiting = NAN,
                                .running = NAN};
}

static void integrate(struct integral *integral, double value, double time_s)
{
    if (isnan(value))
        return;
    integral->sum += value * time_s;
    integral->time_s += time_s;
}

static void file_time(struct loop_record *record, double time_s)
{
    size_t at = 0;
    while (at < record->reason_count &&
           !str_equal(record->reasons[at].reason, record->decision.reason))
        at++;
    if (at < REASONS_MOST) {
        record->reason_count += at == record->reason_count;
        record->reasons[at].reason = record->decision.reason;
        record->reasons[at].time_s += time_s;
    }
    record->locked_s += isnan(record->decision.clock_mhz) ? 0 : time_s;
    integrate(&record->clock, record->clock_mhz, time_s);
    integrate(&record->power, record->power_w, time_s);
}

void loop_record_add(struct loop_record *record, const struct signals *signals,
                     struct decision decision, int64_t now_mono_ns)
{
    if (record->decided_mono_ns)
        file_time(record, ns_to_s(now_mono_ns - record->decided_mono_ns));
    record->decision = decision;
    record->decided_mono_ns = now_mono_ns;
    record->clock_mhz = record->power_w = signals ? 0 : NAN;
    for (size_t i = 0; signals && i < signals->gpu_count; i++) {
        record->clock_mhz += signals->gpus[i].clock_mhz / (double)signals->gpu_count;
        record->power_w += signals->gpus[i].power_w;
    }
    record->waiting = signals && signals->engine ? signals->engine->waiting : NAN;
    record->running = signals && signals->engine ? signals->engine->running : NAN;
    record->periods += signals != NULL;
}

double loop_record_time_s(const struct loop_record *record)
{
    double time_s = 0;
    for (size_t i = 0; i < record->reason_count; i++)
        time_s += record->reasons[i].time_s;
    return time_s;
}
