/* What the meters share that take the whole node's watts from the user's own source. */
#pragma once

#include "meter/meter.h"

/* Adds a meter of one channel, whose state is `source`, a string from malloc. */
void watts_add_meter(struct meters *meters, const struct meter_ops *ops, unsigned ordinal,
                     char *source, int64_t min_period_ns);
/* Reads one positive number, with or without "W". Changes `text`. */
MUST_CHECK int watts_parse(char *text, double *out_w, struct error *err);
void watts_close(struct meter *meter);
