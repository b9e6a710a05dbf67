/* Gauges from a workspace's recording. */
#include <string.h>

#include "base/clock.h"
#include "site/gauge_keeper.h"
#include "site/gauge_scan.h"
#include "site/integrator.h"

/* History that was fetched from a server may be coarser than the meter's own interval. */
#define LEAST_MARGIN_NS (10 * NS_PER_MIN)

struct choice {
    const struct strlist *channels;
    struct gauge_keeper *keeper;
};

struct period gauge_widen(struct period period, const struct site *site, int64_t least_ns)
{
    int64_t margin_ns = least_ns > LEAST_MARGIN_NS ? least_ns : LEAST_MARGIN_NS;
    for (size_t i = 0; i < site->meter_count; i++)
        if (site->meters[i].interval_ns * (INTEGRATOR_MARGIN + 1) > margin_ns)
            margin_ns = site->meters[i].interval_ns * (INTEGRATOR_MARGIN + 1);
    return (struct period){
        period.from_utc_ns < INT64_MIN + margin_ns ? INT64_MIN : period.from_utc_ns - margin_ns,
        period.to_utc_ns > INT64_MAX - margin_ns ? INT64_MAX : period.to_utc_ns + margin_ns};
}

static void *begin(void *context, const char *channel, enum reading_kind kind)
{
    const struct choice *choice = context;
    bool wanted = choice->channels && choice->channels->count
                      ? strlist_has(choice->channels, channel)
                      : !strchr(channel, '/');
    return wanted ? gauge_keeper_begin(choice->keeper, channel, kind) : NULL;
}

int gauges_from_recording(const char *workspace_folder, const struct strlist *channels,
                          struct period period, struct gauges *out, struct error *err)
{
    AUTO(drop_gauge_keeper) struct gauge_keeper keeper = {.period = period};
    AUTO(drop_site) struct site site = {0};
    struct choice choice = {channels, &keeper};
    struct recording_visitor visitor = {begin, gauge_keeper_take, &choice};
    if (recording_site(workspace_folder, period.from_utc_ns, &site, err) < 0 &&
        err->kind != ERR_UNAVAILABLE)
        return -1;
    if (recording_scan(workspace_folder, gauge_widen(period, &site, 0), &visitor, &out->notes,
                       err) < 0)
        return -1;
    gauge_keeper_finish(&keeper, out);
    return 0;
}
