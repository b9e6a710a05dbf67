#include "knob/caller.h"

#include <ctype.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <string.h>
#include <sys/wait.h>

#include "device/gpu_amd.h"
#include "device/topology.h"
#include "knob/backend.h"

#define RESTORE_CLOCK_FILE "etc/rackdyno/restore-clock"
#define DIGITS "0123456789"

/* Accounts outside these belong to the system's daemons. */
enum { FIRST_USER_UID = 1000, NOBODY_UID = 65534 };
enum { ANCESTOR_LIMIT = 256 };

/* What follows "LABEL:" on a line of `text`, or NULL. */
static const char *after_label(const char *text, const char *label)
{
    AUTO(drop_memory) char *wanted = xformat("\n%s:", label);
    const char *found = text ? strstr(text, wanted) : NULL;
    return found ? found + strlen(wanted) : NULL;
}

static long status_number(const struct host *host, long pid, const char *label)
{
    AUTO(drop_memory) char *status = host_line(host, "proc/%ld/status", pid);
    const char *value = after_label(status, label);
    return value ? strtol(value, NULL, 10) : -1;
}

static bool read_link(const struct host *host, const char *path, char target[PATH_MAX])
{
    ssize_t length = readlinkat(host->root_fd, path, target, PATH_MAX - 1);
    target[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* Anyone can choose a process's name and arguments, but not root's program file. That may have an
 * ending: Debian's is "slurmd-wlm", and one that was replaced "slurmd (deleted)". */
static bool is_daemon(const struct host *host, long pid, const char *name)
{
    AUTO(drop_memory) char *path = xformat("proc/%ld/exe", pid);
    char target[PATH_MAX];
    const char *last = read_link(host, path, target) ? strrchr(target, '/') : NULL;
    return last && str_starts(last + 1, name) && !isalnum((unsigned char)last[1 + strlen(name)]) &&
           status_number(host, pid, "Uid") == 0;
}

static struct job_id job_from(const char *digits)
{
    struct job_id job = {""};
    if (digits)
        snprintf(job.text, sizeof job.text, "%.*s", (int)strspn(digits, DIGITS), digits);
    return job;
}

/* A step's daemon calls itself "slurmstepd: [123.batch]". */
static struct job_id job_of_daemon(const struct host *host, long pid)
{
    AUTO(drop_memory) char *title =
        is_daemon(host, pid, "slurmstepd") ? host_line(host, "proc/%ld/cmdline", pid) : NULL;
    const char *bracket = title ? strchr(title, '[') : NULL;
    return job_from(bracket ? bracket + 1 : NULL);
}

struct job_id caller_job(const struct host *host, const struct caller *caller)
{
    if (!caller->restricted)
        return job_from(NULL);
    long pid = caller->pid;
    for (int depth = 0; pid > 1 && depth < ANCESTOR_LIMIT; depth++) {
        struct job_id job = job_of_daemon(host, pid);
        if (job.text[0])
            return job;
        pid = status_number(host, pid, "PPid");
    }
    /* An adopted login, or a process that has left its parents. Below user@, users name cgroups. */
    AUTO(drop_memory) char *cgroups = host_line(host, "proc/%d/cgroup", caller->pid);
    const char *slurm = cgroups && !strstr(cgroups, "/user@") ? strstr(cgroups, "slurm") : NULL;
    const char *job = slurm ? strstr(slurm, "/job_") : NULL;
    return job_from(job ? job + strlen("/job_") : NULL);
}

/* The first process for which `matches` holds, or 0. */
static long find_process(const struct host *host,
                         bool (*matches)(const struct host *, long pid, const void *),
                         const void *wanted)
{
    AUTO(drop_strlist) struct strlist names = {0};
    host_list(host, "proc", "", &names);
    for (size_t i = 0; i < names.count; i++) {
        long pid = strtol(names.items[i], NULL, 10);
        if (pid > 0 && matches(host, pid, wanted))
            return pid;
    }
    return 0;
}

static bool runs_job(const struct host *host, long pid, const void *job)
{
    return str_equal(job_of_daemon(host, pid).text, job);
}

static bool runs_another_job(const struct host *host, long pid, const void *ours)
{
    struct job_id job = job_of_daemon(host, pid);
    return job.text[0] && !str_equal(job.text, ours);
}

static bool is_slurm(const struct host *host, long pid, const void *unused)
{
    (void)unused;
    return is_daemon(host, pid, "slurmd") || is_daemon(host, pid, "slurmstepd");
}

bool slurm_job_is_here(const struct host *host, const char *job)
{
    return find_process(host, runs_job, job) != 0;
}

struct intrusion {
    uid_t caller_uid;
    const char *device; /* "dev/nvidia0"; NULL for the CPUs, which every process uses */
};

static bool is_other_user(const struct host *host, long pid, const void *argument)
{
    const struct intrusion *intrusion = argument;
    long uid = status_number(host, pid, "Uid");
    if (uid < FIRST_USER_UID || uid == NOBODY_UID || uid == intrusion->caller_uid)
        return false;
    if (!intrusion->device)
        return true;
    AUTO(drop_memory) char *folder = xformat("proc/%ld/fd", pid);
    AUTO(drop_strlist) struct strlist fds = {0};
    host_list(host, folder, "", &fds);
    for (size_t i = 0; i < fds.count; i++) {
        AUTO(drop_memory) char *path = xformat("%s/%s", folder, fds.items[i]);
        char target[PATH_MAX];
        if (read_link(host, path, target) && str_equal(target + 1, intrusion->device))
            return true;
    }
    return false;
}

static int check_unshared(const struct host *host, const struct caller *caller, const char *device,
                          struct error *err)
{
    long pid = find_process(host, is_other_user, &(struct intrusion){caller->uid, device});
    if (!pid)
        return 0;
    error_set(err, ERR_DENIED, "another user (uid %ld, pid %ld) is using the %s",
              status_number(host, pid, "Uid"), pid, device ? "GPU" : "node");
    return error_hint(err, "wait until you have it to yourself, or ask root to set it");
}

/* The device file, for the caller to free; NULL if the kernel does not say which it is. */
static char *find_device(const struct host *host, enum gpu_vendor vendor, const char *pci_address)
{
    if (vendor == GPU_NVIDIA) {
        AUTO(drop_memory) char *facts =
            host_line(host, "proc/driver/nvidia/gpus/%s/information", pci_address);
        const char *minor = after_label(facts, "Device Minor");
        return minor ? xformat("dev/nvidia%ld", strtol(minor, NULL, 10)) : NULL;
    }
    AUTO(drop_memory) char *folder = amd_gpu_folder(host, pci_address);
    AUTO(drop_memory) char *drm = folder ? xformat("%s/drm", folder) : NULL;
    AUTO(drop_strlist) struct strlist names = {0};
    if (drm)
        host_list(host, drm, "renderD", &names);
    return names.count ? xformat("dev/dri/%s", names.items[0]) : NULL;
}

/* Asks in a child that has the caller's ids. We share its cgroup, which access() obeys too. */
static bool can_open(const struct host *host, const struct caller *caller, const char *device)
{
    AUTO(drop_memory) char *status = host_line(host, "proc/%d/status", caller->pid);
    const char *gid = after_label(status, "Gid");
    const char *cursor = after_label(status, "Groups");
    AUTO(drop_memory) gid_t *groups = NULL;
    size_t count = 0;
    for (char *end; cursor && strspn(cursor += strspn(cursor, " \t"), DIGITS); cursor = end)
        *APPEND(groups, count) = (gid_t)strtoul(cursor, &end, 10);
    pid_t child = gid ? fork() : -1;
    if (child == 0) {
        bool as_caller = caller->uid == getuid() ||
                         (setgroups(count, groups) == 0 &&
                          setgid((gid_t)strtoul(gid, NULL, 10)) == 0 && setuid(caller->uid) == 0);
        _exit(!as_caller || faccessat(host->root_fd, device, R_OK | W_OK, 0) < 0);
    }
    int result;
    return child > 0 && waitpid(child, &result, 0) == child && result == 0;
}

static int check_device(const struct host *host, const struct caller *caller, bool in_job,
                        enum gpu_vendor vendor, const char *pci_address, struct error *err)
{
    AUTO(drop_memory) char *device = find_device(host, vendor, pci_address);
    if (device && can_open(host, caller, device))
        return in_job ? 0 : check_unshared(host, caller, device, err);
    error_set(err, ERR_DENIED, "you cannot open the device file of the GPU at %s", pci_address);
    return error_hint(err, "ask for that GPU with --gres, or for the group of its file in /dev");
}

/* The CPUs that the cgroup of the caller's whole job may use; NULL if nothing confines it. */
static char *read_cpuset(const struct host *host, const char *cgroups)
{
    const char *first_version = strstr(cgroups, ":cpuset:");
    const char *line = first_version ? first_version : strstr(cgroups, "0::/");
    const char *start = line ? strchr(line, '/') : NULL;
    if (!start)
        return NULL;
    AUTO(drop_memory) char *path = xstrndup(start, strcspn(start, "\n"));
    char *cut = strstr(path, "/step_");
    for (cut = cut ? cut : path + strlen(path); cut; cut = strrchr(path, '/')) {
        *cut = '\0';
        char *list = first_version ? host_line(host, "sys/fs/cgroup/cpuset%s/cpuset.cpus", path)
                                   : host_line(host, "sys/fs/cgroup%s/cpuset.cpus.effective", path);
        if (list)
            return list;
    }
    return NULL;
}

static int check_all_cpus(const struct host *host, const char *cgroups, struct error *err)
{
    AUTO(drop_memory) char *allowed_list = read_cpuset(host, cgroups);
    AUTO(drop_memory) char *online_list = host_line(host, "sys/devices/system/cpu/online");
    AUTO(drop_cpus) struct cpus allowed = {0};
    AUTO(drop_cpus) struct cpus online = {0};
    if (!allowed_list)
        return 0;
    bool all = online_list && cpus_parse(allowed_list, &allowed, err) == 0 &&
               cpus_parse(online_list, &online, err) == 0;
    for (size_t i = 0; all && i < online.count; i++)
        all = cpus_has(&allowed, online.ids[i]);
    if (all)
        return 0;
    error_set(err, ERR_DENIED, "it reaches every CPU, and you hold only %.100s", allowed_list);
    return error_hint(err, "take the whole node with --exclusive, or use Slurm's --cpu-freq");
}

static int check_holding(const struct host *host, const struct caller *caller,
                         const struct knob *knob, const struct gpu *gpu, const struct gpus *visible,
                         struct error *err)
{
    AUTO(drop_memory) char *cgroups = host_line(host, "proc/%d/cgroup", caller->pid);
    AUTO(drop_memory) char *our_cgroups = host_line(host, "proc/self/cgroup");
    if (!cgroups || !str_equal(cgroups, our_cgroups)) {
        error_set(err, ERR_DENIED, "sudo has taken rackdyno-knob out of your cgroup");
        return error_hint(err, "keep '!pam_session' in the sudo rule; see docs/knobs.md");
    }
    struct job_id job = caller_job(host, caller);
    bool in_job = job.text[0];
    if (!in_job && find_process(host, is_slurm, NULL)) {
        error_set(err, ERR_DENIED, "Slurm hands out this node, and you are not in a job");
        return error_hint(err, "run it inside a job, or as root");
    }
    /* A job that sees every GPU may own them all, or just not be confined to its own. */
    bool confined = gpu && visible->count + visible->problems.count < gpus_installed(host);
    long other = in_job && !confined ? find_process(host, runs_another_job, job.text) : 0;
    if (other) {
        error_set(err, ERR_DENIED, "job %s shares this node%s", job_of_daemon(host, other).text,
                  gpu ? ", and no cgroup says which GPUs are yours" : "");
        return error_hint(err, "take the whole node with --exclusive, or use Slurm's --%s-freq",
                          gpu ? "gpu" : "cpu");
    }
    if (!gpu && check_all_cpus(host, cgroups, err) < 0)
        return -1;
    if (!gpu)
        return in_job ? 0 : check_unshared(host, caller, NULL, err);
    if (knob->id == KNOB_GPU_POWER_CAP && gpu->twin_address[0] &&
        check_device(host, caller, in_job, gpu->vendor, gpu->twin_address, err) < 0)
        return error_wrap(err, "it covers both dies of the card");
    return check_device(host, caller, in_job, gpu->vendor, gpu->pci_address, err);
}

int caller_check(const struct host *host, const struct caller *caller, const struct knob *knob,
                 const struct gpu *gpu, const struct gpus *visible, struct error *err)
{
    if (caller->restricted && check_holding(host, caller, knob, gpu, visible, err) < 0)
        return error_wrap(err, "%s is not yours to set", knob_label(knob, gpu).text);
    return 0;
}

int caller_check_restore_clock(const struct host *host, const struct caller *caller,
                               double clock_mhz, struct error *err)
{
    if (!caller->restricted || clock_mhz == (double)host_integer(host, 0, RESTORE_CLOCK_FILE))
        return 0;
    error_set(err, ERR_DENIED, "--restore-clock %g would stay for the node's next user", clock_mhz);
    return error_hint(err,
                      "if that is the site's clock, have root write it to /" RESTORE_CLOCK_FILE);
}

bool caller_may_undo(const struct caller *caller, int64_t uid)
{
    return !caller->restricted || uid == caller->uid;
}
