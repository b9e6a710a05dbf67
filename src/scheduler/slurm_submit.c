#include "scheduler/slurm_submit.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hostlist.h"
#include "base/interrupt.h"
#include "base/quantity.h"
#include "scheduler/receipt.h"
#include "scheduler/slurm_call.h"
#include "scheduler/slurm_text.h"

/* sbatch retries by itself for two minutes when the queue is full. */
#define SBATCH_LIMIT_NS (150 * NS_PER_S)
/* How long an interrupt waits for sbatch. */
#define INTERRUPT_GRACE_NS (2 * NS_PER_S)

/* The shell's exit statuses, and sbatch's for a bad option. */
enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, KILLED = 128, BAD_OPTION = 255 };

static bool any_starts(const struct strlist *args, const char *prefix)
{
    for (size_t i = 0; i < args->count; i++)
        if (str_starts(args->items[i], prefix))
            return true;
    return false;
}

static void add_option(struct strlist *argv, const char *name, const char *value)
{
    if (value)
        strlist_adopt(argv, xformat("--%s=%s", name, value));
}

void slurm_command_line(const struct submission *submission, struct strlist *argv)
{
    const struct strlist *extra = submission->extra_args;
    AUTO(drop_memory) char *nodes = hostlist_compress(submission->nodes);
    AUTO(drop_memory) char *log = path_join(submission->folder, JOB_LOG);

    /* A user's arguments can override what comes before them, but not what comes after. */
    strlist_split(argv, "sbatch --parsable --exclusive", " ");
    strlist_adopt(argv, xformat("--time=%" PRId64,
                                (submission->time_limit_ns + NS_PER_MIN - 1) / NS_PER_MIN));
    /* --exclusive alone grants neither all the memory nor any GPU. */
    if (!any_starts(extra, "--mem=") && !any_starts(extra, "--mem-per-"))
        strlist_add(argv, "--mem=0");
    if (submission->gpu_count && !any_starts(extra, "--gpus") && !any_starts(extra, "-G"))
        strlist_adopt(argv, xformat("--gres=gpu:%u", submission->gpu_count));
    add_option(argv, "account", submission->account);
    add_option(argv, "qos", submission->qos);
    strlist_add_all(argv, extra);

    add_option(argv, "job-name", submission->token);
    add_option(argv, "partition", submission->partition);
    add_option(argv, "reservation", submission->reservation);
    add_option(argv, "nodelist", nodes);
    strlist_adopt(argv, xformat("--nodes=%zu", submission->nodes->count));
    strlist_split(argv, "--ntasks-per-node=1 --export=ALL --open-mode=append", " ");
    /* Slurm would take these two characters for a pattern. The script logs by itself anyway. */
    add_option(argv, "output", strpbrk(log, "%\\") ? "/dev/null" : log);
    add_option(argv, "chdir", submission->folder);
    strlist_adopt(argv, path_join(submission->folder, JOB_SCRIPT));
}

/* "ID" or "ID;CLUSTER"; a site's wrapper may print more around it. NULL if there is none. */
static char *read_id(const char *output)
{
    AUTO(drop_strlist) struct strlist lines = {0};
    strlist_split(&lines, output, "\n");
    for (size_t i = lines.count; i-- > 0;) {
        size_t digits = strspn(lines.items[i], "0123456789");
        if (digits && (!lines.items[i][digits] || lines.items[i][digits] == ';'))
            return xstrndup(lines.items[i], digits);
    }
    return NULL;
}

static enum submit_outcome judge(const struct receipt *receipt, char **id, struct error *cause)
{
    if (!receipt->ended) {
        error_set(cause, ERR_SYSTEM, "sbatch %s",
                  receipt->unused ? "could not be started" : "left no answer");
        return receipt->unused     ? SUBMIT_LATER
               : receipt->underway ? SUBMIT_UNDERWAY
                                   : SUBMIT_UNKNOWN;
    }
    if (captured_check(&receipt->answer, "sbatch", cause) == 0) {
        *id = read_id(text_str(&receipt->answer.out));
        error_set(cause, ERR_SYSTEM, "sbatch printed no job id");
        return *id ? SUBMIT_QUEUED : SUBMIT_UNKNOWN;
    }
    int status = process_exit_status(receipt->answer.status);
    if (status == CANNOT_EXECUTE || status == NOT_FOUND)
        error_hint(cause, "run this on a host that has Slurm's commands on its PATH");
    /* Its words may have been lost to a full disk, and a site's wrapper may fail after the event.
     */
    AUTO(drop_memory) char *printed = read_id(text_str(&receipt->answer.out));
    /* A wrapper's ssh gives that status too, when it may have done its work. */
    bool bad_option =
        status == BAD_OPTION && str_starts(text_str(&receipt->answer.err), "sbatch: ");
    return printed || (status > KILLED && !bad_option) || !receipt->answer.err.length
               ? SUBMIT_UNKNOWN
               : slurm_submit_failure(text_str(&receipt->answer.err));
}

void slurm_recall(struct scheduler *self, struct handover *handover)
{
    (void)self;
    AUTO(drop_receipt) struct receipt receipt = {0};
    receipt_read(handover->submission->folder, &receipt);
    handover->outcome = judge(&receipt, &handover->id, &handover->cause);
}

/* Gives the process, or 0. */
static pid_t start(struct handover *handover, const struct strlist *env)
{
    AUTO(drop_strlist) struct strlist argv = {0};
    slurm_command_line(handover->submission, &argv);
    pid_t pid = 0;
    if (receipt_start(handover->submission->folder, RECEIPT_OF_COMMAND,
                      (struct spawn){.argv = argv.items, .env = env}, &pid, &handover->cause) < 0)
        handover->outcome = SUBMIT_LATER;
    return pid;
}

/* An interrupt brings the deadline forward. */
static bool await(pid_t pid, int64_t *deadline_ns)
{
    int status;
    while (!process_wait(pid, clock_mono_ns() + NS_PER_S / 10, &status)) {
        int64_t now_ns = clock_mono_ns();
        if (interrupt_signal() && *deadline_ns > now_ns + INTERRUPT_GRACE_NS)
            *deadline_ns = now_ns + INTERRUPT_GRACE_NS;
        if (now_ns > *deadline_ns)
            return false;
    }
    return true;
}

void slurm_submit(struct scheduler *self, struct handover *handovers, size_t count)
{
    (void)self;
    AUTO(drop_strlist) struct strlist env = {0};
    slurm_env(&env);
    for (size_t i = 0; i < count; i++)
        handovers[i].pid = start(&handovers[i], &env);
}

void slurm_await_submit(struct scheduler *self, struct handover *handovers, size_t count)
{
    int64_t limit_ns = slurm_limit_ns(SBATCH_LIMIT_NS);
    int64_t deadline_ns = clock_mono_ns() + limit_ns;
    for (size_t i = 0; i < count; i++) {
        struct handover *handover = &handovers[i];
        if (!handover->pid)
            continue;
        /* After an interrupt sbatch goes on, so that its receipt will hold a clear outcome. */
        bool timed_out = !await(handover->pid, &deadline_ns) && !interrupt_signal();
        if (timed_out) {
            receipt_stop(handover->submission->folder, NS_PER_S);
            process_stop(handover->pid, 0);
        }
        slurm_recall(self, handover);
        if (timed_out && handover->outcome >= SUBMIT_UNKNOWN) {
            handover->outcome = SUBMIT_UNKNOWN;
            error_set(&handover->cause, ERR_SYSTEM, "sbatch did not answer in %s",
                      format_duration(limit_ns).text);
        }
    }
}
