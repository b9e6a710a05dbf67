/* The GPUs' memory activity, which the meters do not read, over a window that is yet to come. */
#pragma once

#include "device/gpu.h"

struct activity_watch;

/* NULL if the driver cannot be read. */
struct activity_watch *activity_watch_start(const struct gpus *gpus, int64_t delay_ns,
                                            int64_t duration_ns);
/* Frees the watch, and gives the mean in percent, or NaN. It does not wait long for the driver. */
double activity_watch_end(struct activity_watch *watch);
