/* A group of peers as `analyze` and the report give it. */
#pragma once

#include "diagnosis/study.h"

/* Its identity, distribution and correlations. */
NEVER_NULL json_t *study_group_to_json(const struct study_group *group);
