#include "campaign/daemon_textfile.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"

#define RENEWAL_NS (5 * NS_PER_MIN)

/* A lasting failure is logged once. */
static void note_end(struct textfile_watch *watch, struct crew *crew, int status)
{
    AUTO(drop_memory) char *how = process_describe(status);
    struct error err;
    error_set(&err, ERR_SYSTEM, "'%s' is not renewed: 'export' %s", watch->path, how);
    if (status != 0 && !watch->failing)
        crew_log_error(crew, NULL, &err);
    watch->failing = status != 0;
}

void textfile_watch_tend(struct textfile_watch *watch, struct crew *crew)
{
    struct error err;
    int status = 0;
    if (errand_ended(&watch->errand, &status))
        note_end(watch, crew, status);
    if (!watch->path || watch->errand.pid || clock_mono_ns() < watch->due_mono_ns)
        return;
    watch->due_mono_ns = clock_mono_ns() + RENEWAL_NS;
    AUTO(drop_memory) char *path = path_absolute(watch->path);
    const char *words[] = {"export", path, "--as", "prometheus", NULL};
    if (errand_start(crew, words, false, &watch->errand, &err) < 0)
        crew_log_error(crew, NULL, &err);
}
