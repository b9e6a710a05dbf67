/* The report's Green500 sheets: the answers that `green500` saved. */
#pragma once

#include "report/report.h"

extern const struct report_section green500_section;
