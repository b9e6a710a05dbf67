#include "report/findings.h"
#include "report/fleet.h"
#include "report/green500.h"
#include "report/racks.h"
#include "report/report.h"
#include "report/sweeps.h"
#include "report/trials.h"

const struct report_section *const report_sections[] = {
    &findings_section, &fleet_section,    &targets_section, &runs_section, &sweeps_section,
    &racks_section,    &green500_section, &trials_section,  NULL,
};
