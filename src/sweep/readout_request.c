/* What a request asks of a table. */
#include "sweep/readout_table.h"

bool readout_request_selects(const struct readout_request *request)
{
    bool selects = request->knob || request->targets.count || request->params.count ||
                   request->where.count || request->as_repeats || request->jobs_column ||
                   request->cores_column;
    for (size_t i = 0; i < READING_COUNT; i++)
        selects |= request->columns[i] || request->units[i];
    return selects;
}

bool readout_request_names_knobs(const struct readout_request *request)
{
    static const enum reading of_knobs[] = {READING_CLOCK, READING_CAP, READING_ACHIEVED};
    bool names = request->knob != NULL;
    for (size_t i = 0; i < COUNT_OF(of_knobs); i++)
        names |= request->columns[of_knobs[i]] || request->units[of_knobs[i]];
    return names;
}
