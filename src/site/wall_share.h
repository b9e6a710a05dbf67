/* What the power of a node says of the runs on it, and of its parts. */
#pragma once

#include "site/wall.h"

/* Fills in all that follows from each `node_power_w`, or withdraws one that cannot be right. */
void wall_share_out(const struct workspace *workspace, const struct runs *runs,
                    struct wall_powers *walls);
