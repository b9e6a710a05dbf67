/* The one process that follows a campaign, and how others ask it to cancel. */
#pragma once

#include "base/clock.h"
#include "base/json.h"

/* Starts as {0}. */
struct follower {
    bool held;
    int fd;
    int64_t next_beat_mono_ns;
};

/* Fails with ERR_UNAVAILABLE, naming its process and host, if another follows the campaign. */
MUST_CHECK int follower_take(const char *campaign_folder, struct follower *out, struct error *err);
/* Call it every few seconds: where locks do not reach other hosts, they go by this sign of life. */
void follower_beat(struct follower *follower);
/* Lets go. So does the end of the process, however it comes. */
void drop_follower(struct follower *follower);
/* The follower's "host", "pid" and "since", for the caller to release; NULL if there is none. */
json_t *follower_find(const char *campaign_folder);

/* The request is a file, so it reaches any host and outlives whoever made it. */
MUST_CHECK int cancel_request(const char *campaign_folder, struct error *err);
bool cancel_is_requested(const char *campaign_folder);
void cancel_withdraw(const char *campaign_folder);
