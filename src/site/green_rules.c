#include "site/green_rules.h"

#include <math.h>

#include "base/text.h"
#include "site/green_aspects.h"

#define ROUNDING 1e-9

const char *const green_rules_names[] = {"2.0", "2014", NULL};
const char *const green_position_names[] = {"upstream", "downstream", "device", NULL};
const char *const green_loss_names[] = {"manufacturer", "offline", "simultaneous", NULL};
const char *const green_supply_names[] = {"ac", "dc", NULL};
const char *const green_grade_names[] = {"revenue", "specpower", NULL};
const char *const green_method_names[] = {"measured", "estimated", "omitted", "unused", NULL};

typedef void level_test(const struct green_facts *facts, int level, struct green_lacks *lacks);

/* The rules of 2014 have all but the last. */
static const struct {
    const char *name;
    level_test *test;
    const char *at_best;
} aspects[] = {
    {"granularity", green_test_granularity, "the meters integrate energy, and sample fast enough"},
    {"timing", green_test_timing, "energy was read at equal intervals over the full run"},
    {"reporting", green_test_reporting,
     "there are core, full-run and idle power, and 10 or more energy readings in the core phase"},
    {"fraction", green_test_fraction, "the whole machine is measured"},
    {"subsystems", green_test_subsystems, "all that is declared to take part is measured"},
    {"position", green_test_position, "power conversion is inside the measurement"},
    {"accuracy", green_test_accuracy, "the meters are good to 1 %, or of an accepted grade"},
};

const struct green_limits *green_limits(enum green_rules rules, int level)
{
    static const struct green_limits limits[][GREEN_TOP_LEVEL] = {
        [RULES_2_0] = {{10, 15, 2e3, 40e3, 5}, {8, 15, 10e3, INFINITY, 2}, {1, 0, 0, INFINITY, 1}},
        [RULES_2014] = {{64, 0, 1e3, INFINITY, INFINITY},
                        {8, 0, 10e3, INFINITY, INFINITY},
                        {1, 0, 0, INFINITY, INFINITY}},
    };
    return &limits[rules][level - 1];
}

double green_integration_hz(enum green_rules rules, const struct green_spec *spec)
{
    if (rules == RULES_2014)
        return spec->mains_hz == 50 ? 100 : 120;
    return spec->supply == SUPPLY_DC ? 120 : 5000;
}

double green_window_s(double core_s)
{
    return fmax(60, core_s / 5);
}

bool green_at_least(double value, double limit)
{
    return value >= limit * (1 - ROUNDING);
}

bool green_at_most(double value, double limit)
{
    return value <= limit * (1 + ROUNDING);
}

void green_lack(struct green_lacks *lacks, const char *need, const char *format, ...)
{
    if (strlist_has(&lacks->needs, need))
        return;
    AUTO(drop_text) struct text reason = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&reason, format, args);
    va_end(args);
    strlist_add_new(&lacks->reasons, text_str(&reason));
    strlist_add(&lacks->needs, need);
}

static void drop_lacks(struct green_lacks *lacks)
{
    drop_strlist(&lacks->reasons);
    drop_strlist(&lacks->needs);
    drop_strlist(&lacks->conditions);
}

static void add_conditions(level_test *test, const struct green_facts *facts, int level,
                           struct strlist *conditions)
{
    AUTO(drop_lacks) struct green_lacks lacks = {0};
    if (level)
        test(facts, level, &lacks);
    strlist_add_all(conditions, &lacks.conditions);
}

/* The highest level that is met, with what the one above it lacks. */
static int highest(level_test *test, const struct green_facts *facts, struct green_lacks *above)
{
    for (int level = GREEN_TOP_LEVEL; level > 0; level--) {
        struct green_lacks lacks = {0};
        test(facts, level, &lacks);
        if (!lacks.needs.count) {
            drop_lacks(&lacks);
            return level;
        }
        drop_lacks(above);
        *above = lacks;
    }
    return 0;
}

int green_fraction_level(const struct green_facts *facts)
{
    AUTO(drop_lacks) struct green_lacks above = {0};
    return highest(green_test_fraction, facts, &above);
}

struct green_verdict green_judge(const struct green_facts *facts)
{
    struct green_verdict verdict = {.level = GREEN_TOP_LEVEL};
    for (size_t i = 0; i < COUNT_OF(aspects) - (facts->rules == RULES_2014); i++) {
        AUTO(drop_lacks) struct green_lacks above = {0};
        int level = highest(aspects[i].test, facts, &above);
        bool best = level == GREEN_TOP_LEVEL;
        *APPEND(verdict.aspects, verdict.aspect_count) = (struct green_aspect){
            .name = aspects[i].name,
            .level = level,
            .reason = best ? xstrdup(aspects[i].at_best) : strlist_join(&above.reasons, "; "),
            .next = best ? NULL : strlist_join(&above.needs, "; "),
        };
        verdict.level = level < verdict.level ? level : verdict.level;
        add_conditions(aspects[i].test, facts, level, &verdict.aspects[i].conditions);
    }
    for (size_t i = 0; i < verdict.aspect_count; i++)
        add_conditions(aspects[i].test, facts, verdict.level, &verdict.conditions);
    return verdict;
}

void drop_green_verdict(struct green_verdict *verdict)
{
    for (size_t i = 0; i < verdict->aspect_count; i++) {
        free(verdict->aspects[i].reason);
        free(verdict->aspects[i].next);
        drop_strlist(&verdict->aspects[i].conditions);
    }
    drop_strlist(&verdict->conditions);
    free(verdict->aspects);
    *verdict = (struct green_verdict){0};
}
