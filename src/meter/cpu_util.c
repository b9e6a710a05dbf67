/* The utilisation of the CPUs that we may run on. */
#include "base/clock.h"
#include "meter/cpu_load.h"
#include "meter/meter.h"

static int util_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    struct cpu_load *load;
    if (cpu_load_open(request->host, true, &load, err) < 0)
        return -1;
    struct meter *meter = meters_add(out, &cpu_util_meter, load);
    /* The kernel walks every CPU and interrupt for each reading. */
    meter->min_period_ns = 200 * NS_PER_MS;
    meter->max_period_ns = NS_PER_S;
    meter_add_channel(meter, "mean", SCOPE_PACKAGE, 0);
    return 0;
}

static int util_read(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                     struct error *err)
{
    (void)now_mono_ns;
    struct cpu_load *load = meter->state;
    if (cpu_load_update(load, err) < 0)
        return -1;
    out->util_pct = load->util_pct;
    out->since_last = true;
    return 0;
}

static void util_close(struct meter *meter)
{
    struct cpu_load *load = meter->state;
    drop_cpu_load(&load);
}

const struct meter_ops cpu_util_meter = {
    .name = "cpu-util",
    .open = util_open,
    .read = util_read,
    .close = util_close,
};
