/* The report's sweeps: the answers of stored sweeps, and those that `fit` saved. */
#pragma once

#include "report/report.h"

extern const struct report_section sweeps_section;
