/* The guardian's protocol, from its first line to the hang-up, on a fake node with CPU knobs. */
#include "fuzz.h"

#include <fcntl.h>

#include "base/file.h"
#include "knob/guardian.h"
#include "knob/journal.h"

#define CPUFREQ "sys/devices/system/cpu/cpufreq/"

bool owner_is_there(int fd, pid_t *pid) IN_PLACE_OF(owner_holds);

/* A process cannot see its own lock. */
bool owner_is_there(int fd, pid_t *pid)
{
    (void)fd;
    *pid = getpid();
    return true;
}

static const struct {
    const char *path, *contents;
} files[] = {
    {CPUFREQ "boost", "1"},
    {CPUFREQ "policy0/cpuinfo_min_freq", "1000000"},
    {CPUFREQ "policy0/cpuinfo_max_freq", "3000000"},
    {CPUFREQ "policy0/scaling_min_freq", "1000000"},
    {CPUFREQ "policy0/scaling_max_freq", "3000000"},
};

/* Whatever an owner says, the node ends as it began, unless the owner says "keep". */
static void fuzz_guardian(struct input input)
{
    struct error err = {0};
    file_remove(JOURNAL_FOLDER);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        fuzz_write(files[i].path, files[i].contents, strlen(files[i].contents));
    AUTO(drop_fd) int requests = open(fuzz_write("./input", input.text, input.length), O_RDONLY);
    AUTO(drop_fd) int answers = open("/dev/null", O_WRONLY);
    REQUIRE(dup2(requests, STDIN_FILENO) >= 0 && dup2(answers, STDOUT_FILENO) >= 0);
    AUTO(drop_host) struct host *host = NULL;
    REQUIRE(host_open(&host, &err) == 0 && host->faked && str_equal(host->root, fuzz_folder()));
    REQUIRE(guardian_serve(host, (struct caller){.uid = geteuid()}, &err) == 0);
    if (memmem(input.text, input.length, "keep", 4))
        return;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO(drop_memory) char *now = host_line(host, "%s", files[i].path);
        REQUIRE(str_equal(now, files[i].contents));
    }
}

const struct target guardian_targets[] = {{"guardian", fuzz_guardian}, {0}};
