/* What is special about a table that is a trace of `measure` or of a run. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

/* `path` may be NULL. */
bool file_is_trace(const char *path);
/* Whether the name is that of a CPU's or GPU's own sensor, in a trace or any other table. */
bool channel_names_device(const char *channel);
/* Whether a trace's meter of that name never gives power, so that it is no missing channel. */
bool trace_is_telemetry(const char *meter);
/* A trace also holds the meters that were left out of its total. Fails with ERR_INPUT unless these
 * channels can be added. */
MUST_CHECK int trace_check_apart(const struct strlist *channels, struct error *err);
