/* Reading the signals of some NVIDIA GPUs, once in each control period. */
#pragma once

#include "device/gpu.h"
#include "governor/signals.h"

struct gpu_watch;

/* Fails if a GPU cannot say how busy it is. A driver that hangs is given up on. */
MUST_CHECK int gpu_watch_open(const struct gpu *gpus, size_t count, struct gpu_watch **out,
                              struct error *err);
/* One for each GPU, valid until the next call. It may block in the driver for ever. A GPU that
 * fails to answer has no signals but its age. */
NEVER_NULL const struct gpu_signals *gpu_watch_read(struct gpu_watch *watch);
/* Whether every GPU has GPM counters. */
bool gpu_watch_has_gpm(const struct gpu_watch *watch);
/* Not while a read is under way. */
void drop_gpu_watch(struct gpu_watch **watch);
