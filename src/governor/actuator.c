#include "governor/actuator.h"

#define RENEW_NS (LEASE_NS / 4)
#define REST_NS NS_PER_S

enum { FAILURES_MOST = 3 };

static void note_recovery(const json_t *reports, struct strlist *notes)
{
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        const char *uuid = json_get_text(report, "uuid");
        if (str_equal(json_get_text(report, "action"), "restored"))
            strlist_adopt(notes, xformat("restored %s%s%s, which a dead process had left",
                                         json_get_text(report, "knob"), uuid ? " of " : "",
                                         uuid ? uuid : ""));
    }
}

int actuator_open(const struct host *host, const struct engine *engine, double restore_mhz,
                  struct actuator *out, struct strlist *notes, struct error *err)
{
    AUTO(drop_knob_hold) struct knob_hold *hold = NULL;
    AUTO(drop_json) json_t *reports = json_array();
    if (knob_hold_start(host, "govern", &hold, err) < 0 ||
        knob_hold_recover(hold, false, NULL, reports, err) < 0)
        return -1;
    note_recovery(reports, notes);
    if (!isnan(restore_mhz) && knob_hold_restore_clock(hold, restore_mhz, err) < 0)
        return -1;
    for (size_t i = 0; i < engine->gpu_count; i++)
        if (knob_hold_claim(hold, &knobs[KNOB_GPU_CLOCK], &engine->gpus[i], err) < 0)
            return -1;
    bool lapsed;
    if (knob_hold_lease(hold, LEASE_NS, &lapsed, err) < 0)
        return -1;
    *out = (struct actuator){.hold = TAKE(hold), .clock_mhz = NAN};
    return 0;
}

static enum actuation change(struct actuator *self, double clock_mhz, struct error *err)
{
    if (knob_hold_move(self->hold, &knobs[KNOB_GPU_CLOCK], clock_mhz, err) == 0) {
        self->clock_mhz = clock_mhz;
        self->failures_in_a_row = 0;
        return ACTUATION_DONE;
    }
    /* Some of the GPUs may have moved. */
    struct error second;
    if (knob_hold_move(self->hold, &knobs[KNOB_GPU_CLOCK], NAN, &second) < 0)
        return ACTUATION_BROKEN;
    self->clock_mhz = NAN;
    self->retry_mono_ns = clock_mono_ns() + REST_NS;
    bool may_pass = err->kind == ERR_SYSTEM && ++self->failures_in_a_row < FAILURES_MOST;
    return may_pass ? ACTUATION_FAILED : ACTUATION_BROKEN;
}

enum actuation actuator_apply(struct actuator *actuator, double clock_mhz, struct error *err)
{
    int64_t now_ns = clock_mono_ns();
    if (!actuator->hold)
        return ACTUATION_DONE;
    if (now_ns - actuator->renewed_mono_ns >= RENEW_NS) {
        bool lapsed;
        if (knob_hold_lease(actuator->hold, LEASE_NS, &lapsed, err) < 0)
            return ACTUATION_BROKEN;
        actuator->renewed_mono_ns = now_ns;
        /* It is asked for again, in case the guardian's own attempt failed. */
        if (lapsed)
            return change(actuator, NAN, err) == ACTUATION_BROKEN ? ACTUATION_BROKEN
                                                                  : ACTUATION_LAPSED;
    }
    if (same_clock(clock_mhz, actuator->clock_mhz))
        return ACTUATION_DONE;
    return now_ns < actuator->retry_mono_ns ? ACTUATION_RESTING : change(actuator, clock_mhz, err);
}

int actuator_close(struct actuator *actuator, struct error *err)
{
    return actuator->hold ? knob_hold_close(actuator->hold, err) : 0;
}

void drop_actuator(struct actuator *actuator)
{
    drop_knob_hold(&actuator->hold);
}
