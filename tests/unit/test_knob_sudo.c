/* The way through sudo, as a user who is not root, with a stand-in that keeps to the fake tree. */
#include <sys/stat.h>

#include "base/file.h"
#include "fake_knobs.h"
#include "fake_meters.h"
#include "job/readiness.h"
#include "knob/guardian.h"
#include "knob/hold.h"

#define ENERGY "sys/class/powercap/intel-rapl:%s/energy_uj"
#define INSTALLED "usr/local/sbin/rackdyno-knob"

enum { USER_UID = 65534 };

struct site {
    struct fake_node node;
    char *old_path;
};

static void become_user(bool user)
{
    if (getuid() == 0)
        assert_int_equal(seteuid(user ? USER_UID : 0), 0);
}

static void drop_site(struct site *site)
{
    become_user(false);
    setenv("PATH", site->old_path, 1);
    free(site->old_path);
    drop_fake_node(&site->node);
}

static void add_program(const struct fake_node *node, const char *path, const char *script)
{
    fake_write(node, script, "%s", path);
    assert_int_equal(fchmodat(node->host->root_fd, path, 0755, 0), 0);
}

/* Where the tests run as root, the shell goes back to the real user id, as sudo would. */
static struct site site_new(bool granted)
{
    umask(022);
    struct site site = {fake_knobs_new(), xstrdup(getenv("PATH"))};
    const char *folder = site.node.folder;
    assert_int_equal(chmod(folder, 0755), 0);
    AUTO(drop_memory) char *program = path_beside_program("rackdyno-knob");
    AUTO(drop_memory) char *grant =
        xformat("RACKDYNO_SYSROOT='%s' exec '%s' \"$3\"", folder, program);
    AUTO(drop_memory) char *script =
        xformat("#!/bin/sh\necho \"$1 ${2##*/} $3\" >>'%s/sudo.log'\n%s", folder,
                granted ? grant : "echo 'sudo: a password is required' >&2; exit 1");
    add_program(&site.node, "bin/sudo", script);
    AUTO(drop_memory) char *path = xformat("%s/bin:%s", folder, site.old_path);
    setenv("PATH", path, 1);
    unsetenv("RACKDYNO_NVML");
    site.node.host->faked = false;
    return site;
}

static void assert_sudo_log(const struct site *site, const char *expected)
{
    AUTO(drop_memory) char *log = host_line(site->node.host, "sudo.log");
    assert_string_equal(log ? log : "", expected);
}

static void add_closed_zone(const struct site *site, const char *zone, const char *name)
{
    AUTO(drop_memory) char *path = xformat(ENERGY, zone + 1);
    fake_zone(&site->node, zone, name, "262143328850");
    assert_int_equal(fchmodat(site->node.host->root_fd, path, getuid() ? 0200 : 0400, 0), 0);
}

TEST(a_refusal_names_the_rule_and_fakes_never_reach_sudo)
{
    struct error err;
    AUTO(drop_site) struct site site = site_new(false);
    AUTO(drop_knob_hold) struct knob_hold *hold = NULL;
    add_closed_zone(&site, ":0", "package-0");
    add_program(&site.node, INSTALLED, "");
    become_user(true);
    const char *variables[] = {"RACKDYNO_NVML", "RACKDYNO_SYSROOT"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        AUTO(drop_meters) struct meters meters = {0};
        setenv(variables[i], site.node.folder, 1);
        assert_fails(meter_try(&rapl_meter, site.node.host, NULL, &meters, &err), "denied");
        unsetenv(variables[i]);
    }
    assert_sudo_log(&site, "");
    assert_fails(knob_hold_open(site.node.host, "test", &hold, &err), "a password is required");
    assert_int_equal(err.kind, ERR_DENIED);
    assert_contains(err.hint, "sudo rule");
    assert_sudo_log(&site, "-n rackdyno-knob serve");
}

TEST(closed_counters_come_through_the_helper)
{
    if (getuid() != 0)
        skip();
    struct error err;
    AUTO(drop_site) struct site site = site_new(true);
    add_closed_zone(&site, ":0", "package-0-die-0");
    add_closed_zone(&site, ":0:0", "dram");
    add_closed_zone(&site, ":1", "package-0-die-1");
    add_program(&site.node, INSTALLED, "");
    become_user(true);
    AUTO(drop_meters) struct meters meters = {0};
    assert_works(meter_try(&rapl_meter, site.node.host, NULL, &meters, &err));
    become_user(false);
    struct reading readings[3];
    for (uint64_t i = 0; i < 3; i++) {
        fake_energy(&site.node, ":0", i * 5000000);
        fake_energy(&site.node, ":0:0", i * 1000000);
        fake_energy(&site.node, ":1", i * 5000000);
        assert_works(rapl_meter.read(meters.items, (int64_t)i + 1, readings, &err));
    }
    assert_near(readings[0].energy_j, 10, 0);
    assert_near(readings[1].energy_j, 2, 0);
    assert_true(!readings[0].mirrored && readings[2].mirrored);
    assert_sudo_log(&site, "-n rackdyno-knob rapl");
}

TEST(sudo_is_asked_for_counters_only_with_the_rule_and_refuses_only_once)
{
    AUTO(drop_site) struct site site = site_new(false);
    add_closed_zone(&site, ":0", "package-0");
    for (int attempt = 0; attempt < 3; attempt++) {
        struct error err;
        AUTO(drop_meters) struct meters meters = {0};
        become_user(true);
        assert_fails(meter_try(&rapl_meter, site.node.host, NULL, &meters, &err), "energy_uj");
        assert_contains(err.hint, "sudo rule");
        assert_sudo_log(&site, attempt ? "-n rackdyno-knob rapl" : "");
        become_user(false);
        add_program(&site.node, INSTALLED, "");
    }
}

static const json_t *find_check(const json_t *report, const char *name)
{
    const json_t *checks = json_object_get(report, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++)
        if (str_equal(json_get_text(json_array_get(checks, i), "name"), name))
            return json_array_get(checks, i);
    return NULL;
}

/* rackdyno-knob refuses a fake tree under sudo, so here this program is the guardian. */
TEST(a_user_holds_a_knob_through_a_guardian_that_is_root)
{
    if (getuid() != 0)
        skip();
    struct error err;
    AUTO(drop_site) struct site site = site_new(true);
    const struct fake_node *node = &site.node;
    AUTO(drop_memory) char *program = path_beside_program("test_knob_sudo");
    AUTO(drop_memory) char *script =
        xformat("#!/bin/sh\nRACKDYNO_SYSROOT='%s' exec '%s' serve", node->folder, program);
    add_program(node, "bin/sudo", script);
    fake_write(node, "0::/", "proc/%d/cgroup", getpid());
    fake_write(node, "0::/", "proc/self/cgroup");
    setenv("SLURM_JOB_ID", "1", 1); /* a job with no GPU, so that doctor looks for no driver */
    for (int installed = 0; installed <= 1; installed++) {
        become_user(true);
        AUTO(drop_json) json_t *report = readiness_report(node->host);
        assert_contains(
            json_get_text(find_check(report, "cpu-boost"), installed ? "detail" : "remedy"),
            installed ? "through sudo" : "sudo rule");
        become_user(false);
        add_program(node, INSTALLED, "");
    }
    become_user(true);
    AUTO(drop_knob_hold) struct knob_hold *hold = NULL;
    assert_works(knob_hold_open(node->host, "test", &hold, &err));
    assert_works(knob_hold_set(hold, &knobs[KNOB_CPU_CLOCK], NULL, 2000, &err));
    assert_int_equal(host_integer(node->host, 0, FAKE_POLICY "0/scaling_max_freq"), 2000000);
    assert_fails(knob_hold_restore_clock(hold, 900, &err), "next user");
    become_user(false);
    fake_write(node, "Name:\tx\nUid:\t4321", "proc/77/status");
    assert_fails(knob_hold_set(hold, &knobs[KNOB_CPU_BOOST], NULL, 0, &err), "another user");
    assert_works(knob_hold_close(hold, &err));
    assert_int_equal(host_integer(node->host, 0, FAKE_POLICY "0/scaling_max_freq"), 3000000);
}

int main(int argc, char **argv)
{
    if (argc == 2 && str_equal(argv[1], "serve")) {
        struct error err;
        AUTO(drop_host) struct host *host = NULL;
        return host_open(&host, &err) < 0 || !host->faked ||
               guardian_serve(host, (struct caller){.restricted = true, .uid = USER_UID}, &err) < 0;
    }
    const struct CMUnitTest tests[] = {
        CASE(a_refusal_names_the_rule_and_fakes_never_reach_sudo),
        CASE(closed_counters_come_through_the_helper),
        CASE(a_user_holds_a_knob_through_a_guardian_that_is_root),
        CASE(sudo_is_asked_for_counters_only_with_the_rule_and_refuses_only_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
