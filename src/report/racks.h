/* The report's rack power and carbon: the recording's last days, and what `energy` saved. */
#pragma once

#include "report/report.h"

extern const struct report_section racks_section;
