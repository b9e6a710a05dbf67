/* Why: how a part's readings and machine state differ from its peers', or from its own past. */
#pragma once

#include "diagnosis/finding.h"

/* How many `reference_runs` are worth naming: enough to outvote one that is odd itself. */
enum { EVIDENCE_PEERS = 5 };

/* Adds to each finding's evidence, and names a likely cause where the evidence has one. It reads
 * the folders of the runs that the finding names, and does without those that are not there. */
void evidence_add(const struct workspace *workspace, struct findings *findings);
/* Adds a figure beside that of the references, if both are known. */
void evidence_add_reading(struct finding *finding, const char *name, double own, double reference,
                          const char *unit);
