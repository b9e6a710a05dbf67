/* The things that a demo's workspace is filled with, in the order in which they are made. */
#pragma once

#include "demo/cluster.h"

/* A check for each week. The last is in the early hours of the demo's day. */
MUST_CHECK int demo_checks(struct demo *demo, struct error *err);
