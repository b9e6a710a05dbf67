#include "knob/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/env.h"
#include "base/file.h"
#include "base/process.h"
#include "knob/wire.h"

#define PROGRAM "rackdyno-knob"
/* sudo may have to ask a directory server. */
#define START_PATIENCE_NS (30 * NS_PER_S)
#define END_PATIENCE_NS (3 * NS_PER_S)
#define WAKE_PERIOD_NS (250 * NS_PER_MS)

bool helper_needs_sudo(const struct host *host)
{
    return geteuid() != 0 && !host->faked && !getenv("RACKDYNO_SYSROOT") &&
           !getenv("RACKDYNO_NVML");
}

static char *find_installed(const struct host *host)
{
    static const char *const places[] = {"usr/local/sbin/" PROGRAM, "usr/sbin/" PROGRAM};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (faccessat(host->root_fd, places[i], X_OK, AT_EACCESS) == 0)
            return xformat("%s/%s", host->root, places[i]);
    return NULL;
}

bool helper_rule_installed(const struct host *host)
{
    AUTO(drop_memory) char *path = helper_needs_sudo(host) ? find_installed(host) : NULL;
    return path != NULL;
}

/* Root takes the one of its own release, and sudo the one that the rule names. */
static char *find_program(const struct host *host, bool sudo)
{
    AUTO(drop_memory) char *beside = path_beside_program(PROGRAM);
    AUTO(drop_memory) char *installed = find_installed(host);
    return installed && (sudo || !file_exists(beside)) ? TAKE(installed) : TAKE(beside);
}

/* One that was suspended would keep its settings in force, so a silent one is woken. Under sudo
 * that is refused, but there only root can have suspended it. */
static int read_line(struct helper *helper, int64_t deadline_ns, char **line)
{
    for (;;) {
        int64_t wake_ns = clock_mono_ns() + WAKE_PERIOD_NS;
        int status = wire_read(helper->fd, &helper->pending, MIB,
                               wake_ns < deadline_ns ? wake_ns : deadline_ns, line);
        if (status != 0 || wake_ns >= deadline_ns)
            return status;
        if (helper->pid > 0)
            kill(helper->pid, SIGCONT);
    }
}

/* Lines that are not JSON come from its standard error, or sudo's, and explain an early end. */
static int receive(struct helper *helper, int64_t timeout_ns, json_t **out, struct error *err)
{
    AUTO(drop_text) struct text said = {0};
    int64_t deadline_ns = clock_mono_ns() + timeout_ns;
    for (;;) {
        AUTO(drop_memory) char *line = NULL;
        int status = read_line(helper, deadline_ns, &line);
        if (status <= 0) {
            helper->gone = true;
            return error_set(err, ERR_SYSTEM, PROGRAM " %s%s",
                             status ? "has ended" : "does not answer", text_str(&said));
        }
        AUTO(drop_json) json_t *answer = line[0] == '{' ? json_loads(line, 0, NULL) : NULL;
        if (answer) {
            status = wire_failure(answer, err);
            if (status == 0 && out)
                *out = TAKE(answer);
            return status;
        }
        if (line[0] && said.length < sizeof err->message) {
            text_add(&said, said.length ? "; " : ": ");
            text_add_printable(&said, line, strlen(line));
        }
    }
}

static int launch(const struct host *host, const char *mode, bool sudo, struct helper *out,
                  struct error *err)
{
    AUTO(drop_strlist) struct strlist argv = {0};
    AUTO(drop_strlist) struct strlist env = {0};
    strlist_split(&argv, sudo ? "sudo -n" : "", " ");
    strlist_adopt(&argv, find_program(host, sudo));
    strlist_add(&argv, mode);
    env_copy_ours(&env);
    /* If sudo made us root, we have that right already. */
    env_remove(&env, "SUDO_");
    env_set(&env, "LC_ALL", "C");
    if (host->faked)
        env_set(&env, "RACKDYNO_SYSROOT", host->root);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(err, errno, "cannot start " PROGRAM);
    AUTO(drop_fd) int theirs = ends[1];
    struct spawn spawn = {.argv = argv.items,
                          .env = &env,
                          .stdin_fd = theirs,
                          .stdout_fd = theirs,
                          .stderr_fd = theirs,
                          .own_session = true};
    *out = (struct helper){.fd = ends[0]};
    if (process_start(&spawn, &out->pid, err) == 0)
        return 0;
    close(ends[0]);
    return error_hint(err, "keep " PROGRAM " in the same folder as rackdyno");
}

int helper_start(const struct host *host, const char *mode, struct helper *out, json_t **greeting,
                 struct error *err)
{
    bool sudo = helper_needs_sudo(host);
    bool launched = launch(host, mode, sudo, out, err) == 0;
    if (launched && receive(out, START_PATIENCE_NS, greeting, err) == 0)
        return 0;
    if (sudo && (!launched || out->gone)) {
        error_wrap(err, "cannot become root through sudo");
        err->kind = ERR_DENIED;
        error_hint(err, SUDO_REMEDY);
    }
    drop_helper(out);
    return -1;
}

int helper_ask(struct helper *helper, const char *request, int64_t timeout_ns, json_t **answer,
               struct error *err)
{
    AUTO(drop_memory) char *line = xformat("%s\n", request);
    /* A late answer would be taken for the next request's. */
    if (helper->gone || send(helper->fd, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT) < 0) {
        helper->gone = true;
        return error_set(err, ERR_SYSTEM, PROGRAM " has ended");
    }
    return receive(helper, timeout_ns, answer, err);
}

void drop_helper(struct helper *helper)
{
    if (helper->pid > 0) {
        /* Unlike close(), this reaches it even if a child of ours has a copy. */
        shutdown(helper->fd, SHUT_RDWR);
        close(helper->fd);
        int status;
        bool ended = process_wait(helper->pid, clock_mono_ns() + END_PATIENCE_NS, &status);
        (void)ended;
    }
    drop_text(&helper->pending);
    *helper = (struct helper){0};
}
