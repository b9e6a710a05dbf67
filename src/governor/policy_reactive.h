/* The two modes that go by the GPUs' telemetry. Each gives the lowest clock that is safe now,
 * which may be above all on offer. */
#pragma once

#include "governor/policy_regime.h"

double conservative_clock_mhz(const struct policy_config *config, const struct regime_watch *watch);
double standard_clock_mhz(const struct policy_config *config, const struct regime_watch *watch);
