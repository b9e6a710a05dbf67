#include "support.h"

#include "analysis/line_fit.h"
#include "base/file.h"
#include "sweep/packing_detect.h"
#include "sweep/packing_table.h"

static const struct advice_request plain = {
    .overhead_w = NAN, .pue = NAN, .max_slowdown_pct = NAN, .power_budget_w = NAN};

/* Follows "targets/0/points/2/perf". */
static json_t *at(json_t *value, const char *path)
{
    AUTO(drop_strlist) struct strlist steps = {0};
    strlist_split(&steps, path, "/");
    for (size_t i = 0; i < steps.count; i++)
        value = json_is_array(value) ? json_array_get(value, strtoul(steps.items[i], NULL, 10))
                                     : json_object_get(value, steps.items[i]);
    return value;
}

static double number(json_t *answer, const char *path)
{
    return json_is_number(at(answer, path)) ? json_number_value(at(answer, path)) : NAN;
}

static void expect(json_t *answer, const char *path, const char *words)
{
    assert_non_null(at(answer, path));
    AUTO(drop_memory) char *text = json_canonical(at(answer, path));
    for (char *quote; (quote = strchr(text, '"'));)
        *quote = '\'';
    assert_contains(text, words);
}

static json_t *answer_of(const struct packing_data *data, const struct advice_request *request)
{
    struct error err;
    json_t *answer = NULL;
    assert_works(packing_make(data, request, &answer, &err));
    return answer;
}

static int read_text(const char *text, struct packing_data *data, struct error *err)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = path_join(folder, "t.csv");
    scratch_write(folder, "t.csv", text);
    return packing_table_read(path, &(struct readout_request){0}, data, err);
}

static json_t *fit(const char *text, const struct advice_request *request)
{
    struct error err;
    AUTO(drop_packing_data) struct packing_data data = {0};
    assert_works(read_text(text, &data, &err));
    return answer_of(&data, request);
}

/* A run of `jobs` jobs on four cores each, which take all of `time_s`. */
static json_t *result_of(int jobs, double time_s, double power_w)
{
    return json_pack("{ss ss s{sisi} sf s{sf ss s[s]} s{sisisisisi s[{sf}]}}", "target", "n1",
                     "status", "ok", "setting", "jobs", jobs, "cores", 4, "elapsed_s", time_s,
                     "telemetry", "energy_j", power_w * time_s, "boundary", "device", "scopes",
                     "package", "packing", "jobs", jobs, "cores", 4, "threads", 4,
                     "threads_per_core", 1, "sockets", 2, "copies", "elapsed_s", time_s);
}

static void add(struct packing_data *data, json_t *result, const char *key, json_t *value)
{
    if (key)
        json_object_set_new(json_object_get(result, "setting"), key, value);
    packing_add_result(data, result);
    json_decref(result);
}

TEST(a_line_is_fitted_by_least_squares)
{
    struct line_fit line = line_fit((double[]){1, 2, NAN, 3, 4}, (double[]){2, 3, 9, 5, 6}, 5);
    assert_near(line.slope, 1.4, 1e-12);
    assert_near(line.intercept, 0.5, 1e-12);
    assert_near(line.r2, 0.98, 1e-12);
    assert_near(line.slope_ci95, 4.3027 * sqrt(0.02), 1e-3);
    assert_true(isnan(line_fit((double[]){0.1, 0.1, 0.1}, (double[]){1, 2, 3}, 3).slope));
}

TEST(the_figures_follow_the_baseline_active_model)
{
    /* 100 W idle and 5 W a core. */
    AUTO(drop_json) json_t *answer = fit("jobs,cores,elapsed_s,power_w\n0,0,,100\n1,2,400,110\n"
                                         "1,8,100,140\n2,4,200,140\n4,4,250,180\n",
                                         &plain);
    assert_near(number(answer, "baseline_active/unit_w"), 5, 1e-9);
    assert_near(number(answer, "baseline_active/rmse_w"), 0, 1e-9);
    assert_near(number(answer, "window_s"), 400, 0);
    static const struct {
        const char *name;
        double value;
    } figures[] = {
        {"perf", 57.6},
        {"time_per_job_s", 62.5},
        {"energy_per_job_j", 11250},
        {"energy_per_core_j", 2812.5},
        {"active_energy_per_job_j", 5000},
        {"active_energy_per_core_j", 1250},
        {"active_power_per_core_w", 5},
        {"window_power_w", 150},
        {"window_energy_per_job_j", 15000},
        {"window_active_power_per_core_w", 3.125},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        assert_near(number(at(answer, "points/3"), figures[i].name), figures[i].value, 1e-9);
    expect(answer, "best_efficiency/setting", "{'cores':4,'jobs':4}");
    expect(answer, "reference", "{'cores':8,'jobs':1}");
    assert_near(number(answer, "best_efficiency/gain_pct"), 100 * (14000 / 11250.0 - 1), 1e-9);
    assert_near(number(answer, "best_efficiency/job_slowdown_pct"), 60, 1e-9);
    expect(answer, "model", "null");
    expect(answer, "best_within_slowdown", "null");
    expect(answer, "points/0/pareto", "false");
    expect(answer, "points/3/pareto", "true");
}

TEST(the_best_packing_depends_on_the_boundary_and_the_slowdown)
{
    AUTO(drop_packing_data) struct packing_data data = {0};
    add(&data, result_of(1, 100, 50), NULL, NULL);
    add(&data, result_of(2, 150, 80), "pinning", json_string("spread"));
    packing_add_idle(&data, "n1", 10);
    struct advice_request request = plain;
    AUTO(drop_json) json_t *chips = answer_of(&data, &request);
    expect(chips, "best_efficiency/setting", "'jobs':1");
    expect(chips, "notes", "--overhead-w");
    request.objective = OBJECTIVE_EDP;
    AUTO(drop_json) json_t *hurried = answer_of(&data, &request);
    expect(hurried, "recommendation/setting", "'jobs':2");

    request = (struct advice_request){
        .overhead_w = 200, .pue = 1.5, .max_slowdown_pct = 30, .power_budget_w = NAN};
    AUTO(drop_json) json_t *answer = answer_of(&data, &request);
    expect(answer, "boundary", "facility");
    expect(answer, "boundaries/0/best_efficiency/setting", "'jobs':1");
    expect(answer, "boundaries/1/best_efficiency/setting", "'jobs':2");
    expect(answer, "best_within_slowdown/setting", "'jobs':1");
    expect(answer, "recommendation/setting", "'jobs':1");
    assert_near(number(answer, "best_efficiency/energy_per_job_j"), 280 * 75 * 1.5, 1e-6);
    assert_near(number(answer, "idle_power_w"), 315, 1e-9);
    assert_near(number(answer, "points/1/active_power_w"), 105, 1e-9);
    expect(answer, "best_efficiency/command",
           "'OMP_NUM_THREADS=4 srun --nodes=1 --exclusive --ntasks=2 --cpus-per-task=4 "
           "--threads-per-core=1 --cpu-bind=threads --distribution=block:cyclic COMMAND'");
}

TEST(repeats_give_intervals_ties_and_effects)
{
    AUTO(drop_packing_data) struct packing_data data = {0};
    for (int repeat = -1; repeat <= 1; repeat++) {
        for (int jobs = 1; jobs <= 2; jobs++) {
            add(&data, result_of(jobs, 100, 100 + repeat), "cpu-boost", json_string("off"));
            add(&data, result_of(jobs, 80, 124 + repeat), "cpu-boost", json_string("on"));
        }
        packing_add_idle(&data, "n1", 50 + repeat);
    }
    AUTO(drop_json) json_t *answer = answer_of(&data, &plain);
    double interval = 4.3027 / sqrt(3);
    assert_near(number(answer, "points/0/intervals/power_w"), interval, 1e-3);
    assert_near(number(answer, "points/0/intervals/active_power_w"), interval * sqrt(2), 1e-3);
    expect(answer, "best_efficiency/ties", "[{'cores':4,'cpu-boost':'off','jobs':2}]");
    expect(answer, "best_efficiency/command", "'rackdyno knob set cpu-boost on && OMP_NUM");
    expect(answer, "effects/0", "'from':'off','key':'cpu-boost','pairs':2");
    assert_near(number(answer, "effects/0/energy_pct"), -0.8, 1e-9);
    assert_near(number(answer, "effects/0/perf_pct"), 25, 1e-9);
    expect(answer, "baseline_active", "'conditions':{'cpu-boost':'on'},'points':2");
}

TEST(stagger_is_judged_on_several_jobs_only)
{
    AUTO(drop_json) json_t *answer =
        fit("jobs,stagger,time_s\n1,0,100\n1,25,100\n2,0,100\n2,25,125\n", &plain);
    assert_near(number(answer, "effects/0/perf_pct"), -20, 1e-9);
    assert_near(number(answer, "points/3/job_time_s"), 100, 1e-9);
}

TEST(a_gain_within_the_noise_leaves_the_default)
{
    AUTO(drop_packing_data) struct packing_data data = {0};
    for (int repeat = -1; repeat <= 1; repeat++) {
        json_t *unpacked = result_of(1, 100, 100 + repeat);
        json_object_clear(at(unpacked, "setting"));
        add(&data, unpacked, NULL, NULL);
        add(&data, result_of(2, 200, 99 + repeat), NULL, NULL);
    }
    AUTO(drop_json) json_t *answer = answer_of(&data, &plain);
    expect(answer, "best_efficiency/setting", "'jobs':2");
    expect(answer, "recommendation/setting", "{}");
    expect(answer, "recommendation/command", "null");
}

TEST(one_packing_is_no_choice_and_one_run_shows_no_small_gain)
{
    AUTO(drop_packing_data) struct packing_data data = {0};
    json_t *unpacked = result_of(1, 100, 100);
    json_object_clear(at(unpacked, "setting"));
    add(&data, unpacked, NULL, NULL);
    AUTO(drop_json) json_t *alone = answer_of(&data, &plain);
    expect(alone, "notes", "nothing to compare");

    add(&data, result_of(2, 200, 99.5), NULL, NULL);
    AUTO(drop_json) json_t *close = answer_of(&data, &plain);
    expect(close, "best_efficiency/setting", "'jobs':2");
    expect(close, "recommendation/setting", "{}");

    add(&data, result_of(3, 300, 98), NULL, NULL);
    AUTO(drop_json) json_t *clear = answer_of(&data, &plain);
    expect(clear, "recommendation/setting", "'jobs':3");
}

TEST(what_was_not_measured_is_null_with_its_reason)
{
    AUTO(drop_packing_data) struct packing_data data = {0};
    for (int jobs = 1; jobs <= 3; jobs++) {
        json_t *result = result_of(jobs, 100, 50);
        json_object_set_new(result, "telemetry", json_pack("{ss}", "reason", "RAPL is closed"));
        json_put_text(result, "status", jobs == 3 ? "untested" : "ok");
        json_put_text(result, "reason", jobs == 3 ? "it does not fit" : NULL);
        add(&data, result, NULL, NULL);
    }
    AUTO(drop_json) json_t *answer = answer_of(&data, &plain);
    expect(answer, "best_efficiency", "null");
    expect(answer, "reason", "RAPL is closed");
    expect(answer, "best_perf/setting", "'jobs':2");
    expect(answer, "notes", "3 jobs × 4 cores is left out: it does not fit");
}

TEST(doubtful_energy_is_not_used)
{
    AUTO(drop_packing_data) struct packing_data data = {.window_s = 120};
    add(&data, result_of(1, 100, 50), NULL, NULL);
    add(&data, result_of(2, 130, 60), NULL, NULL);
    json_t *partial = result_of(4, 100, 20);
    json_object_set_new(at(partial, "telemetry"), "scopes", json_pack("[s]", "dram"));
    add(&data, partial, NULL, NULL);
    packing_add_idle(&data, NULL, 20);
    AUTO(drop_json) json_t *answer = answer_of(&data, &plain);
    expect(answer, "best_efficiency/setting", "'jobs':2");
    expect(answer, "warnings", "1 of 3 runs have no energy, or have it from other meters");
    assert_near(number(answer, "points/0/window_energy_per_job_j"), 5400, 1e-9);
    expect(answer, "points/1/window_energy_per_job_j", "null");

    packing_add_idle(&data, "n1", 55);
    AUTO(drop_json) json_t *busy = answer_of(&data, &plain);
    expect(busy, "points/1/active_power_w", "null");
    expect(busy, "warnings", "idle power of 55");
}

TEST(jobs_of_fixed_time_are_ranked_by_their_metric)
{
    AUTO(drop_packing_data) struct packing_data data = {0};
    for (int jobs = 1; jobs <= 2; jobs++) {
        json_t *result = result_of(jobs, 60, 100 + 10 * jobs);
        json_object_set_new(result, "metrics",
                            json_pack("[{sisss s}]", "value", jobs == 1 ? 100 : 45, "unit", "GB/s",
                                      "better", "higher"));
        add(&data, result, NULL, NULL);
    }
    AUTO(drop_json) json_t *answer = answer_of(&data, &plain);
    expect(answer, "best_efficiency/setting", "'jobs':1");
    expect(answer, "perf_unit", "GB/s");
    assert_near(number(answer, "points/1/perf"), 90, 1e-9);

    AUTO(drop_json) json_t *table = fit("jobs,time_s,power_w,perf (GB/s),boundary\n"
                                        "1,60,110,100,device\n2,60,120,90,device\n",
                                        &plain);
    expect(table, "best_efficiency/setting", "'jobs':1");
    expect(table, "perf_unit", "GB/s");
    expect(table, "boundary", "device");
}

TEST(headers_may_be_spelt_in_many_ways)
{
    static const char *const tables[] = {
        "Jobs;Cores per job;Run time (min);Energy [kWh]\n2;8;30;0,2\n",
        "n_jobs,cores,AvgWExec,Energy (Wh/job)\n2,8,400,100\n",
        "jobs,threads,runtime,power,peak power\n2,8,1800,0.4 kW,900\n",
        "jobs,cores,job_time_s,stagger,energy_kj\n2,8,1500,5 min,720\n",
        "jobs,cores,elapsed_h,Energy per job (incl. baseline) [Wh]\n2,8,0.5,100\n",
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        AUTO(drop_json) json_t *answer = fit(tables[i], &plain);
        assert_near(number(answer, "points/0/energy_per_job_j"), 360000, 1e-6);
        assert_near(number(answer, "points/0/time_per_job_s"), 900, 1e-6);
        expect(answer, "points/0/setting", "'cores':8,'jobs':2");
        expect(answer, "warnings", "[]");
    }
}

TEST(bad_tables_are_refused_with_the_cause)
{
    static const char *const cases[][2] = {
        {"jobs,cores,time_s,energy\n1,1,5,7\n", "it may be in J, Wh or kWh"},
        {"jobs,cores,peak_power_w,energy_j\n1,1,5,7\n", "not understood: 'peak_power_w'"},
        {"jobs,cores,time_s\n1.5,1,5\n", "line 2: '1.5' in column 'jobs': it is not a count"},
        {"jobs,cores,time_s\n1,1,-5\n", "it is negative"},
        {"jobs,cores,time_s\n,1,5\n", "no number of jobs"},
        {"jobs,cores,time_s\n1,0,5\n", "needs their cores"},
        {"jobs,cores,threads,time_s\n1,8,2,5\n", "fewer threads than cores"},
        {"jobs,cores,smt,time_s\n1,8,2,5\n", "unknown smt '2'"},
        {"jobs,cores,clock,time_s\n1,8,2.4,5\n", "too low for cpu-clock"},
        {"jobs,time_s,elapsed_s\n1,5,5\n", "hold the same thing"},
        {"server,jobs,time_s\na,1,5\n,2,5\n", "some rows name a server"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        AUTO(drop_packing_data) struct packing_data data = {0};
        assert_fails(read_text(cases[i][0], &data, &err), cases[i][1]);
    }
}

TEST(doubtful_rows_get_a_warning)
{
    static const char *const cases[][2] = {
        {"jobs,time_s,power_w,energy_j\n1,100.0,200.0,25000\n", "line 2 (1 job) contradicts"},
        {"jobs,time_s,code\n1,10,a\n1,20,b\n", "although its 'code' differs"},
        {"jobs,time_s,app\n1,10,a\n2,20,b\n", "line 3 has another 'app'"},
        {"jobs,time_s\n1,10\n1,13\n", "differ by over 20 %"},
        {"node,jobs,time_s,power_w\na.,0,,5\na,1,9,8\n", "'a.' has an idle row but no jobs"},
        {"node,jobs,time_s\na,1,10\na,2,0\n", "line 3 (a, 2 jobs) is left out"},
        {"jobs,time_s,power_w,j_per_job_excl\n0,,100,\n1,10,200,1500\n", "implies an idle power"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_json) json_t *answer = fit(cases[i][0], &plain);
        expect(answer, "warnings", cases[i][1]);
    }
}

TEST(a_clock_sweep_is_not_taken_for_packing)
{
    static const struct {
        const char *text;
        bool packing;
    } cases[] = {
        {"clock_mhz,power_w,perf\n900,1,1\n", false},
        {"jobs,cores,clock_mhz,power_w,perf\n1,8,900,1,1\n1,8,990,1,1\n", false},
        {"jobs,cores,clock_mhz,power_w,time_s\n1,8,900,1,1\n2,8,900,1,1\n", true},
        {"cores,power_w,perf\n8,1,1\n", false},
        {"cores,power_w,time_s\n8,1,1\n", true},
    };
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = path_join(folder, "t.csv");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scratch_write(folder, "t.csv", cases[i].text);
        assert_int_equal(packing_table_detect(path, &(struct readout_request){0}),
                         cases[i].packing);
    }
}

TEST(the_papers_table_gives_its_regressions_and_its_best_packing)
{
    /* Figs. 20 and 21 of Ding et al., in Wh/s and Wh. */
    static const struct {
        const char *path;
        double slope, intercept;
    } published[] = {
        {"targets/0/regression/with_baseline", 5.72e-2, 28.09},
        {"targets/0/regression/without_baseline", 2.55e-4, 28.86},
        {"targets/1/regression/with_baseline", 7.03e-2, 65.51},
        {"targets/1/regression/without_baseline", 7.62e-4, 66.45},
    };
    struct error err;
    AUTO(drop_memory) char *path = shared_data("htc/table3.csv");
    AUTO(drop_packing_data) struct packing_data data = {0};
    assert_works(packing_table_read(path, &(struct readout_request){0}, &data, &err));
    AUTO(drop_json) json_t *answer = answer_of(&data, &plain);
    for (size_t i = 0; i < COUNT_OF(published); i++) {
        json_t *line = at(answer, published[i].path);
        assert_near(number(line, "slope_w") / 3600 / published[i].slope, 1, 0.03);
        assert_near(number(line, "intercept_j") / 3600 / published[i].intercept, 1, 0.03);
    }
    expect(answer, "best_efficiency/setting", "{'cores':8,'jobs':4}");
    assert_int_equal(json_array_size(at(answer, "warnings")), 3);
    expect(answer, "warnings/0", "(AMD, 1 job × 1 core) contradicts");
    expect(answer, "warnings/1", "(AMD, 1 job × 4 cores) contradicts");
    expect(answer, "warnings/2", "(AMD, 1 job × 16 cores, smt on) contradicts");
}

RUN_TESTS(CASE(a_line_is_fitted_by_least_squares),
          CASE(the_figures_follow_the_baseline_active_model),
          CASE(the_best_packing_depends_on_the_boundary_and_the_slowdown),
          CASE(stagger_is_judged_on_several_jobs_only),
          CASE(a_gain_within_the_noise_leaves_the_default),
          CASE(repeats_give_intervals_ties_and_effects),
          CASE(one_packing_is_no_choice_and_one_run_shows_no_small_gain),
          CASE(what_was_not_measured_is_null_with_its_reason), CASE(doubtful_energy_is_not_used),
          CASE(jobs_of_fixed_time_are_ranked_by_their_metric),
          CASE(headers_may_be_spelt_in_many_ways), CASE(bad_tables_are_refused_with_the_cause),
          CASE(doubtful_rows_get_a_warning), CASE(a_clock_sweep_is_not_taken_for_packing),
          CASE(the_papers_table_gives_its_regressions_and_its_best_packing))
