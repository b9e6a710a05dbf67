/* After campaigns, has `analyze` judge all stored results, and logs each finding when it appears
 * and when it goes. */
#pragma once

#include "campaign/daemon_crew.h"

/* Starts as {0}. */
struct history_watch {
    bool owed; /* a campaign has ended since the last analysis began */
    struct errand errand;
};

/* Does what can be done without waiting. */
void history_watch_tend(struct history_watch *watch, struct crew *crew);
