#include "meter/watts.h"

#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"

/* More than this is milliwatts or microwatts, not a node. */
#define LIMIT_W 1e5

void watts_add_meter(struct meters *meters, const struct meter_ops *ops, unsigned ordinal,
                     char *source, int64_t min_period_ns)
{
    struct meter *meter = meters_add(meters, ops, source);
    meter->min_period_ns = min_period_ns;
    meter->max_period_ns = NS_PER_S;
    AUTO(drop_memory) char *name = xformat("%u", ordinal);
    meter_add_channel(meter, name, SCOPE_NODE, 0);
}

int watts_parse(char *text, double *out_w, struct error *err)
{
    text = str_trim(text);
    AUTO(drop_text) struct text shown = {0};
    text_add_printable(&shown, text, strnlen(text, 60));
    if (str_ends(text, "W"))
        text[strlen(text) - 1] = '\0';
    double power_w;
    if (parse_number(text, &power_w, err) < 0 || power_w <= 0 || power_w > LIMIT_W) {
        error_set(err, ERR_SYSTEM, "'%s' is not a node's power", text_str(&shown));
        return error_hint(err, "it must give one number of watts, such as 412.5, and nothing else");
    }
    *out_w = power_w;
    return 0;
}

void watts_close(struct meter *meter)
{
    free(meter->state);
}
