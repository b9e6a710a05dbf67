/* One benchmark result, as tables on standard output. */
#pragma once

#include "base/metric.h"
#include "cli/command.h"

/* CSV has the metrics alone. Text adds the details, less the lists, which are left to JSON. */
void figures_print(const struct metrics *metrics, json_t *details, enum format format);
