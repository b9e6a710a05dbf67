/* When control periods start. All of a host's loops wake together, which costs less. */
#pragma once

#include "governor/policy.h"

#define PERIOD_NS ((int64_t)(CONTROL_PERIOD_S * 1e9))

/* The first start that is later than `mono_ns`. */
static inline int64_t next_period_ns(int64_t mono_ns)
{
    return (mono_ns / PERIOD_NS + 1) * PERIOD_NS;
}
