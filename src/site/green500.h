/* From a submission file to its figures and its level. docs/green500.md lists the answer's keys. */
#pragma once

#include "base/json.h"

/* `workspace` holds the recording, if a meter names one. Unless `output_folder` is NULL, it gets
 * figures.json, series.csv and readings.csv. Unless `name` is NULL, the workspace keeps the answer
 * under it, with its "trace". */
MUST_CHECK int green500_judge(const char *path, const char *workspace, const char *output_folder,
                              const char *name, json_t **answer, struct error *err);
