/* The sections about the fleet: its results, what befell its targets, and single runs. */
#pragma once

#include "report/report.h"

/* Each group of peers, with its distribution and its targets' levels and histories. */
extern const struct report_section fleet_section;
/* The targets' changes of machine state, and their runs that gave no result. */
extern const struct report_section targets_section;
/* The files of the runs that findings point to, and of the latest, by id. */
extern const struct report_section runs_section;
