/* One meter under the recorder: when it is due, what it gave, and what is to be said about it.
 * A watch belongs to one thread. It never blocks on the disk or the terminal: what it has goes to
 * an inbox, which the recorder empties. */
#pragma once

#include "base/background.h"
#include "site/poller.h"

/* Both clocks, read together. */
struct instant {
    int64_t utc_ns, mono_ns;
};

struct instant instant_now(void);
/* By how much the wall clock was set between the two; 0 if it was not. */
int64_t instant_step_ns(struct instant before, struct instant after);

/* A channel and kind. It lives as long as its watch; other threads may use `channel` and `number`.
 */
struct watched_series {
    char *channel;
    size_t number; /* from 0, among all of the inbox */
    const char *part;
    struct site_reading last; /* its time is 0 before the first */
    bool broken;              /* the next reading does not continue from the last */
};

struct taken_reading {
    struct watched_series *series;
    struct site_reading reading;
};

struct notice {
    int64_t utc_ns;
    bool warning;
    struct error text;
};

/* Starts as {0}. */
struct delivery {
    struct taken_reading *readings;
    size_t reading_count;
    struct notice *notices;
    size_t notice_count;
    size_t lost; /* readings for which there was no room */
};

void drop_delivery(struct delivery *delivery);

/* Starts as INBOX_INIT. */
struct inbox {
    pthread_mutex_t lock;
    struct delivery waiting;
    size_t most_readings;
    size_t series_count;
    bool once;        /* each meter gets one try */
    struct bell stop; /* once it has rung, no poll begins */
};
#define INBOX_INIT                                                                                 \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .most_readings = 4000000                                \
    }

/* Takes all that is waiting. */
struct delivery inbox_collect(struct inbox *inbox);

struct watch {
    const struct site_meter *meter;
    struct inbox *inbox;
    int64_t due_mono_ns;
    struct credentials credentials; /* they change only in watch_begin() after a failure */
    unsigned credentials_version;   /* rises when they do */

    /* The rest is the watch's own. */
    struct watched_series **series;
    size_t series_count, next_series;
    struct taken_reading *held; /* of the poll under way */
    size_t held_count, held_room;
    struct instant began, ended;
    bool lacks, has_had_all_parts;
    struct error lack;
    enum { WATCH_UNTRIED, WATCH_OK, WATCH_PARTIAL, WATCH_FAILED } state;
    struct error problem;
    char device[100];
    int64_t failed_since_mono_ns, refused_until_mono_ns;
    size_t failures_in_row, polls, failures, readings, resets;
};

/* A watch starts as {.meter, .inbox}, and is due at once. */
void drop_watch(struct watch *watch);
bool watch_over(struct watch *watch);

/* Call it when the watch is due. True means: poll now, and call watch_end(). False means that the
 * credentials cannot be read, or were refused a short while ago; the watch is then due later. */
bool watch_begin(struct watch *watch, struct instant now);
/* Where the poll puts its readings. They count only if it succeeds. */
struct poll_sink watch_sink(struct watch *watch);
/* Says what the meter has turned out to be, for the report. */
void watch_describe(struct watch *watch, const char *device);
/* Says that the poll under way, though it may succeed, lacks some channel. A second call
 * adds to the message of the first. */
void watch_lack(struct watch *watch, const struct error *what);
/* Does that for a part that the site file names and that has never had a reading. */
void watch_check_parts(struct watch *watch);
/* `failure` is NULL for a success. Sets when the watch is due again: at a multiple of the meter's
 * interval on the wall clock. */
void watch_end(struct watch *watch, struct instant now, const struct error *failure);

/* The meter's item of `meters[]` in the answer of `record`. Any thread may call it. */
NEVER_NULL json_t *watch_report(struct watch *watch);
