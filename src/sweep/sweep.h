/* A sweep as a campaign: from a plan and what to vary, or from a stored sweep, to its jobs. */
#pragma once

#include "campaign/campaign.h"
#include "sweep/record.h"

/* Starts as SWEEP_NONE, and must not be moved. */
struct sweep {
    struct plan plan; /* of one benchmark; a packing sweep's baseline is added to it */
    struct sweep_spec spec;
    struct campaign campaign;
    struct sweep_record earlier; /* if it is resumed */
    json_t *local_values; /* on this machine: for each axis, what its first target will take */
    int lock_fd;
};
#define SWEEP_NONE ((struct sweep){.lock_fd = -1})

void drop_sweep(struct sweep *sweep);

/* For a sweep whose `plan` and `spec` are filled in. Checks that they go together, and on this
 * machine that they suit the devices, and places the jobs. It writes and sets nothing. */
MUST_CHECK int sweep_prepare(struct sweep *sweep, const struct workspace *workspace,
                             struct error *err);
/* Records a prepared sweep in the open workspace. */
MUST_CHECK int sweep_begin(struct sweep *sweep, struct error *err);

/* Finds the sweep that --resume means if it names none: the newest that is unfinished, else the
 * newest. With `like`, a sweep whose `plan` and `spec` are filled in, only those count that vary
 * the same things of the same benchmark in the same way, on nodes that it allows. The caller frees
 * `*id`. */
MUST_CHECK int sweep_find_latest(const struct workspace *workspace, const struct sweep *like,
                                 char **id, struct error *err);
/* Fills `out->earlier` and `out->spec` from a stored sweep, and `out->plan` if it has nodes that
 * are unfinished. Fails if another process is following that sweep. It writes nothing but a lock.
 * `time_limit_ns` replaces that of the benchmark, unless it is 0. */
MUST_CHECK int sweep_resume(const struct workspace *workspace, const char *id,
                            int64_t time_limit_ns, struct sweep *out, struct error *err);
/* Places a job on each of those nodes, in the place of sweep_prepare() and sweep_begin(). */
MUST_CHECK int sweep_continue(struct sweep *sweep, const struct workspace *workspace,
                              struct error *err);

/* A node whose job ended before its sweep did. */
struct sweep_stop {
    const char *node;
    struct error cause;
};

/* Starts as {0}. */
struct sweep_stops {
    struct sweep_stop *items;
    size_t count;
};

void drop_sweep_stops(struct sweep_stops *stops);
/* Call it when the jobs have ended. It waits for results that a shared file system shows late. */
MUST_CHECK int sweep_collect(const struct sweep *sweep, struct sweep_stops *out, struct error *err);
