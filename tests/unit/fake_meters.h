/* Something for every meter to read, in a fake node. */
#pragma once

#include "fake_node.h"
#include "meter/meter.h"

enum { CHANNEL_LIMIT = 8 };

MUST_CHECK int meter_try(const struct meter_ops *ops, const struct host *host, const char *argument,
                         struct meters *out, struct error *err);
MUST_CHECK int meter_take(struct meter *meter, int64_t time_s, struct reading out[CHANNEL_LIMIT],
                          struct error *err);

void fake_temperature(const struct fake_node *node, int device, const char *driver, int sensor,
                      const char *label, const char *temp_mc);
void fake_clocks(const struct fake_node *node, const char *clock_khz);
/* GPU k is at 0000:<0x10 + k>:00.0, has the UUID GPU-00000000000000a<k>, and is card<8 - k>. */
void fake_amd_gpu(const struct fake_node *node, int k, const char *device_id, const char *power_uw);
