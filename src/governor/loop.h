/* The control loop of one engine: read, decide, set. Each has its own thread and its own guardian,
 * so an engine whose GPU is slow or stuck delays no other. */
#pragma once

#include "governor/engines.h"
#include "governor/loop_record.h"

struct loop_settings {
    struct policy_config policy; /* less the clocks, which are the engine's */
    bool observe;
    double restore_mhz;  /* the site's own lock, which stands for the default; or NaN */
    const char *api_key; /* or NULL */
    int64_t scrape_interval_ns;
    /* Called from any thread. `engine` is NULL for news of the whole host, and `label` is "clock",
     * "note", "warning" or "error". */
    void (*tell)(const struct engine *engine, const char *label, const struct error *text);
};

struct loop;

/* Unless it only observes, it restores what dead owners left and takes the engine's clocks. It sets
 * none. What it is given must outlive it. */
MUST_CHECK int loop_open(const struct host *host, const struct engine *engine,
                         const struct loop_settings *settings, struct loop **out,
                         struct error *err);
/* The loop runs until loop_stop(), or until it fails, and then restores the clocks. */
MUST_CHECK int loop_start(struct loop *loop, struct error *err);
/* Never waits for the driver. It also tells of a loop that has stalled. */
struct loop_record loop_inspect(struct loop *loop);
/* Does not wait. */
void loop_stop(struct loop *loop);
/* After loop_stop(). False if the loop is stuck, and may yet use what it was given. A failure to
 * restore the clocks goes in the record. */
bool loop_finish(struct loop *loop);
void drop_loop(struct loop **loop);

NEVER_NULL const struct engine *loop_engine(const struct loop *loop);
/* NULL if it reads no metrics. */
const char *loop_metrics_url(const struct loop *loop);
bool loop_has_gpm(const struct loop *loop);
