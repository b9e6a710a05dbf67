#include "knob/effect.h"
#include "support.h"

#define NONE KNOB_EFFECT_NONE
#define SEEN KNOB_EFFECT_SEEN
#define UNKNOWN KNOB_EFFECT_UNKNOWN

static json_t *add_meter(json_t *telemetry, const char *id, double clock_mhz, double power_w)
{
    json_t *meter = json_append_object(json_object_get(telemetry, "meters"));
    json_put_text(meter, "id", id);
    json_put_bool(meter, "in_total", true);
    json_put_number(meter, "clock_mhz", clock_mhz);
    json_put_number(meter, "mean_power_w", power_w);
    return meter;
}

/* A run in which the knob's own quantity was `measured`. */
static json_t *run(enum knob_id id, double measured, double elapsed_s, double util_pct)
{
    json_t *telemetry = json_object();
    json_put_array(telemetry, "meters");
    json_put_number(telemetry, "elapsed_s", elapsed_s);
    json_put_number(telemetry, "cpu_util_pct", util_pct);
    json_put_number(telemetry, "clock_mhz", measured);
    add_meter(telemetry, knobs[id].per_gpu ? "nvml/GPU-a" : "rapl/package-0",
              knobs[id].per_gpu ? measured : NAN, measured);
    return telemetry;
}

TEST(one_device)
{
    const struct {
        enum knob_id id;
        enum knob_effect effect;
        double asked, measured, by_default, elapsed_s, util_pct;
    } cases[] = {
        {KNOB_GPU_CLOCK, SEEN, 900, 900, 1410, 30, 0},
        {KNOB_GPU_CLOCK, SEEN, 900, 915, NAN, 30, 0},
        {KNOB_GPU_CLOCK, SEEN, 1410, 1410, 1410, 30, 0},
        {KNOB_GPU_CLOCK, NONE, 900, 1410, NAN, 0.2, 0},
        {KNOB_GPU_CLOCK, NONE, 900, 1300, 1410, 30, 0},
        {KNOB_GPU_CLOCK, NONE, 1335, 1410, 1410, 30, 0},
        {KNOB_GPU_CLOCK, UNKNOWN, 1395, 1410, 1410, 30, 0},
        {KNOB_GPU_CLOCK, UNKNOWN, 2100, 1740, 1740, 30, 0},
        {KNOB_GPU_CLOCK, UNKNOWN, 210, 345, 1980, 30, 0},
        {KNOB_GPU_CLOCK, UNKNOWN, 900, NAN, 1410, 30, 0},
        {KNOB_GPU_POWER_CAP, SEEN, 250, 256, 400, 30, 0},
        {KNOB_GPU_POWER_CAP, NONE, 250, 398, NAN, 30, 0},
        {KNOB_GPU_POWER_CAP, NONE, 250, 398, 400, 1, 0},
        {KNOB_GPU_POWER_CAP, UNKNOWN, 250, 300, NAN, 0.3, 0},
        {KNOB_GPU_POWER_CAP, UNKNOWN, 250, 150, 150, 30, 0},
        {KNOB_GPU_POWER_CAP, UNKNOWN, 100, 140, 500, 30, 0},
        {KNOB_CPU_CLOCK, SEEN, 2000, 2010, 3000, 30, 99},
        {KNOB_CPU_CLOCK, NONE, 2000, 3000, NAN, 30, 99},
        {KNOB_CPU_CLOCK, NONE, 2000, 3000, 3000, 30, 60},
        {KNOB_CPU_CLOCK, UNKNOWN, 1200, 2400, 2410, 30, 2},
        {KNOB_CPU_CLOCK, UNKNOWN, 1200, 1700, NAN, 30, 60},
        {KNOB_CPU_CLOCK, UNKNOWN, 3500, 2600, 2600, 30, 99},
        {KNOB_CPU_POWER_CAP, NONE, 150, 250, NAN, 30, 99},
        {KNOB_CPU_POWER_CAP, UNKNOWN, 150, 250, NAN, 2, 99},
        {KNOB_CPU_BOOST, SEEN, 0, 2400, 3000, 30, 99},
        {KNOB_CPU_BOOST, UNKNOWN, 0, 2400, 2400, 30, 99},
        {KNOB_CPU_BOOST, UNKNOWN, 1, 3000, NAN, 30, 99},
        {KNOB_CPU_UNCORE, UNKNOWN, 1200, 3000, 3000, 30, 99},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        enum knob_id id = cases[i].id;
        AUTO(drop_json) json_t *now =
            run(id, cases[i].measured, cases[i].elapsed_s, cases[i].util_pct);
        AUTO(drop_json) json_t *before =
            isnan(cases[i].by_default) ? NULL : run(id, cases[i].by_default, 30, 99);
        struct knob_outcome outcome =
            knob_effect_judge(&knobs[id], cases[i].asked, NULL, now, before);
        if (outcome.effect != cases[i].effect)
            fail_msg("case %zu: %s", i, outcome.sentence);
    }
    for (int id = 0; id < KNOB_COUNT; id++)
        assert_int_equal(knob_effect_judge(&knobs[id], 1, NULL, NULL, NULL).effect, UNKNOWN);
}

TEST(one_gpu_that_ignores_it_decides)
{
    const struct knob *knob = &knobs[KNOB_GPU_CLOCK];
    AUTO(drop_json) json_t *telemetry = run(KNOB_GPU_CLOCK, 900, 30, 0);
    add_meter(telemetry, "amdgpu/GPU-b", 1410, 300);
    json_t *slow = add_meter(telemetry, "nvml/GPU-c", 700, 300);
    json_object_set_new(slow, "throttle_reasons", json_pack("[ss]", "clock_setting", "sw_thermal"));
    struct knob_outcome outcome = knob_effect_judge(knob, 900, NULL, telemetry, NULL);
    assert_string_equal(outcome.sentence, "gpu-clock 900 MHz had no effect: GPU-b ran at 1410 MHz");
    assert_near(outcome.achieved, 1410, 0);
    assert_int_equal(knob_effect_judge(knob, 900, "GPU-a", telemetry, NULL).effect, SEEN);
    outcome = knob_effect_judge(knob, 900, "GPU-c", telemetry, NULL);
    assert_contains(outcome.sentence, "held back by sw_thermal");
}

TEST(a_gpus_clock_is_not_taken_for_the_cpus)
{
    AUTO(drop_json) json_t *telemetry = run(KNOB_GPU_CLOCK, 1980, 30, 99);
    assert_int_equal(knob_effect_judge(&knobs[KNOB_CPU_CLOCK], 1000, NULL, telemetry, NULL).effect,
                     UNKNOWN);
}

TEST(a_packages_dies_are_added_but_not_their_mirrors)
{
    const struct knob *knob = &knobs[KNOB_CPU_POWER_CAP];
    AUTO(drop_json) json_t *telemetry = run(KNOB_CPU_POWER_CAP, 150, 30, 99);
    add_meter(telemetry, "rapl/dram-0", NAN, 400);
    add_meter(telemetry, "rapl/package-1-die-0", NAN, 150);
    json_t *die = add_meter(telemetry, "rapl/package-1-die-1", NAN, 150);
    assert_contains(knob_effect_judge(knob, 150, NULL, telemetry, NULL).sentence,
                    "no effect: package-1 drew 300 W");
    json_put_bool(die, "mirrored", true);
    assert_int_equal(knob_effect_judge(knob, 150, NULL, telemetry, NULL).effect, SEEN);
}

RUN_TESTS(CASE(one_device), CASE(one_gpu_that_ignores_it_decides),
          CASE(a_gpus_clock_is_not_taken_for_the_cpus),
          CASE(a_packages_dies_are_added_but_not_their_mirrors))
