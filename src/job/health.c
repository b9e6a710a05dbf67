#include "job/health.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/quantity.h"
#include "job/health_checks.h"

static void add_unknown(json_t *checks, const char *detail)
{
    json_t *check = json_append_object(checks);
    json_put_text(check, "name", "node");
    json_put_text(check, "status", "unknown");
    json_put_text(check, "detail", detail);
}

static _Noreturn void become_looker(const struct health_request *request, int64_t limit_ns, int fd)
{
    /* If it sticks in a driver, it must not keep Slurm waiting for the end of our output. */
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = 0; null_fd >= 0 && stream <= STDERR_FILENO; stream++)
        dup2(null_fd, stream);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    health_run_checks(request, limit_ns, fd);
    /* An empty line marks the end, since a thread that is stuck can keep the process alive. */
    _exit(write(fd, "\n", 1) != 1);
}

/* True if the end mark came. */
static bool gather(int fd, int64_t deadline_ns, struct text *lines)
{
    while (!str_ends(text_str(lines), "\n\n")) {
        char buffer[4096];
        if (clock_mono_ns() > deadline_ns)
            return false;
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 20) <= 0)
            continue;
        ssize_t count = read(fd, buffer, sizeof buffer);
        if (count <= 0)
            return false;
        text_add_bytes(lines, buffer, (size_t)count);
    }
    return true;
}

json_t *health_look(const struct health_request *request, int64_t limit_ns)
{
    json_t *checks = json_array();
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) {
        add_unknown(checks, strerror(errno));
        return checks;
    }
    AUTO(drop_fd) int fd = ends[0];
    int64_t deadline_ns = clock_mono_ns() + limit_ns;
    pid_t child = fork();
    if (child == 0)
        become_looker(request, limit_ns, ends[1]);
    if (child < 0)
        add_unknown(checks, strerror(errno));
    close(ends[1]);
    if (child < 0)
        return checks;

    AUTO(drop_text) struct text said = {0};
    AUTO(drop_strlist) struct strlist lines = {0};
    bool whole = gather(fd, deadline_ns, &said);
    bool late = clock_mono_ns() > deadline_ns;
    process_stop(child, 0);
    strlist_split(&lines, text_str(&said), "\n");
    for (size_t i = 0; i < lines.count; i++)
        json_array_append_new(checks, json_loads(lines.items[i], 0, NULL));
    AUTO(drop_memory) char *why =
        late ? xformat("the checks did not end within %s", format_duration(limit_ns).text)
             : xstrdup("the checks crashed");
    if (!whole)
        add_unknown(checks, why);
    return checks;
}

const json_t *health_first(const json_t *checks, const char *status)
{
    for (size_t i = 0; i < json_array_size(checks); i++)
        if (str_equal(json_get_text(json_array_get(checks, i), "status"), status))
            return json_array_get(checks, i);
    return NULL;
}
