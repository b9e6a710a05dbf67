/* A quick look at this node, which is safe while jobs run on it. */
#pragma once

#include "base/json.h"
#include "probe/probe.h"

struct health_probe {
    const struct probe_ops *probe;
    double least; /* of its headline; NaN if it need only compute correctly */
};

/* A 0 asks for nothing, and for `gpus` means as many as the PCI bus shows. */
struct health_request {
    const char *node;
    int64_t gpus, cpus, memory_bytes, ib_ports;
    struct health_probe *probes; /* they run only while Slurm has no job on the node */
    size_t probe_count;
    int64_t probe_duration_ns;
};

/* Gives an array of {name, status, detail}, for the caller to release. The status is "ok", "fault",
 * "absent" (the node has no such thing), "skipped" (the node is busy) or "unknown". The work is
 * done by a child process, which is abandoned after `limit_ns`. Call it before starting threads. */
NEVER_NULL json_t *health_look(const struct health_request *request, int64_t limit_ns);
/* The first check with that status, or NULL. */
const json_t *health_first(const json_t *checks, const char *status);
