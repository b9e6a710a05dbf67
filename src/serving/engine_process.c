#include "serving/engine_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/http.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "base/quantity.h"

#define POLL_NS (20 * NS_PER_MS)
#define SLOWEST_POLL_NS (500 * NS_PER_MS)
#define ASK_TIMEOUT_NS (5 * NS_PER_S)

/* Leaves a watcher in the engine's process group, which stops the engine if descriptor 9 closes
 * without a word, and then becomes the start command. Its arguments: start, stop, seconds. */
static const char launcher[] =
    "( (read -r _ <&9 && exit; trap : TERM; /bin/sh -c \"$2\" 9<&-; kill -TERM 0;"
    " sleep \"$3\"; kill -KILL 0) & ); exec /bin/sh -c \"$1\" 9<&-";

struct engine_process {
    const struct engine_recipe *recipe;
    struct http_server server;
    struct http_client *client;
    char *log_path;
    int log_fd, watcher_fd;
    pid_t group; /* the start command leads it; 0 when there is nothing to stop */
    bool returned;
    int status; /* of the start command, once it has returned */
};

int child_log_open(const char *path, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    return fd < 0 ? error_from_errno(err, errno, "cannot write '%s'", path) : fd;
}

int child_log_blame(const char *path, struct error *err)
{
    AUTO(drop_text) struct text tail = {0};
    AUTO(drop_memory) char *message = xstrdup(err->message);
    file_tail(path, 2, &tail);
    for (char *at = tail.data; at && (at = strchr(at, '\n'));)
        *at = ' ';
    if (tail.length)
        error_set(err, err->kind, "%s; its last words: %s", message, str_trim(tail.data));
    return error_hint(err, "see %s", path);
}

/* The HTTP status, or 0 with `why` filled. */
static long ask(struct engine_process *engine, struct error *why)
{
    struct http_request request = {
        .link = engine->server.url.path, .timeout_ns = ASK_TIMEOUT_NS, .limit_bytes = 16 * MIB};
    AUTO(drop_http_reply) struct http_reply reply = {0};
    if (http_send(engine->client, &request, &reply, why) < 0)
        return 0;
    error_set(why, ERR_SYSTEM, "it answers with status %ld", reply.status);
    return reply.status;
}

bool engine_process_answers(struct engine_process *engine)
{
    struct error ignored;
    return ask(engine, &ignored) == 200;
}

/* A proxy in front of the engine says so with these while there is none. */
static bool present(struct engine_process *engine)
{
    struct error ignored;
    long status = ask(engine, &ignored);
    return status != 0 && status != 502 && status != 504;
}

static void reap(struct engine_process *engine)
{
    engine->returned = engine->returned || process_wait(engine->group, 0, &engine->status);
}

/* kill(-group, 0) would count zombies, which stay for good in a container with no init. */
static bool group_lives(pid_t group)
{
    struct error ignored;
    AUTO(drop_strlist) struct strlist names = {0};
    if (kill(-group, 0) < 0 || folder_list("/proc", &names, &ignored) < 0)
        return false;
    for (size_t i = 0; i < names.count; i++) {
        pid_t pid = (pid_t)strtol(names.items[i], NULL, 10);
        if (pid <= 0 || getpgid(pid) != group)
            continue;
        AUTO(drop_memory) char *path = xformat("/proc/%d/stat", (int)pid);
        AUTO(drop_text) struct text stat = {0};
        if (file_read(path, MIB, &stat, &ignored) == 0 && !strstr(text_str(&stat), ") Z "))
            return true;
    }
    return false;
}

static int await_ready(struct engine_process *engine, struct error *err)
{
    int64_t start_ns = clock_mono_ns();
    struct error why;
    while (ask(engine, &why) != 200) {
        int64_t waited_ns = clock_mono_ns() - start_ns;
        reap(engine);
        if (interrupt_signal())
            return error_set(err, ERR_SYSTEM, "interrupted");
        if (engine->returned && engine->status != 0) {
            AUTO(drop_memory) char *how = process_describe(engine->status);
            error_set(err, ERR_SYSTEM, "--start %s", how);
            return child_log_blame(engine->log_path, err);
        }
        if (waited_ns > engine->recipe->start_timeout_ns) {
            error_set(err, ERR_SYSTEM, "the engine was not ready within --start-timeout %s: %s",
                      format_duration(engine->recipe->start_timeout_ns).text, why.message);
            return child_log_blame(engine->log_path, err);
        }
        clock_sleep_ns(waited_ns < 5 * NS_PER_S ? POLL_NS : SLOWEST_POLL_NS);
    }
    return 0;
}

static int launch(struct engine_process *engine, struct error *err)
{
    const struct engine_recipe *recipe = engine->recipe;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(err, errno, "cannot start the engine");
    AUTO(drop_fd) int far_fd = ends[0];
    engine->watcher_fd = ends[1];
    AUTO(drop_strlist) struct strlist argv = {0};
    const char *words[] = {"/bin/sh", "-c",          launcher,
                           "sh",      recipe->start, recipe->stop ? recipe->stop : ":"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        strlist_add(&argv, words[i]);
    strlist_adopt(&argv, xformat("%.0f", ns_to_s(recipe->stop_timeout_ns)));
    struct spawn spawn = {.argv = argv.items,
                          .stdin_fd = SPAWN_NULL,
                          .stdout_fd = engine->log_fd,
                          .stderr_fd = engine->log_fd,
                          .control_fd = far_fd,
                          .own_session = true};
    return process_start(&spawn, &engine->group, err);
}

int engine_process_start(const struct engine_recipe *recipe, const char *log_path,
                         struct engine_process **out, struct error *err)
{
    AUTO(drop_engine_process) struct engine_process *engine = xcalloc(1, sizeof *engine);
    *engine = (struct engine_process){.recipe = recipe,
                                      .server.ca_file = xstrdup(recipe->ca_file),
                                      .log_path = xstrdup(log_path),
                                      .log_fd = -1,
                                      .watcher_fd = -1};
    if (http_url_parse(recipe->ready_url, &engine->server.url, err) < 0 ||
        http_open(&engine->server, &engine->client, err) < 0)
        return error_wrap(err, "--ready");
    if (present(engine)) {
        error_set(err, ERR_INPUT, "a server already answers at %s", engine->server.url.origin);
        return error_hint(err, "stop it first: each run needs an engine of its own");
    }
    engine->log_fd = child_log_open(log_path, err);
    if (engine->log_fd < 0 || launch(engine, err) < 0 || await_ready(engine, err) < 0)
        return -1;
    *out = TAKE(engine);
    return 0;
}

/* Its status counts for nothing: `kill` fails on an engine that has died, and one that lives on
 * gives itself away. */
static int run_stop(struct engine_process *engine, struct error *err)
{
    char *argv[] = {(char *)"/bin/sh", (char *)"-c", (char *)engine->recipe->stop, NULL};
    struct spawn spawn = {.argv = argv,
                          .stdin_fd = SPAWN_NULL,
                          .stdout_fd = engine->log_fd,
                          .stderr_fd = engine->log_fd,
                          .own_session = true};
    pid_t pid;
    int status;
    if (process_start(&spawn, &pid, err) < 0)
        return -1;
    int64_t deadline_ns = clock_mono_ns() + engine->recipe->stop_timeout_ns;
    while (clock_mono_ns() < deadline_ns) {
        if (process_wait(pid, clock_mono_ns() + POLL_NS, &status))
            return 0;
        reap(engine); /* the command may be waiting for that process to go */
    }
    process_stop(pid, NS_PER_S);
    error_set(err, ERR_SYSTEM, "--stop did not end within --stop-timeout %s",
              format_duration(engine->recipe->stop_timeout_ns).text);
    return child_log_blame(engine->log_path, err);
}

static void end_group(struct engine_process *engine, int number, int64_t patience_ns)
{
    int64_t deadline_ns = clock_mono_ns() + patience_ns;
    if (group_lives(engine->group))
        kill(-engine->group, number);
    while (group_lives(engine->group) && clock_mono_ns() < deadline_ns)
        clock_sleep_ns(POLL_NS);
    reap(engine);
}

int engine_process_stop(struct engine_process *engine, struct error *err)
{
    if (!engine->group)
        return 0;
    const struct engine_recipe *recipe = engine->recipe;
    int result = recipe->stop ? run_stop(engine, err) : 0;
    send(engine->watcher_fd, "\n", 1, MSG_NOSIGNAL);
    end_group(engine, SIGTERM, recipe->stop_timeout_ns);
    end_group(engine, SIGKILL, 5 * NS_PER_S);
    engine->group = 0;
    int64_t deadline_ns = clock_mono_ns() + recipe->stop_timeout_ns;
    while (result == 0 && present(engine)) {
        if (clock_mono_ns() > deadline_ns) {
            error_set(err, ERR_SYSTEM, "the engine at %s still answers after being stopped",
                      engine->server.url.origin);
            return error_hint(err, "stop it by hand, and give a --stop that ends it; see %s",
                              engine->log_path);
        }
        clock_sleep_ns(POLL_NS);
    }
    return result;
}

void drop_engine_process(struct engine_process **engine)
{
    struct error ignored;
    if (!*engine)
        return;
    int result = engine_process_stop(*engine, &ignored);
    (void)result;
    drop_http_client(&(*engine)->client);
    drop_http_server(&(*engine)->server);
    drop_fd(&(*engine)->log_fd);
    drop_fd(&(*engine)->watcher_fd);
    free((*engine)->log_path);
    free(TAKE(*engine));
}
