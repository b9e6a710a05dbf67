/* No meter at all: a straight line from the node's idle to its full-load watts, by CPU utilisation.
 */
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "meter/cpu_load.h"
#include "meter/meter.h"

struct model {
    double idle_w, full_w;
    struct cpu_load *load;
};

static int parse_model(const char *argument, struct model *out, struct error *err)
{
    const char *comma = strchr(argument, ',');
    if (!comma)
        return error_set(err, ERR_INPUT, "'%s' is not two numbers", argument);
    AUTO(drop_memory) char *idle = xstrndup(argument, (size_t)(comma - argument));
    if (parse_number(idle, &out->idle_w, err) < 0 || parse_number(comma + 1, &out->full_w, err) < 0)
        return -1;
    if (out->idle_w <= 0 || out->full_w < out->idle_w)
        return error_set(err, ERR_INPUT,
                         "the idle watts must be above 0, and at most the full-load watts");
    return 0;
}

static int estimate_check(const char *argument, struct error *err)
{
    return parse_model(argument, &(struct model){0}, err);
}

static int estimate_open(const struct meter_request *request, struct meters *out, struct error *err)
{
    AUTO(drop_memory) struct model *model = xcalloc(1, sizeof *model);
    if (parse_model(request->argument, model, err) < 0 ||
        cpu_load_open(request->host, false, &model->load, err) < 0)
        return -1;
    struct meter *meter = meters_add(out, &estimate_meter, TAKE(model));
    meter->min_period_ns = 200 * NS_PER_MS;
    meter->max_period_ns = NS_PER_S;
    AUTO(drop_memory) char *name = xformat("%u", request->ordinal);
    meter_add_channel(meter, name, SCOPE_NODE, 0)->estimated = true;
    return 0;
}

static int estimate_read(struct meter *meter, int64_t now_mono_ns, struct reading *out,
                         struct error *err)
{
    (void)now_mono_ns;
    struct model *model = meter->state;
    if (cpu_load_update(model->load, err) < 0)
        return -1;
    out->util_pct = model->load->util_pct;
    out->power_w = model->idle_w + (model->full_w - model->idle_w) * out->util_pct / 100;
    out->since_last = true;
    return 0;
}

static void estimate_close(struct meter *meter)
{
    struct model *model = meter->state;
    drop_cpu_load(&model->load);
    free(model);
}

const struct meter_ops estimate_meter = {
    .name = "estimate",
    .metered = true,
    .whole_node = true,
    .argument_name = "IDLE_W,FULL_W",
    .check = estimate_check,
    .open = estimate_open,
    .read = estimate_read,
    .close = estimate_close,
};
