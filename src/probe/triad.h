/* Memory bandwidth by the Schönauer triad, a = b + c * d, in GB/s. */
#pragma once

#include "probe/probe.h"

extern const struct probe_ops triad_probe;
