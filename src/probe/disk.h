/* The bandwidth, request rate and latency of a local disk. */
#pragma once

#include "probe/probe.h"

extern const struct probe_ops disk_probe;
