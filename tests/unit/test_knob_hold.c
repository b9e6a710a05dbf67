/* Holds, with the real guardian. */
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "fake_knobs.h"
#include "knob/hold.h"
#include "knob/journal.h"

#define GPU_CLOCK (&knobs[KNOB_GPU_CLOCK])
#define GPU_CAP (&knobs[KNOB_GPU_POWER_CAP])
#define CPU_CLOCK (&knobs[KNOB_CPU_CLOCK])

#define NODE_WITH_GPUS                                                                             \
    AUTO(drop_fake_node) struct fake_node node = fake_knobs_new();                                 \
    AUTO(drop_gpus) struct gpus gpus = fake_gpus(&node);                                           \
    AUTO(drop_knob_hold) struct knob_hold *hold __attribute__((unused)) = NULL;                    \
    struct error err __attribute__((unused))

static int64_t max_khz(const struct fake_node *node)
{
    return host_integer(node->host, 0, FAKE_POLICY "1/scaling_max_freq");
}

static void assert_as_found(const struct fake_node *node)
{
    assert_near(fake_lock_mhz(node, 0), 0, 0);
    assert_near(fake_limit_w(node, 0), 400, 0);
    assert_int_equal(max_khz(node), 3000000);
    assert_int_equal(fake_journal_size(node), 0);
}

static void await_restored(const struct fake_node *node)
{
    int64_t deadline_ns = clock_mono_ns() + 20 * NS_PER_S;
    while (fake_journal_size(node) && clock_mono_ns() < deadline_ns)
        clock_sleep_ns(5 * NS_PER_MS);
    assert_as_found(node);
}

static int set_three(struct knob_hold *hold, const struct gpu *gpu, struct error *err)
{
    return knob_hold_set(hold, GPU_CLOCK, gpu, 900, err) ||
                   knob_hold_set(hold, GPU_CAP, gpu, 250, err) ||
                   knob_hold_set(hold, CPU_CLOCK, NULL, 2000, err)
               ? -1
               : 0;
}

struct owner {
    pid_t pid, guardian;
};

/* A process that leads a group, holds three knobs, and has a child with all its descriptors. */
static struct owner start_owner(const struct fake_node *node, const struct gpu *gpu)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct owner owner = {.pid = fork()};
    if (owner.pid == 0) {
        struct knob_hold *hold;
        struct error err;
        setpgid(0, 0);
        if (knob_hold_open(node->host, "the owner", &hold, &err) < 0 ||
            set_three(hold, gpu, &err) < 0)
            _exit(1);
        pid_t guardian = knob_hold_pid(hold);
        if (fork() == 0 || write(ends[1], &guardian, sizeof guardian) > 0)
            clock_sleep_ns(NS_PER_MIN);
        _exit(1);
    }
    close(ends[1]);
    assert_int_equal(read(ends[0], &owner.guardian, sizeof owner.guardian), sizeof owner.guardian);
    close(ends[0]);
    assert_near(fake_lock_mhz(node, 0), 900, 0);
    return owner;
}

static void end_owner(struct owner owner)
{
    kill(-owner.pid, SIGKILL);
    waitpid(owner.pid, NULL, 0);
}

TEST(sets_resets_and_restores)
{
    NODE_WITH_GPUS;
    assert_works(knob_hold_open(node.host, "test", &hold, &err));
    assert_works(set_three(hold, gpus.items, &err));
    assert_near(fake_lock_mhz(&node, 0), 900, 0);
    assert_near(fake_limit_w(&node, 0), 250, 0);
    assert_near(fake_lock_mhz(&node, 1), 0, 0);
    assert_int_equal(max_khz(&node), 2000000);
    assert_fails(knob_hold_set(hold, GPU_CLOCK, gpus.items, 901, &err), "900 MHz and 915 MHz");
    assert_int_equal(err.kind, ERR_INPUT);
    assert_fails(knob_hold_set(hold, GPU_CAP, gpus.items, NAN, &err), "not a value");
    assert_works(knob_hold_reset(hold, GPU_CLOCK, gpus.items, &err));
    assert_near(fake_lock_mhz(&node, 0), 0, 0);
    assert_int_equal(fake_journal_size(&node), 3);
    assert_works(knob_hold_close(hold, &err));
    assert_as_found(&node);
    assert_fails(knob_hold_claim(hold, CPU_CLOCK, NULL, &err), "given up");
}

TEST(a_claim_alone_touches_nothing)
{
    NODE_WITH_GPUS;
    assert_works(knob_hold_open(node.host, "test", &hold, &err));
    assert_works(knob_hold_claim(hold, GPU_CLOCK, gpus.items, &err));
    assert_works(knob_hold_reset(hold, GPU_CLOCK, gpus.items, &err));
    assert_works(knob_hold_close(hold, &err));
    AUTO(drop_memory) char *log = host_line(node.host, "cards/GPU-local-0.log");
    assert_null(log);
}

TEST(an_owner_that_is_killed_is_undone_while_its_child_lives)
{
    NODE_WITH_GPUS;
    struct owner owner = start_owner(&node, gpus.items);
    kill(owner.pid, SIGKILL);
    await_restored(&node);
    end_owner(owner);
}

TEST(the_guardian_outlives_the_owners_group)
{
    NODE_WITH_GPUS;
    struct owner owner = start_owner(&node, gpus.items);
    kill(owner.guardian, SIGTERM);
    end_owner(owner);
    await_restored(&node);
}

TEST(a_live_owner_keeps_its_knobs_even_without_a_guardian)
{
    NODE_WITH_GPUS;
    struct owner owner = start_owner(&node, gpus.items);
    kill(owner.guardian, SIGKILL);
    AUTO(drop_json) json_t *reports = json_array();
    assert_works(knob_hold_open(node.host, "test", &hold, &err));
    assert_works(knob_hold_recover(hold, true, NULL, reports, &err));
    assert_string_equal(json_get_text(json_array_get(reports, 2), "action"), "kept");
    assert_fails(knob_hold_set(hold, GPU_CLOCK, gpus.items, 600, &err), "held by 'the owner'");
    assert_fails(knob_hold_take_over(hold, CPU_CLOCK, NULL, &err), "held by 'the owner'");
    assert_works(knob_hold_claim(hold, GPU_CLOCK, &gpus.items[1], &err));
    assert_near(fake_lock_mhz(&node, 0), 900, 0);

    /* The old value that we now save must be the one from before that owner. */
    end_owner(owner);
    assert_int_equal(max_khz(&node), 2000000);
    assert_works(knob_hold_set(hold, CPU_CLOCK, NULL, 1500, &err));
    assert_works(knob_hold_close(hold, &err));
    assert_int_equal(max_khz(&node), 3000000);
    assert_near(fake_lock_mhz(&node, 0), 900, 0);
    drop_knob_hold(&hold);
    assert_works(knob_hold_open(node.host, "test", &hold, &err));
    assert_as_found(&node);
}

TEST(closing_restores_after_the_guardian_has_died)
{
    NODE_WITH_GPUS;
    assert_works(knob_hold_open(node.host, "test", &hold, &err));
    assert_works(set_three(hold, gpus.items, &err));
    kill(knob_hold_pid(hold), SIGKILL);
    assert_fails(knob_hold_set(hold, CPU_CLOCK, NULL, 1500, &err), "has ended");
    assert_works(knob_hold_close(hold, &err));
    assert_as_found(&node);
}

TEST(a_wiped_journal_costs_a_live_guardian_nothing)
{
    NODE_WITH_GPUS;
    assert_works(knob_hold_open(node.host, "test", &hold, &err));
    assert_works(set_three(hold, gpus.items, &err));
    AUTO(drop_memory) char *folder = path_join(node.folder, JOURNAL_FOLDER);
    file_remove(folder);
    assert_fails(knob_hold_set(hold, GPU_CLOCK, gpus.items, 600, &err), JOURNAL_FOLDER);
    assert_near(fake_lock_mhz(&node, 0), 900, 0);
    assert_works(knob_hold_close(hold, &err));
    assert_as_found(&node);
}

TEST(a_clock_can_return_to_the_sites_lock)
{
    NODE_WITH_GPUS;
    assert_works(knob_hold_open(node.host, "test", &hold, &err));
    assert_works(knob_hold_restore_clock(hold, 1201, &err));
    assert_fails(knob_hold_claim(hold, GPU_CLOCK, gpus.items, &err), "--restore-clock");
    assert_works(knob_hold_restore_clock(hold, 1200, &err));
    assert_works(knob_hold_set(hold, GPU_CLOCK, gpus.items, 900, &err));
    assert_works(knob_hold_close(hold, &err));
    assert_near(fake_lock_mhz(&node, 0), 1200, 0);
}

/* Three settings and two restorations, of which the guardian repeats one that fails. */
TEST(whichever_setter_fails_nothing_is_left)
{
    for (int call = 1; call <= 5; call++) {
        NODE_WITH_GPUS;
        setenv("FAKE_NVML_FAIL_SET", (char[]){(char)('0' + call), '\0'}, 1);
        assert_works(knob_hold_open(node.host, "test", &hold, &err));
        bool failed = set_three(hold, gpus.items, &err) < 0 ||
                      knob_hold_set(hold, GPU_CLOCK, gpus.items, 600, &err) < 0;
        assert_int_equal(failed, call <= 3);
        assert_near(fake_lock_mhz(&node, 0), call == 1 ? 0 : call <= 3 ? 900 : 600, 0);
        assert_works(knob_hold_close(hold, &err));
        assert_as_found(&node);
    }
}

TEST(what_cannot_be_restored_stays_in_the_journal)
{
    NODE_WITH_GPUS;
    setenv("FAKE_NVML_FAIL_SET", "2,3", 1);
    assert_works(knob_hold_open(node.host, "test", &hold, &err));
    assert_works(knob_hold_set(hold, GPU_CLOCK, gpus.items, 900, &err));
    assert_fails(knob_hold_close(hold, &err), "cannot restore gpu-clock of GPU 0");
    assert_contains(err.hint, "knob restore");
    drop_knob_hold(&hold);
    assert_works(knob_hold_open(node.host, "test", &hold, &err));
    assert_as_found(&node);
}

TEST(only_our_own_whole_gpus_can_be_set)
{
    NODE_WITH_GPUS;
    setenv("CUDA_VISIBLE_DEVICES", "1,2,3", 1);
    setenv("FAKE_NVML_MIG", "1", 1);
    setenv("FAKE_NVML_DENY_SET", "2", 1);
    setenv("FAKE_NVML_FORGET", "3", 1);
    assert_works(knob_hold_open(node.host, "test", &hold, &err));
    assert_fails(knob_hold_set(hold, GPU_CLOCK, &gpus.items[0], 900, &err), "not one of your GPUs");
    assert_fails(knob_hold_set(hold, GPU_CLOCK, &gpus.items[1], 900, &err), "MIG");
    assert_fails(knob_hold_set(hold, GPU_CLOCK, &gpus.items[2], 900, &err), "permission denied");
    assert_fails(knob_hold_set(hold, GPU_CAP, &gpus.items[3], 200, &err), "reads 400 W");
    assert_works(knob_hold_close(hold, &err));
    assert_as_found(&node);
}

RUN_TESTS(CASE(sets_resets_and_restores), CASE(a_claim_alone_touches_nothing),
          CASE(an_owner_that_is_killed_is_undone_while_its_child_lives),
          CASE(the_guardian_outlives_the_owners_group),
          CASE(a_live_owner_keeps_its_knobs_even_without_a_guardian),
          CASE(closing_restores_after_the_guardian_has_died),
          CASE(a_wiped_journal_costs_a_live_guardian_nothing),
          CASE(a_clock_can_return_to_the_sites_lock), CASE(whichever_setter_fails_nothing_is_left),
          CASE(what_cannot_be_restored_stays_in_the_journal),
          CASE(only_our_own_whole_gpus_can_be_set))
