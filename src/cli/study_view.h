/* Printing an analysis. */
#pragma once

#include "cli/command.h"
#include "diagnosis/study.h"

void study_print(const struct workspace *workspace, const struct study *study,
                 const struct study_request *request, enum format format);
