/* The section of the findings that hold now. */
#pragma once

#include "report/report.h"

extern const struct report_section findings_section;
