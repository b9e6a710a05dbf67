/* Changing sysfs files, for the back ends. Paths are relative, as in device/host.h. */
#pragma once

#include "base/json.h"
#include "device/host.h"

#define KHZ_PER_MHZ 1e3
#define UW_PER_W 1e6

/* These two write one line to FOLDER/NAME, which must exist. */
MUST_CHECK int sysfs_write(const struct host *host, const char *folder, const char *name,
                           const char *line, struct error *err);
/* For a file that takes commands, and shows something else when it is read. */
MUST_CHECK int sysfs_command(const struct host *host, const char *folder, const char *name,
                             const char *line, struct error *err);
/* Always writes, since what the file shows may be about to change. But a refusal is no failure if
 * it shows that number: else a change that never began could not be undone. */
MUST_CHECK int sysfs_write_number(const struct host *host, const char *folder, const char *name,
                                  int64_t value, struct error *err);
/* Reads a whole number that is not negative. */
MUST_CHECK int sysfs_read(const struct host *host, const char *folder, const char *name,
                          int64_t *out, struct error *err);
/* Writes the number unless it is there already, and fails unless it reads back within `slack`. */
MUST_CHECK int sysfs_set(const struct host *host, const char *folder, const char *name,
                         int64_t value, int64_t slack, struct error *err);

/* Adds {folder, name, value} to the array `files`. */
MUST_CHECK int sysfs_save(const struct host *host, const char *folder, const char *name,
                          json_t *files, struct error *err);
/* Puts those values back in order, going on after a failure. */
MUST_CHECK int sysfs_restore(const struct host *host, const json_t *files, struct error *err);

/* The names of a lower and an upper limit in kHz, which must never cross. */
struct limit_names {
    const char *min, *max;
};

/* Adds {folder, min_khz, max_khz} to the array `limits`, for each of `folders`. */
MUST_CHECK int limits_save(const struct host *host, struct limit_names names,
                           const struct strlist *folders, json_t *limits, struct error *err);
/* Sets both limits in each of those folders, and waits until the kernel shows them. */
MUST_CHECK int limits_pin(const struct host *host, struct limit_names names, const json_t *limits,
                          int64_t clock_khz, struct error *err);
/* Goes on after a failure. That the kernel then clamps a limit is no failure. */
MUST_CHECK int limits_restore(const struct host *host, struct limit_names names,
                              const json_t *limits, struct error *err);
/* The clock in MHz at which all of `folders` are pinned, or NaN if there is no such clock. */
double limits_pinned_mhz(const struct host *host, struct limit_names names,
                         const struct strlist *folders);
