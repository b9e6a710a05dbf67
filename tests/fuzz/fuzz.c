/* libFuzzer's entry points. FUZZ_TARGET names the target; without it, the targets are listed. */
#include "fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "base/env.h"
#include "base/file.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);
int refuse_connection(int fd, const struct sockaddr *address, socklen_t size) IN_PLACE_OF(connect);

static const struct target *const groups[] = {word_targets,  output_targets,   file_targets,
                                              reply_targets, guardian_targets, sysfs_targets};
static const struct target *chosen;

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

bool works(int status, const struct error *err)
{
    REQUIRE(status >= 0 || (err->kind >= ERR_INPUT && err->kind <= ERR_SYSTEM && err->message[0]));
    return status >= 0;
}

const char *fuzz_folder(void)
{
    const char *folder = env_get("FUZZ_FOLDER");
    REQUIRE(folder);
    return folder;
}

const char *fuzz_write(const char *path, const char *bytes, size_t length)
{
    struct error err;
    AUTO(drop_memory) char *folder = path_parent(path);
    REQUIRE(folder_make(folder, &err) == 0);
    unlink(path);
    AUTO(drop_fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    REQUIRE(fd >= 0 && fd_write_all(fd, bytes, length, &err) == 0);
    return path;
}

/* No input can make a target talk to anything. */
int refuse_connection(int fd, const struct sockaddr *address, socklen_t size)
{
    (void)fd, (void)address, (void)size;
    errno = ECONNREFUSED;
    return -1;
}

static void ask_to_stop(int number)
{
    (void)number;
    raise(SIGUSR1);
}

/* libFuzzer's own limit is on wall time, which buys little on a busy machine. */
static void limit_cpu_time(long seconds)
{
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = ask_to_stop, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    const char *name = env_get("FUZZ_TARGET");
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        for (const struct target *target = groups[i]; target->name; target++) {
            chosen = str_equal(target->name, name) ? target : chosen;
            if (!name)
                puts(target->name);
        }
    }
    if (!name)
        exit(0);
    REQUIRE(chosen && chdir(fuzz_folder()) == 0);
    setenv("RACKDYNO_SYSROOT", fuzz_folder(), 1);
    setenv("RACKDYNO_NVML", "./no-nvml.so", 1);
    const char *seconds = env_get("FUZZ_CPU_SECONDS");
    if (seconds)
        limit_cpu_time(strtol(seconds, NULL, 10));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO(drop_memory) char *text = xcalloc(length + 1, 1);
    memcpy(text, bytes, length);
    chosen->run((struct input){text, length});
    return 0;
}
