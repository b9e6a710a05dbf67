/* The state of the cluster as Prometheus metrics. docs/metrics.md lists them. */
#pragma once

#include "base/text.h"
#include "store/duck.h"
#include "store/workspace.h"

/* Adds them all to `out`. They carry no timestamps, which node_exporter would refuse. */
MUST_CHECK int metrics_make(const struct workspace *workspace, const struct duck *duck,
                            struct text *out, struct error *err);
