/* rackdyno-knob: the one program that a sudo rule names. It takes one word, and no path. */
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <syslog.h>

#include "base/file.h"
#include "base/quantity.h"
#include "knob/guardian.h"
#include "knob/rapl_relay.h"
#include "knob/recovery.h"

enum { STATUS_BAD_INPUT = 2, STATUS_UNFINISHED = 3 };

static const char usage[] =
    "Usage: rackdyno-knob serve | rapl | restore\n"
    "\n"
    "rackdyno starts this program, through sudo if need be. People use 'rackdyno knob'.\n"
    "\n"
    "  serve    Set knobs for the process on standard input, and restore them when it ends\n"
    "  rapl     Pass RAPL's energy counters on to that process\n"
    "  restore  Restore what dead owners and ended jobs left, as in a Slurm epilog\n";

/* sudo sets SUDO_UID itself, and the rule lets no caller change it. */
static int identify_caller(struct caller *caller, struct error *err)
{
    const char *sudo_uid = getenv("SUDO_UID");
    if (getauxval(AT_SECURE)) {
        error_set(err, ERR_INPUT, "rackdyno-knob must not be set-user-ID or have capabilities");
        return error_hint(err, "use the sudo rule in docs/knobs.md");
    }
    *caller = (struct caller){.uid = geteuid()};
    if (!sudo_uid && !getenv("SUDO_USER") && !getenv("SUDO_COMMAND"))
        return 0;
    if (getenv("RACKDYNO_SYSROOT") || getenv("RACKDYNO_NVML")) {
        error_set(err, ERR_INPUT,
                  "rackdyno-knob refuses to run under sudo with RACKDYNO_SYSROOT or RACKDYNO_NVML");
        return error_hint(err, "unset them, or run it without sudo");
    }
    int64_t uid;
    if (!sudo_uid || parse_integer(sudo_uid, &uid, err) < 0 || uid < 0 || uid >= UINT32_MAX)
        return error_set(err, ERR_INPUT, "sudo did not say who called, in SUDO_UID");
    *caller = (struct caller){.restricted = uid != 0, .uid = (uid_t)uid};
    clearenv();
    return 0;
}

/* Whoever waits for a pipe of our parent's to close must not have to wait for us. */
static void close_inherited(void)
{
    AUTO(drop_strlist) struct strlist names = {0};
    struct error no_proc;
    if (folder_list("/proc/self/fd", &names, &no_proc) < 0)
        return;
    for (size_t i = 0; i < names.count; i++) {
        long fd = strtol(names.items[i], NULL, 10);
        if (fd > STDERR_FILENO)
            close((int)fd);
    }
}

/* The guardian ends with its owner and no sooner, or the owner would measure at a lost setting. */
static void ignore_signals(void)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                  SIGALRM, SIGTSTP, SIGTTIN, SIGTTOU, SIGXCPU, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        signal(numbers[i], SIG_IGN);
}

static int restore(const struct host *host, const struct caller *caller, struct error *err)
{
    AUTO(drop_json) json_t *reports = json_array();
    if (knob_journal_prepare(host, err) < 0)
        return -1;
    recovery_run(host, &(struct recovery){.caller = caller, .restore_mhz = NAN}, reports);
    int result = 0;
    for (size_t i = 0; i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        const char *uuid = json_get_text(report, "uuid");
        printf("%s %s%s%s\n", json_get_text(report, "action"), json_get_text(report, "knob"),
               uuid ? " of " : "", uuid ? uuid : "");
        if (json_get_text(report, "reason"))
            result = error_set(err, ERR_SYSTEM, "%s", json_get_text(report, "reason"));
    }
    return result;
}

static int run(const char *mode, struct error *err)
{
    struct caller caller;
    AUTO(drop_host) struct host *host = NULL;
    if (identify_caller(&caller, err) < 0)
        return -1;
    if (str_equal(mode, "--help") || str_equal(mode, "--version")) {
        fputs(str_equal(mode, "--help") ? usage : "rackdyno-knob " RACKDYNO_VERSION "\n", stdout);
        return 0;
    }
    if (!str_equal(mode, "serve") && !str_equal(mode, "rapl") && !str_equal(mode, "restore")) {
        fputs(usage, stderr);
        return error_set(err, ERR_INPUT, "it takes exactly one of those words");
    }
    close_inherited();
    if (host_open(&host, err) < 0)
        return -1;
    if (str_equal(mode, "restore"))
        return restore(host, &caller, err);
    signal(SIGPIPE, SIG_IGN);
    if (str_equal(mode, "rapl")) {
        rapl_relay_serve(host);
        return 0;
    }
    ignore_signals();
    if (guardian_serve(host, caller, err) == 0)
        return 0;
    /* The owner is not there to be told. */
    if (!host->faked)
        syslog(LOG_DAEMON | LOG_ERR, "%s", err->message);
    return -1;
}

int main(int argc, char **argv)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return STATUS_UNFINISHED;
    signal(SIGCHLD, SIG_DFL);
    umask(022);
    struct error err;
    if (run(argc == 2 ? argv[1] : NULL, &err) == 0)
        return 0;
    fprintf(stderr, "error: %s\n", err.message);
    if (err.hint[0])
        fprintf(stderr, "hint: %s\n", err.hint);
    return err.kind == ERR_INPUT ? STATUS_BAD_INPUT : STATUS_UNFINISHED;
}
