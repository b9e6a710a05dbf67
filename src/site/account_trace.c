#include "site/account_trace.h"

#include <math.h>

#include "base/clock.h"

/* A mean over a step says no more than a tenth of a watt, and digits make the page long. */
static json_t *rounded(double value)
{
    return json_measured(round(value * 10) / 10);
}

static void put_powers(json_t *object, const struct tally *tally, size_t load)
{
    json_t *powers = json_put_array(object, "power_w");
    for (size_t i = 0; i < tally->grid.count; i++)
        json_array_append_new(powers, rounded(tally->traces_w[load * tally->grid.count + i]));
}

json_t *account_trace(const struct tally *tally, const struct loads *loads,
                      const struct rate *carbon)
{
    const struct power_grid *grid = &tally->grid;
    json_t *trace = json_object();
    json_put_time(trace, "from", grid->from_utc_ns);
    json_put_number(trace, "step_s", ns_to_s(grid->step_ns));
    put_powers(trace, tally, 0);
    json_t *intensities = json_put_array(trace, "carbon_g_per_kwh");
    for (size_t i = 0; carbon->count && i < grid->count; i++) {
        int64_t from_utc_ns = grid->from_utc_ns + (int64_t)i * grid->step_ns;
        struct period step = {from_utc_ns, from_utc_ns + grid->step_ns};
        double coverage;
        json_array_append_new(intensities, rounded(rate_mean(carbon, step, &coverage)));
    }
    json_t *racks = json_put_array(trace, "racks");
    for (size_t i = 1; i < loads->count; i++) {
        if (loads->items[i].kind != LOAD_RACK)
            continue;
        json_t *rack = json_append_object(racks);
        json_put_text(rack, "name", loads->items[i].name);
        put_powers(rack, tally, i);
    }
    return trace;
}
