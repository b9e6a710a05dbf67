/* The one system call of the perf meter. */
#pragma once

#include <linux/perf_event.h>

/* If set, this is called instead of perf_event_open(2), and answers as that does. Without it the
 * meter stays shut under a fake sysroot, whose event numbers mean nothing to the real kernel. */
extern int (*perf_open_stand_in)(const struct perf_event_attr *attributes, int cpu);
