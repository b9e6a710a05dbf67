/* Both sides of every threshold of both versions of the rules. */
#include "base/text.h"
#include "site/green_rules.h"
#include "support.h"

/* A machine that reaches Level 3, for each row to spoil. */
struct machine {
    struct green_facts facts;
    struct green_channel_facts meter;
    struct green_part_facts parts[4];
};

enum { NODES, NETWORK, STORAGE, MORE_NODES };

static void make_best(struct machine *m, enum green_rules rules)
{
    struct green_cover cover = {
        .readings = 1001, .interval_s = 1, .longest_s = 1, .counter = true, .bracketed = true};
    *m = (struct machine){
        .facts = {.rules = rules,
                  .core_s = 1000,
                  .has_run = true,
                  .has_run_power = true,
                  .has_idle_power = true,
                  .independent_meters = 1,
                  .channels = &m->meter,
                  .channel_count = 1,
                  .parts = m->parts,
                  .part_count = 3},
        .meter = {.name = "pdu",
                  .counter = true,
                  .scale = 1,
                  .core = cover,
                  .run = cover,
                  .window = cover,
                  .spec = {.sample_rate_hz = 5000,
                           .accuracy_pct = 1,
                           .mains_hz = NAN,
                           .loss_interval_s = NAN,
                           .loss = LOSS_UNDECLARED,
                           .grade = GRADE_UNDECLARED}},
        .parts = {{"nodes", true, METHOD_MEASURED, false, 640, 640, 500e3, ANSWER_YES, 0},
                  {"interconnect", false, METHOD_MEASURED, true, 1, 1, 0, ANSWER_YES, 0},
                  {"storage", false, METHOD_MEASURED, true, 1, 1, 0, ANSWER_YES, 0},
                  {"more", true, METHOD_MEASURED, false, 640, 640, 500e3, ANSWER_YES, 0}},
    };
}

enum { NO_ASPECT = -1 };

/* `set` changes the machine by the three numbers. `words` are in the reason under 2.0. */
struct row {
    void (*set)(struct machine *m, const double *x);
    double x[3];
    int level_2_0, level_2014;
    const char *words;
};

static void check_rows(const char *name, const struct row *rows, size_t count)
{
    for (size_t i = 0; i < 2 * count; i++) {
        const struct row *row = &rows[i / 2];
        enum green_rules rules = i % 2 ? RULES_2014 : RULES_2_0;
        struct machine m;
        make_best(&m, rules);
        row->set(&m, row->x);
        if (m.facts.has_window && rules == RULES_2_0)
            continue;
        AUTO(drop_green_verdict) struct green_verdict verdict = green_judge(&m.facts);
        int level = NO_ASPECT, lowest = GREEN_TOP_LEVEL;
        for (size_t k = 0; k < verdict.aspect_count; k++) {
            const struct green_aspect *aspect = &verdict.aspects[k];
            lowest = aspect->level < lowest ? aspect->level : lowest;
            assert_true(aspect->reason[0]);
            assert_int_equal(aspect->next && aspect->next[0], aspect->level < GREEN_TOP_LEVEL);
            if (!str_equal(aspect->name, name))
                continue;
            level = aspect->level;
            if (row->words && (rules == RULES_2_0 || m.facts.has_window))
                assert_contains(aspect->reason, row->words);
        }
        if (level != (rules == RULES_2_0 ? row->level_2_0 : row->level_2014))
            fail_msg("%s, row %zu (%g, %g, %g), rules %s: level %d", name, i / 2, row->x[0],
                     row->x[1], row->x[2], green_rules_names[rules], level);
        assert_int_equal(verdict.level, lowest);
    }
}

#define SETTER(name) static void name(struct machine *m, const double *x)

SETTER(sampling)
{
    m->meter.spec.sample_rate_hz = x[0];
    m->meter.spec.supply = (enum green_supply)x[1];
    m->meter.spec.mains_hz = x[2];
}

SETTER(powers)
{
    m->meter.counter = m->meter.core.counter = m->meter.run.counter = false;
    m->meter.core.interval_s = x[0];
    m->meter.spec.averaged = (enum green_answer)x[1];
    m->meter.refresh_s = x[2];
}

TEST(granularity)
{
    static const struct row rows[] = {
        {sampling, {NAN, SUPPLY_AC}, 0, 0, "not declared"},
        {sampling, {0.99, SUPPLY_AC}, 0, 0, "0.99 Hz"},
        {sampling, {1, SUPPLY_AC}, 2, 2, NULL},
        {sampling, {99.9, SUPPLY_AC, 50}, 2, 2, NULL},
        {sampling, {100, SUPPLY_AC, 50}, 2, 3, NULL},
        {sampling, {100, SUPPLY_AC, NAN}, 2, 2, NULL},
        {sampling, {119.9, SUPPLY_AC, 60}, 2, 2, NULL},
        {sampling, {120, SUPPLY_AC, 60}, 2, 3, NULL},
        {sampling, {119.9, SUPPLY_DC}, 2, 2, NULL},
        {sampling, {120, SUPPLY_DC}, 3, 3, NULL},
        {sampling, {4999, SUPPLY_AC}, 2, 3, "4999 Hz"},
        {sampling, {5000, SUPPLY_AC}, 3, 3, NULL},
        {sampling, {4999, SUPPLY_UNDECLARED}, 2, 3, NULL},
        {sampling, {5000, SUPPLY_UNDECLARED}, 3, 3, NULL},
        {powers, {1, ANSWER_UNDECLARED}, 2, 2, "not integrated energy"},
        {powers, {1.05, ANSWER_NO}, 2, 2, NULL},
        {powers, {1.06, ANSWER_NO}, 0, 0, "momentary"},
        {powers, {15, ANSWER_UNDECLARED}, 2, 2, NULL},
        {powers, {15, ANSWER_YES}, 2, 2, NULL},
        {powers, {1, ANSWER_NO, 5}, 0, 0, "only every 5 s"},
    };
    check_rows("granularity", rows, COUNT_OF(rows));
}

SETTER(core_length)
{
    m->facts.core_s = x[0];
    m->facts.has_run = x[1] > 0;
}

SETTER(interval)
{
    m->meter.core.interval_s = m->meter.run.interval_s = x[0];
    m->meter.core.longest_s = x[1];
    m->meter.run.longest_s = x[2];
}

SETTER(core_ends)
{
    m->meter.core.interval_s = x[0];
    m->meter.core.head_s = x[1];
    m->meter.core.tail_s = x[2];
}

SETTER(power_ends)
{
    powers(m, (double[]){x[0], ANSWER_YES, 0});
    core_ends(m, x);
}

SETTER(run_ends)
{
    m->meter.run.head_s = x[0];
    m->meter.run.tail_s = x[1];
    m->meter.run.bracketed = x[2] > 0;
}

SETTER(gaps)
{
    m->meter.core.lost_share = x[0];
    m->meter.run.lost_share = x[1];
    m->meter.core.uneven_share = x[2];
}

SETTER(window)
{
    m->facts.has_window = true;
    m->facts.core_s = x[0];
    m->facts.window_from_s = x[1];
    m->facts.window_to_s = x[2];
}

TEST(timing)
{
    static const struct row rows[] = {
        {core_length, {59.9, true}, 0, 3, "lasts 59.9 s"},
        {core_length, {60, true}, 3, 3, NULL},
        {core_length, {59.9, false}, 0, 0, NULL},
        {core_length, {60, false}, 1, 1, "full run is not given"},
        {interval, {100, 100, 100}, 3, 3, NULL},
        {interval, {100.1, 100.1, 100.1}, 0, 3, "every 100.1 s"},
        {interval, {1, 100, 100}, 3, 3, NULL},
        {interval, {1, 101, 101}, 0, 3, "no reading for 101 s"},
        {interval, {1, 1, 101}, 1, 3, NULL},
        {core_ends, {10, 5, 5}, 3, 3, NULL},
        {core_ends, {10, 5.1, 0}, 2, 3, "first 5.1 s"},
        {core_ends, {10, 0, 5.1}, 2, 3, "last 5.1 s"},
        {core_ends, {10, 15, 15}, 2, 3, NULL},
        {core_ends, {10, 0, 15.1}, 0, 0, NULL},
        {core_ends, {1, 5, 0}, 3, 3, NULL},
        {core_ends, {1, 5.1, 0}, 0, 0, NULL},
        {power_ends, {1, 1.5, 1.5}, 2, 2, "no energy readings"},
        {power_ends, {1, 1.6, 0}, 0, 0, NULL},
        {run_ends, {5, 5, true}, 3, 3, NULL},
        {run_ends, {1, 0, false}, 2, 3, "start after the run"},
        {run_ends, {5.1, 0, false}, 1, 1, "full run uncovered"},
        {run_ends, {0, 5.1, false}, 1, 1, NULL},
        {gaps, {0.01, 0.01}, 2, 2, "reset"},
        {gaps, {0, 0.011}, 1, 1, "gaps in 1.1 % of the full run"},
        {gaps, {0.011, 0}, 0, 0, NULL},
        {gaps, {0, 0, 0.1}, 3, 3, NULL},
        {gaps, {0, 0, 0.11}, 0, 0, "unequal"},
        {window, {1000, 100, 300}, 0, 1, "window"},
        {window, {1000, 700, 900}, 0, 1, NULL},
        {window, {1000, 100, 299.9}, 0, 0, "lasts 199.9 s"},
        {window, {1000, 99.9, 400}, 0, 0, "from 99.9 s"},
        {window, {1000, 600, 900.1}, 0, 0, NULL},
        {window, {200, 20, 80}, 0, 1, NULL},
        {window, {200, 20, 79.9}, 0, 0, NULL},
        {window, {75, 7.5, 67.5}, 0, 1, NULL},
        {window, {70, 5, 65}, 0, 1, NULL},
        {window, {70, 7, 67}, 0, 0, "unequally"},
        {window, {40, -10, 50}, 0, 1, NULL},
    };
    check_rows("timing", rows, COUNT_OF(rows));
}

SETTER(reported)
{
    m->meter.core.readings = (size_t)x[0];
    m->facts.has_run_power = x[1] > 0;
    m->facts.has_idle_power = x[2] > 0;
}

SETTER(reported_powers)
{
    m->meter.counter = false;
    reported(m, x);
}

TEST(reporting)
{
    static const struct row rows[] = {
        {reported, {10, true, true}, 3, 3, NULL},
        {reported, {9, true, true}, 1, 1, "9 readings"},
        {reported, {10, false, true}, 1, 1, "no full-run power"},
        {reported, {10, true, false}, 1, 1, "no idle power"},
        {reported_powers, {10, true, true}, 2, 2, NULL},
        {reported_powers, {9, true, true}, 1, 1, NULL},
    };
    check_rows("reporting", rows, COUNT_OF(rows));
}

SETTER(share)
{
    m->parts[NODES].measured = (int64_t)x[0];
    m->parts[NODES].total = (int64_t)x[1];
    m->parts[NODES].measured_w = x[2];
}

SETTER(mixed_share)
{
    m->facts.part_count = 4;
    share(m, x);
}

SETTER(network_share)
{
    m->parts[NETWORK].measured = (int64_t)x[0];
    m->parts[NETWORK].total = (int64_t)x[1];
}

SETTER(chosen)
{
    share(m, (double[]){x[1], 640, 50e3});
    m->parts[NODES].random = (enum green_answer)x[0];
}

SETTER(chassis)
{
    share(m, (double[]){x[0], x[1], 50e3});
    m->parts[NODES].per_chassis = (int64_t)x[2];
}

SETTER(parts_from)
{
    m->facts.parts += (size_t)x[0];
    m->facts.part_count = (size_t)x[1];
}

TEST(fraction)
{
    static const struct row rows[] = {
        {share, {4, 4, 500}, 3, 3, "whole"},
        {share, {639, 640, 500e3}, 2, 2, "639 of 640"},
        {share, {80, 640, 10e3}, 2, 2, NULL},
        {share, {80, 641, 10e3}, 1, 1, "80 of 641"},
        {share, {80, 640, 9999}, 1, 1, "9999 W"},
        {share, {79, 640, 400e3}, 1, 1, NULL},
        {share, {15, 120, 10e3}, 2, 2, NULL},
        {share, {14, 100, 39999}, 0, 2, "only 14 nodes"},
        {share, {14, 100, 40e3}, 1, 2, NULL},
        {share, {64, 640, 2000}, 1, 1, NULL},
        {share, {64, 641, 2000}, 0, 1, NULL},
        {share, {64, 640, 1999}, 0, 1, NULL},
        {share, {15, 150, 2000}, 1, 1, NULL},
        {share, {20, 6400, 39999}, 0, 0, NULL},
        {share, {20, 6400, 40e3}, 1, 0, NULL},
        {share, {10, 640, 1000}, 0, 1, NULL},
        {share, {10, 641, 1000}, 0, 0, NULL},
        {share, {10, 640, 999}, 0, 0, NULL},
        {mixed_share, {1, 8, 100}, 2, 2, NULL},
        {mixed_share, {1, 9, 100}, 1, 1, NULL},
        {mixed_share, {1, 10, 100}, 1, 1, NULL},
        {mixed_share, {10, 101, 50e3}, 0, 1, "10 of 101"},
        {network_share, {1, 8}, 2, 2, "interconnect"},
        {network_share, {1, 10}, 1, 1, NULL},
        {network_share, {1, 11}, 0, 1, NULL},
        {chosen, {ANSWER_NO, 100}, 0, 2, "not drawn at random"},
        {chosen, {ANSWER_UNDECLARED, 100}, 2, 2, NULL},
        {chassis, {80, 640, 4}, 2, 2, NULL},
        {chassis, {82, 640, 4}, 0, 2, "do not fill chassis of 4"},
        {chassis, {84, 642, 4}, 0, 2, "no multiple of a chassis of 4"},
        {chassis, {642, 642, 4}, 3, 3, NULL},
        {chosen, {ANSWER_UNDECLARED, 640}, 3, 3, NULL},
        {parts_from, {1, 2}, 0, 0, "not declared"},
    };
    check_rows("fraction", rows, COUNT_OF(rows));
}

TEST(only_what_the_level_rests_on_is_a_condition)
{
    static const struct {
        struct row row;
        size_t count_2_0, count_2014;
    } rows[] = {
        {{chosen, {ANSWER_UNDECLARED, 100}, 2, 2, "'nodes' was drawn at random"}, 1, 0},
        {{chosen, {ANSWER_YES, 100}, 2, 2, NULL}, 0, 0},
        {{chosen, {ANSWER_UNDECLARED, 640}, 3, 3, NULL}, 0, 0},
        {{powers, {1.06, ANSWER_UNDECLARED}, 2, 2, "mean of its interval"}, 1, 1},
        {{powers, {1, ANSWER_UNDECLARED, 5}, 2, 2, "mean of its interval"}, 1, 1},
        {{powers, {1.05, ANSWER_UNDECLARED}, 2, 2, NULL}, 0, 0},
        {{powers, {15, ANSWER_YES}, 2, 2, NULL}, 0, 0},
        {{powers, {101, ANSWER_UNDECLARED}, 0, 2, "mean of its interval"}, 0, 1},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
        const struct row *row = &rows[i / 2].row;
        struct machine m;
        make_best(&m, i % 2 ? RULES_2014 : RULES_2_0);
        row->set(&m, row->x);
        AUTO(drop_green_verdict) struct green_verdict verdict = green_judge(&m.facts);
        assert_int_equal(verdict.level, i % 2 ? row->level_2014 : row->level_2_0);
        assert_int_equal(verdict.conditions.count,
                         i % 2 ? rows[i / 2].count_2014 : rows[i / 2].count_2_0);
        if (verdict.conditions.count)
            assert_contains(verdict.conditions.items[0], row->words);
    }
}

SETTER(method)
{
    m->parts[(size_t)x[0]].method = (enum green_method)x[1];
    m->parts[(size_t)x[0]].has_estimate = x[2] > 0;
}

SETTER(scale)
{
    m->meter.scale = x[0];
}

SETTER(place)
{
    m->meter.spec.position = (enum green_position)x[0];
    m->meter.spec.loss = (enum green_loss)x[1];
    m->meter.spec.loss_interval_s = x[2];
}

TEST(subsystems)
{
    static const struct row rows[] = {
        {method, {NETWORK, METHOD_UNUSED}, 3, 3, NULL},
        {method, {NETWORK, METHOD_ESTIMATED, true}, 2, 2, "is estimated"},
        {method, {NETWORK, METHOD_ESTIMATED, false}, 0, 1, "neither"},
        {method, {NETWORK, METHOD_OMITTED}, 0, 1, "left out"},
        {method, {NETWORK, METHOD_UNDECLARED}, 0, 1, NULL},
        {method, {STORAGE, METHOD_ESTIMATED, true}, 2, 2, NULL},
        {method, {STORAGE, METHOD_OMITTED}, 1, 1, "'storage' is left out"},
        {method, {STORAGE, METHOD_UNDECLARED}, 1, 1, NULL},
        {parts_from, {0, 1}, 0, 1, "interconnect"},
        {scale, {1.01}, 2, 2, "estimate"},
        {scale, {0.99}, 0, 2, "scaled down"},
        {place, {POSITION_DEVICE}, 0, 0, "RAPL and NVML alone reach no level"},
    };
    check_rows("subsystems", rows, COUNT_OF(rows));
}

TEST(position)
{
    static const struct row rows[] = {
        {place, {POSITION_UPSTREAM, LOSS_UNDECLARED}, 3, 3, NULL},
        {place, {POSITION_UNDECLARED, LOSS_SIMULTANEOUS, 1}, 0, 0, "not declared"},
        {place, {POSITION_DOWNSTREAM, LOSS_UNDECLARED}, 0, 0, "loss is not declared"},
        {place, {POSITION_DOWNSTREAM, LOSS_MANUFACTURER, 1}, 1, 1, NULL},
        {place, {POSITION_DOWNSTREAM, LOSS_OFFLINE, 1}, 2, 2, NULL},
        {place, {POSITION_DOWNSTREAM, LOSS_SIMULTANEOUS, 300}, 3, 3, NULL},
        {place, {POSITION_DOWNSTREAM, LOSS_SIMULTANEOUS, 301}, 2, 2, "5 min"},
        {place, {POSITION_DOWNSTREAM, LOSS_SIMULTANEOUS, NAN}, 2, 2, NULL},
        {place, {POSITION_DEVICE, LOSS_SIMULTANEOUS, 1}, 0, 0, "RAPL and NVML"},
    };
    check_rows("position", rows, COUNT_OF(rows));
}

SETTER(errors)
{
    m->meter.spec.accuracy_pct = x[0];
    m->facts.independent_meters = x[1];
    m->facts.step_error_pct = x[2];
}

SETTER(grade)
{
    m->meter.spec.accuracy_pct = NAN;
    m->meter.spec.grade = (enum green_grade)x[0];
}

TEST(accuracy)
{
    static const struct row rows[] = {
        {errors, {1, 1}, 3, NO_ASPECT, NULL},
        {errors, {1.01, 1}, 2, NO_ASPECT, "1.01 %"},
        {errors, {2, 1}, 2, NO_ASPECT, NULL},
        {errors, {2.01, 1}, 1, NO_ASPECT, NULL},
        {errors, {5, 1}, 1, NO_ASPECT, NULL},
        {errors, {5.01, 1}, 0, NO_ASPECT, NULL},
        {errors, {NAN, 100}, 0, NO_ASPECT, "not declared"},
        {errors, {2, 4}, 3, NO_ASPECT, NULL},
        {errors, {2, 3}, 2, NO_ASPECT, NULL},
        {errors, {3, 9}, 3, NO_ASPECT, NULL},
        {errors, {3, 8}, 2, NO_ASPECT, NULL},
        {errors, {3, 3}, 2, NO_ASPECT, NULL},
        {errors, {3, 2}, 1, NO_ASPECT, NULL},
        {errors, {3.01, 100}, 1, NO_ASPECT, NULL},
        {errors, {5.01, 100}, 0, NO_ASPECT, NULL},
        {errors, {1, 1, 1}, 3, NO_ASPECT, NULL},
        {errors, {1, 1, 1.1}, 2, NO_ASPECT, "steps"},
        {errors, {1, 1, 5.1}, 0, NO_ASPECT, NULL},
        {grade, {GRADE_REVENUE}, 3, NO_ASPECT, NULL},
        {grade, {GRADE_SPECPOWER}, 3, NO_ASPECT, NULL},
        {place, {POSITION_DEVICE}, 0, NO_ASPECT, "RAPL and NVML"},
    };
    check_rows("accuracy", rows, COUNT_OF(rows));
}

RUN_TESTS(CASE(granularity), CASE(timing), CASE(reporting), CASE(fraction),
          CASE(only_what_the_level_rests_on_is_a_condition), CASE(subsystems), CASE(position),
          CASE(accuracy))
