/* What a user who comes through sudo may set, on a fake /proc. */
#include <sys/stat.h>

#include "fake_knobs.h"
#include "knob/change.h"
#include "knob/recovery.h"

#define JOB_CGROUP "/system.slice/slurmstepd.scope/job_7"

enum { CALLER_PID = 500, STEP_PID = 400, STRANGER_UID = 54321 };

static uid_t user(void)
{
    return geteuid() ? geteuid() : 1234;
}

static void add_link(const struct fake_node *node, const char *target, int pid, const char *name)
{
    AUTO(drop_memory) char *path = xformat("proc/%d/%s", pid, name);
    fake_write(node, "", "proc/%d/fd/0", pid); /* makes the folders */
    unlinkat(node->host->root_fd, path, 0);
    assert_int_equal(symlinkat(target, node->host->root_fd, path), 0);
}

static void add_process(const struct fake_node *node, int pid, int parent, uid_t uid,
                        const char *program, const char *title)
{
    AUTO(drop_memory) char *status =
        xformat("Name:\tx\nPPid:\t%d\nUid:\t%u\t0\nGid:\t4000\t4000\nGroups:\t44 109 \nVmPeak:\t1",
                parent, uid);
    fake_write(node, status, "proc/%d/status", pid);
    fake_write(node, title, "proc/%d/cmdline", pid);
    add_link(node, program, pid, "exe");
}

static void set_cgroup(const struct fake_node *node, const char *lines)
{
    fake_write(node, lines, "proc/%d/cgroup", CALLER_PID);
    fake_write(node, lines, "proc/self/cgroup");
}

/* Four GPUs that are open to all, eight CPUs, and the caller in a login shell. */
static struct fake_node workstation(void)
{
    umask(022);
    struct fake_node node = fake_knobs_new();
    assert_int_equal(chmod(node.folder, 0755), 0);
    for (int i = 0; i < 4; i++) {
        AUTO(drop_memory) char *facts = xformat("Model: A100\nDevice Minor: \t %d", 3 - i);
        AUTO(drop_memory) char *device = xformat("dev/nvidia%d", i);
        fake_write(&node, facts, "proc/driver/nvidia/gpus/0000:%xa:00.0/information", i + 1);
        fake_write(&node, "0x10de", "sys/bus/pci/devices/0000:%xa:00.0/vendor", i + 1);
        fake_write(&node, "0x030200", "sys/bus/pci/devices/0000:%xa:00.0/class", i + 1);
        fake_write(&node, "", "%s", device);
        assert_int_equal(fchmodat(node.host->root_fd, device, 0666, 0), 0);
    }
    fake_write(&node, "0-7", FAKE_CPU "/online");
    fake_write(&node, "0-7", "sys/fs/cgroup/cpuset.cpus.effective");
    add_process(&node, CALLER_PID, 1, user(), "/usr/bin/rackdyno", "rackdyno");
    set_cgroup(&node, "0::/user.slice/session-3.scope");
    return node;
}

static void enter_job(const struct fake_node *node)
{
    add_process(node, STEP_PID, 1, 0, "/usr/sbin/slurmstepd", "slurmstepd: [7.batch]");
    add_process(node, CALLER_PID, STEP_PID, user(), "/usr/bin/rackdyno", "rackdyno");
    set_cgroup(node, "0::" JOB_CGROUP "/step_batch/user/task_0");
}

/* Of the first GPU that can be seen, or of the CPUs. */
static int check(const struct fake_node *node, enum knob_id id, struct error *err)
{
    AUTO(drop_gpus) struct gpus gpus = fake_gpus(node);
    bool per_gpu = knobs[id].per_gpu;
    return caller_check(node->host, &(struct caller){true, user(), CALLER_PID}, &knobs[id],
                        per_gpu ? gpus.items : NULL, per_gpu ? &gpus : NULL, err);
}

TEST(a_workstation_is_ours_until_someone_else_uses_it)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = workstation();
    add_process(&node, 90, 1, 113, "/usr/bin/nvidia-persistenced", "");
    add_link(&node, "/dev/nvidia3", 90, "fd/5");
    assert_works(check(&node, KNOB_CPU_CLOCK, &err));
    assert_works(check(&node, KNOB_GPU_CLOCK, &err));
    add_process(&node, 600, 1, STRANGER_UID, "/usr/bin/python", "python");
    add_link(&node, "/dev/nvidia0", 600, "fd/4");
    assert_fails(check(&node, KNOB_CPU_CLOCK, &err), "another user (uid 54321, pid 600)");
    assert_int_equal(err.kind, ERR_DENIED);
    assert_works(check(&node, KNOB_GPU_CLOCK, &err));
    add_link(&node, "/dev/nvidia3", 600, "fd/5");
    assert_fails(check(&node, KNOB_GPU_CLOCK, &err), "is using the GPU");
    assert_works(
        caller_check(node.host, &(struct caller){0}, &knobs[KNOB_CPU_CLOCK], NULL, NULL, &err));
}

TEST(a_gpu_must_be_open_to_the_caller_and_not_just_to_root)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = workstation();
    assert_int_equal(fchmodat(node.host->root_fd, "dev/nvidia3", 0060, 0), 0);
    assert_fails(check(&node, KNOB_GPU_POWER_CAP, &err), "cannot open the device file");
    if (geteuid() == 0) {
        assert_int_equal(fchownat(node.host->root_fd, "dev/nvidia3", 0, 109, 0), 0);
        assert_works(check(&node, KNOB_GPU_POWER_CAP, &err));
    }
}

TEST(slurms_nodes_are_for_jobs)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = workstation();
    setenv("SLURM_JOB_ID", "7", 1);
    setenv("SLURM_JOB_GPUS", "0", 1);
    add_process(&node, 80, 1, 0, "/usr/sbin/slurmd (deleted)", "slurmd");
    assert_fails(check(&node, KNOB_GPU_CLOCK, &err), "not in a job");
    /* A name, a title and a cgroup of the user's choosing make no job. */
    add_process(&node, 410, 1, user(), "/home/me/slurmstepd", "slurmstepd: [7.0]");
    add_process(&node, 420, 410, 0, "/usr/bin/sudo", "slurmstepd: [7.0]");
    add_process(&node, CALLER_PID, 420, user(), "/usr/bin/rackdyno", "rackdyno");
    set_cgroup(&node, "0::/user.slice/user@1234.service/slurm/job_7/step_0");
    assert_fails(check(&node, KNOB_CPU_CLOCK, &err), "not in a job");
    set_cgroup(&node, "0::" JOB_CGROUP "/step_extern");
    assert_works(check(&node, KNOB_CPU_CLOCK, &err));
    fake_write(&node, "0::/user.slice/session-9.scope", "proc/self/cgroup");
    assert_fails(check(&node, KNOB_GPU_CLOCK, &err), "out of your cgroup");
}

TEST(slurm_is_known_by_the_names_that_packages_give_it)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = workstation();
    add_process(&node, 80, 1, 0, "/usr/sbin/slurmdbd", "slurmdbd");
    assert_works(check(&node, KNOB_CPU_CLOCK, &err));
    add_process(&node, 80, 1, 0, "/usr/sbin/slurmd-wlm", "slurmd");
    assert_fails(check(&node, KNOB_CPU_CLOCK, &err), "not in a job");
    add_process(&node, STEP_PID, 1, 0, "/usr/sbin/slurmstepd-wlm", "slurmstepd: [7.0]");
    add_process(&node, CALLER_PID, STEP_PID, user(), "/usr/bin/rackdyno", "rackdyno");
    assert_works(check(&node, KNOB_CPU_CLOCK, &err));
    assert_true(slurm_job_is_here(node.host, "7"));
    add_process(&node, 401, 1, 0, "/usr/sbin/slurmstepd-wlm (deleted)", "slurmstepd: [8.batch]");
    assert_fails(check(&node, KNOB_CPU_CLOCK, &err), "job 8 shares this node");
}

TEST(the_cpus_are_for_a_job_that_has_them_all)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = workstation();
    enter_job(&node);
    add_process(&node, 401, 1, 0, "/usr/sbin/slurmstepd", "slurmstepd: [7.extern]");
    fake_write(&node, "0-1", "sys/fs/cgroup" JOB_CGROUP "/step_batch/cpuset.cpus.effective");
    assert_works(check(&node, KNOB_CPU_BOOST, &err));
    fake_write(&node, "0-3", "sys/fs/cgroup" JOB_CGROUP "/cpuset.cpus.effective");
    assert_fails(check(&node, KNOB_CPU_BOOST, &err), "you hold only 0-3");
    set_cgroup(&node, "5:cpuset:/slurm/uid_1/job_7/step_0\n0::/system.slice/slurmd.service");
    fake_write(&node, "4-7", "sys/fs/cgroup/cpuset/slurm/uid_1/job_7/cpuset.cpus");
    assert_fails(check(&node, KNOB_CPU_BOOST, &err), "you hold only 4-7");
}

TEST(beside_another_job_only_confined_gpus_are_ours)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = workstation();
    enter_job(&node);
    assert_works(check(&node, KNOB_GPU_CLOCK, &err));
    add_process(&node, 700, 1, 0, "/usr/sbin/slurmstepd", "slurmstepd: [71.0]");
    assert_fails(check(&node, KNOB_GPU_CLOCK, &err), "job 71 shares this node");
    setenv("FAKE_NVML_CGROUP", "2", 1);
    assert_works(check(&node, KNOB_GPU_CLOCK, &err));
    assert_fails(check(&node, KNOB_CPU_CLOCK, &err), "job 71 shares this node");
}

TEST(a_restore_clock_must_be_the_sites)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = workstation();
    struct caller caller = {true, user(), CALLER_PID};
    assert_fails(caller_check_restore_clock(node.host, &caller, 1200, &err), "next user");
    fake_write(&node, "1200", "etc/rackdyno/restore-clock");
    assert_works(caller_check_restore_clock(node.host, &caller, 1200, &err));
    assert_fails(caller_check_restore_clock(node.host, &caller, 210, &err), "next user");
}

static size_t left_after(const struct fake_node *node, uid_t uid, bool all)
{
    AUTO(drop_json) json_t *reports = json_array();
    struct caller caller = {true, uid, CALLER_PID};
    recovery_run(node->host, &(struct recovery){&caller, all, NULL, NAN}, reports);
    return fake_journal_size(node);
}

TEST(a_setting_is_for_its_setter_to_undo_or_ends_with_its_job)
{
    struct error err;
    AUTO(drop_fake_node) struct fake_node node = workstation();
    enter_job(&node);
    AUTO(drop_entry) struct entry entry = {0};
    assert_works(knob_journal_prepare(node.host, &err));
    assert_works(entry_begin(node.host, &knobs[KNOB_CPU_CLOCK], NULL, &entry, &err));
    entry.left_value = 2000;
    entry.setter = (struct party){.uid = user(), .job = "7"};
    assert_works(entry_apply(node.host, &entry, 2000, &err));
    assert_int_equal(left_after(&node, STRANGER_UID, true), 1);
    assert_int_equal(left_after(&node, user(), false), 1);
    assert_int_equal(left_after(&node, user(), true), 0);
    assert_works(entry_apply(node.host, &entry, 2000, &err));
    unlinkat(node.host->root_fd, "proc/400/exe", 0);
    assert_int_equal(left_after(&node, STRANGER_UID, false), 0);
    assert_int_equal(host_integer(node.host, 0, FAKE_POLICY "0/scaling_max_freq"), 3000000);
}

RUN_TESTS(CASE(a_workstation_is_ours_until_someone_else_uses_it),
          CASE(a_gpu_must_be_open_to_the_caller_and_not_just_to_root),
          CASE(slurms_nodes_are_for_jobs), CASE(slurm_is_known_by_the_names_that_packages_give_it),
          CASE(the_cpus_are_for_a_job_that_has_them_all),
          CASE(beside_another_job_only_confined_gpus_are_ours),
          CASE(a_restore_clock_must_be_the_sites),
          CASE(a_setting_is_for_its_setter_to_undo_or_ends_with_its_job))
