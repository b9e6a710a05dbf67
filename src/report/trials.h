/* The report's governor trials. */
#pragma once

#include "report/report.h"

extern const struct report_section trials_section;
