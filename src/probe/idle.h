/* The node's power while it does nothing, in W. */
#pragma once

#include "probe/probe.h"

extern const struct probe_ops idle_probe;
