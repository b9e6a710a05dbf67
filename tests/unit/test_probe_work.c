/* The kernels, their checks, and the team that times them. */
#include "support.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "probe/cpu_probe.h"
#include "probe/flops_work.h"
#include "probe/triad_work.h"

/* A step and a bit, so that a pass ends with a short step. */
enum { ELEMENTS = 64 * 1024 + 3 * TRIAD_BLOCK };

/* What the check says after some steps on this thread. */
static char *run_steps(const struct workload *workload, int steps, uint64_t *work)
{
    struct error err;
    void *own = NULL;
    assert_works(workload->begin(workload->shared, &own, &err));
    *work = 0;
    for (int i = 0; i < steps; i++)
        *work += workload->step(own);
    return workload->end(own);
}

TEST(every_usable_kernel_passes_its_check)
{
    for (const struct kernels *const *set = kernel_sets; *set; set++) {
        if (!(*set)->supported()) {
            print_message("%s is not tested: this CPU lacks it\n", (*set)->isa);
            continue;
        }
        uint64_t work;
        struct triad_work arrays = {*set, ELEMENTS};
        struct workload triad = triad_workload(&arrays);
        assert_null(run_steps(&triad, 5, &work));
        assert_null(run_steps(&triad, 6, &work));
        assert_int_equal(work, 3 * 32 * ELEMENTS);

        struct flops_work values;
        struct workload flops = flops_workload(*set, &values);
        assert_null(run_steps(&flops, 2, &work));
        for (size_t i = 0; i < (*set)->flops_width; i++)
            assert_true(isfinite(values.expected[i])); /* infinity would hide any fault */
    }
}

/* These kernels go wrong on one call only, so a check of the last result alone would pass. */
static enum fault { BE_A_LITTLE_OFF, DO_LESS, DO_NOTHING, GIVE_NAN, FAULT_COUNT } fault;
static int calls_to_fault;
static uint64_t operations;

static void spoil(double *value)
{
    if (fault == BE_A_LITTLE_OFF)
        *value = nextafter(*value, INFINITY) + 1;
    else if (fault == GIVE_NAN)
        *value = NAN;
}

static void faulty_triad(double *a, const double *b, const double *c, const double *d, size_t count)
{
    bool now = --calls_to_fault == 0;
    if (now && fault == DO_NOTHING)
        return;
    plain_kernels.triad(a, b, c, d, now && fault == DO_LESS ? count - TRIAD_BLOCK : count);
    if (now)
        spoil(&a[count - 1]);
}

static void faulty_flops(double *values, double gain, size_t rounds)
{
    bool now = --calls_to_fault == 0;
    operations += 2 * plain_kernels.flops_width * rounds;
    if (now && fault == DO_NOTHING)
        return;
    plain_kernels.flops(values, gain, now && fault == DO_LESS ? rounds - 1 : rounds);
    if (now)
        spoil(&values[plain_kernels.flops_width - 1]);
}

static struct kernels faulty_kernels(void)
{
    struct kernels kernels = plain_kernels;
    kernels.triad = faulty_triad;
    kernels.flops = faulty_flops;
    return kernels;
}

TEST(one_faulty_step_fails_the_check)
{
    struct kernels kernels = faulty_kernels();
    struct triad_work arrays = {&kernels, ELEMENTS};
    struct flops_work values;
    struct workload triad = triad_workload(&arrays);
    struct workload flops = flops_workload(&kernels, &values);
    for (fault = 0; fault < FAULT_COUNT; fault++) {
        for (int step = 1; step <= 7; step++) {
            uint64_t work;
            calls_to_fault = step;
            AUTO(drop_memory) char *triad_wrong = run_steps(&triad, 7, &work);
            assert_non_null(triad_wrong);
            assert_contains(triad_wrong, "elements were wrong");

            calls_to_fault = step;
            operations = 0;
            AUTO(drop_memory) char *flops_wrong = run_steps(&flops, 7, &work);
            assert_non_null(flops_wrong);
            assert_contains(flops_wrong, "1 of 7 results were wrong");
            assert_int_equal(work, operations);
        }
    }
}

static struct cpu_setup on_allowed_cpus(size_t threads)
{
    struct error err;
    AUTO(drop_cpus) struct cpus allowed = {0};
    assert_works(cpus_allowed(&allowed, &err));
    struct cpu_setup setup = {.kernels = &plain_kernels};
    for (size_t i = 0; i < threads; i++)
        cpus_add(&setup.cpus, allowed.ids[i % allowed.count]);
    return setup;
}

static int run_faulty(const struct probe_request *request, struct probe_result *result,
                      struct error *err)
{
    AUTO(drop_cpu_setup) struct cpu_setup setup = on_allowed_cpus(1);
    struct kernels kernels = faulty_kernels();
    struct flops_work values;
    struct workload workload = flops_workload(&kernels, &values);
    metrics_add(&result->metrics, "early", 1, NULL, BETTER_HIGHER);
    return cpu_probe_measure(&setup, &workload, request->duration_ns, "flops", "GFLOP/s", result,
                             err);
}

TEST(wrong_arithmetic_gives_a_reason_and_no_figure)
{
    struct error err;
    const struct probe_ops probe = {.name = "faulty", .run = run_faulty};
    struct probe_request request = {.duration_ns = 10 * NS_PER_MS};
    AUTO(drop_probe_result) struct probe_result result = {0};
    fault = BE_A_LITTLE_OFF;
    calls_to_fault = 1;
    assert_works(probe_run(&probe, &request, &result, &err));
    AUTO(drop_json) json_t *answer = probe_result_to_json(&probe, &result);
    assert_true(json_is_false(json_object_get(answer, "valid")));
    assert_contains(json_get_text(answer, "reason"), "wrong arithmetic on CPU");
    assert_int_equal(json_array_size(json_object_get(answer, "metrics")), 0);
    assert_null(json_object_get(result.details, "per_thread"));
}

/* Threads that sleep and report the time as their work, so a busy machine changes little.
 * The first to begin claims only a quarter of it. */
struct sleeper {
    bool slow;
    int cpu;
};
static atomic_int begun, ended;
static int failing_begin;

static int sleeper_begin(const void *shared, void **out, struct error *err)
{
    (void)shared;
    int number = ++begun;
    if (number == failing_begin)
        return error_set(err, ERR_SYSTEM, "no memory for this one");
    struct sleeper *sleeper = xcalloc(1, sizeof *sleeper);
    *sleeper = (struct sleeper){number == 1, sched_getcpu()};
    if (sleeper->slow)
        clock_sleep_ns(100 * NS_PER_MS); /* set-up must not be timed */
    *out = sleeper;
    return 0;
}

static uint64_t sleeper_step(void *opaque)
{
    const struct sleeper *sleeper = opaque;
    int64_t before_ns = clock_mono_ns();
    clock_sleep_ns(NS_PER_MS);
    return (uint64_t)(clock_mono_ns() - before_ns) / (sleeper->slow ? 4 : 1);
}

static char *sleeper_end(void *opaque)
{
    AUTO(drop_memory) struct sleeper *sleeper = opaque;
    AUTO(drop_cpus) struct cpus allowed = {0};
    struct error err;
    ended++;
    bool pinned = cpus_allowed(&allowed, &err) == 0 && allowed.count == 1 &&
                  (int)allowed.ids[0] == sleeper->cpu;
    return pinned ? NULL : xstrdup("not pinned");
}

static const struct workload sleepers = {NULL, sleeper_begin, sleeper_step, sleeper_end};

TEST(a_slow_thread_shows_and_only_the_window_counts)
{
    struct error err;
    AUTO(drop_cpu_setup) struct cpu_setup setup = on_allowed_cpus(3);
    AUTO(drop_probe_result) struct probe_result result = {.details = json_object()};
    begun = failing_begin = 0;
    assert_works(cpu_probe_measure(&setup, &sleepers, 500 * NS_PER_MS, "sum", "x", &result, &err));
    assert_null(result.invalid);
    assert_true(json_get_number(result.details, "elapsed_s") >= 0.5);
    double sum = result.metrics.items[0].value;
    assert_true(sum > 1.6 && sum <= 2.25); /* more would mean that the warm-up was counted */
    assert_near(metrics_find(&result.metrics, "slowest_thread")->value, 0.2, 0.05);
    assert_contains(result.warnings.items[0], "ran for only");
}

TEST(a_thread_that_cannot_begin_ends_the_team)
{
    AUTO(drop_cpu_setup) struct cpu_setup setup = on_allowed_cpus(3);
    for (failing_begin = 1; failing_begin <= 3; failing_begin++) {
        struct error err;
        AUTO(drop_team_tally) struct team_tally tally = {0};
        begun = ended = 0;
        assert_fails(team_run(&setup.cpus, &sleepers, NS_PER_H, &tally, &err), "no memory for");
        assert_int_equal(ended, 2);
    }
}

RUN_TESTS(CASE(every_usable_kernel_passes_its_check), CASE(one_faulty_step_fails_the_check),
          CASE(wrong_arithmetic_gives_a_reason_and_no_figure),
          CASE(a_slow_thread_shows_and_only_the_window_counts),
          CASE(a_thread_that_cannot_begin_ends_the_team))
