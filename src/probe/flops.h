/* The peak rate of FP64 fused multiply-adds, in GFLOP/s. */
#pragma once

#include "probe/probe.h"

extern const struct probe_ops flops_probe;
