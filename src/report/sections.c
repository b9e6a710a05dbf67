#include "report/findings.h"
#include "report/report.h"

const struct report_section *const report_sections[] = {
    &findings_section,
    NULL,
};
