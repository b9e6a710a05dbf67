/* A back end that reads meters over the network. */
#pragma once

#include "site/reading.h"
#include "site/site.h"

/* Where readings go. It may be called from any thread. */
struct poll_sink {
    /* `part` is NULL for the whole meter. */
    void (*take)(void *context, const char *part, const struct site_reading *reading);
    /* Says that the poll, though it may succeed, lacks a reading that the meter used to give. */
    void (*lack)(void *context, const struct error *what);
    void *context;
};

struct watch;

/* Calls on one meter never overlap, but each meter has a thread, so they may block. No message may
 * hold a secret. ERR_DENIED means wrong credentials, and is retried only slowly, since BMCs lock
 * accounts. */
struct poller_ops {
    const char *name;    /* the "type" in a site file */
    int64_t interval_ns; /* the default */
    /* Reads the back end's own keys of a meter, "host" or "url" among them. Any error stays in
     * `fields`. Paths are relative to `folder`. */
    void *(*read_config)(struct fields *fields, const char *folder);
    void (*drop_config)(void *config);
    /* Logs in and finds the sensors. `credentials` outlives the session. */
    int (*open)(const struct site_meter *meter, const struct credentials *credentials,
                void **session, struct error *err);
    /* Reads once, within about the meter's time-out. After a failure the session is closed, and
     * opened anew later. */
    int (*poll)(void *session, const struct poll_sink *sink, struct error *err);
    /* Optional. Gives what the source has stored of the past, in order of time. */
    int (*history)(void *session, struct period period, const struct poll_sink *sink,
                   struct error *err);
    void (*close)(void *session);

    int64_t timeout_ns; /* the default; 0 for 5 s */
    /* Optional. Refuses a name that no part of such a meter can have. */
    int (*check_part)(const void *config, const char *part, struct error *err);
    /* Takes the place of open, poll and close, for a back end that reads all its meters in one
     * thread. Returns when every watch is over. */
    void (*serve)(struct watch *const *watches, size_t count);
};

extern const struct poller_ops ipmi_poller, prometheus_poller, redfish_poller, snmp_poller;
