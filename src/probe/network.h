/* The latency and bandwidth of TCP between two nodes. */
#pragma once

#include "probe/probe.h"

extern const struct probe_ops network_probe;
