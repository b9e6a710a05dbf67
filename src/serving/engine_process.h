/* Starting and stopping a serving engine with the user's own commands. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct engine_recipe {
    /* Shell code. `start` may stay in the foreground or return; `stop` may be NULL. */
    const char *start, *stop;
    const char *ready_url; /* answers with status 200 once the engine serves */
    const char *ca_file;   /* or NULL */
    int64_t start_timeout_ns, stop_timeout_ns;
};

struct engine_process;

/* Runs `start`, adding its output to `log_path`, and waits until the engine is ready. Whatever
 * answers beforehand is not ours: that is an error, and neither command runs. On any other failure,
 * an interrupt included, the engine is stopped. So it is if this process dies, however it does.
 * `recipe` must outlive the engine. */
MUST_CHECK int engine_process_start(const struct engine_recipe *recipe, const char *log_path,
                                    struct engine_process **out, struct error *err);
bool engine_process_answers(struct engine_process *engine);
/* Runs `stop`, ends what is left of `start`'s process group, and waits until nothing answers. */
MUST_CHECK int engine_process_stop(struct engine_process *engine, struct error *err);
/* Stops it if that was not done. */
void drop_engine_process(struct engine_process **engine);

/* Opens a file for a child's output to be added to. Returns the descriptor. */
MUST_CHECK int child_log_open(const char *path, struct error *err);
/* Adds the log's last line to the message, and names the log in the hint. Returns -1. */
int child_log_blame(const char *path, struct error *err);
