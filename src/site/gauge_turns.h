/* Finding how many GPUs take turns in an nvidia-smi log that does not name them. */
#pragma once

#include "base/base.h"

/* nvidia-smi asks each GPU and then sleeps, so rows come in bursts. The size of those, or 1. */
size_t turns_by_time(const int64_t *times_ns, size_t count);
/* The stride at which values are far steadier than from row to row, or 1. That is only a sign. */
size_t turns_by_value(const double *values, size_t count);
