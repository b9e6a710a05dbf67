/* The levels of the EE HPC WG's power measurement methodology, as pure functions of the facts.
 * A number that was not declared is NaN, and meets no limit. An answer that was not declared counts
 * as a yes, and becomes a condition of the level that needs it. */
#pragma once

#include "site/green_spans.h"

enum { GREEN_TOP_LEVEL = 3 };

/* Each list of names is in the order of its enum, and ends with NULL. */
enum green_rules { RULES_2_0, RULES_2014 };
extern const char *const green_rules_names[];
enum green_position {
    POSITION_UPSTREAM,
    POSITION_DOWNSTREAM,
    POSITION_DEVICE,
    POSITION_UNDECLARED
};
extern const char *const green_position_names[];
enum green_loss { LOSS_MANUFACTURER, LOSS_OFFLINE, LOSS_SIMULTANEOUS, LOSS_UNDECLARED };
extern const char *const green_loss_names[];
enum green_supply { SUPPLY_AC, SUPPLY_DC, SUPPLY_UNDECLARED };
extern const char *const green_supply_names[];
enum green_grade { GRADE_REVENUE, GRADE_SPECPOWER, GRADE_UNDECLARED };
extern const char *const green_grade_names[];
enum green_method {
    METHOD_MEASURED,
    METHOD_ESTIMATED,
    METHOD_OMITTED, /* it takes part, and is not in the figure */
    METHOD_UNUSED,  /* it takes no part */
    METHOD_UNDECLARED
};
extern const char *const green_method_names[];
enum green_answer { ANSWER_UNDECLARED, ANSWER_NO, ANSWER_YES };

/* What is declared of a meter. */
struct green_spec {
    double sample_rate_hz, mains_hz, accuracy_pct, loss_interval_s;
    enum green_answer averaged; /* each power reading is the mean of its interval's samples */
    enum green_supply supply;
    enum green_position position;
    enum green_loss loss;
    enum green_grade grade;
};

struct green_channel_facts {
    const char *name;
    struct green_spec spec;
    bool counter;
    bool counter_unused; /* it has one, which says less than its power */
    double refresh_s;    /* as green_refresh_s() gives it */
    double scale;        /* as declared, apart from a change of unit; else 1 */
    struct green_cover core, run, window;
};

/* A set of identical compute nodes, or another subsystem. */
struct green_part_facts {
    const char *name;
    bool compute;
    enum green_method method;
    bool has_estimate; /* a power or a basis */
    int64_t total, measured;
    double measured_w; /* in the core phase, before any scaling */
    enum green_answer random;
    int64_t per_chassis; /* nodes that share their supplies; 0 if not declared */
};

struct green_facts {
    enum green_rules rules;
    double core_s;
    bool has_run, has_run_power, has_idle_power;
    /* The figure is from a part of the core phase, which is given in seconds from its start. */
    bool has_window;
    double window_from_s, window_to_s;
    double independent_meters; /* on equal shares; 1 if that was not declared */
    double step_error_pct;     /* what the steps of counters can add to the core phase's energy */
    struct green_channel_facts *channels;
    size_t channel_count;
    struct green_part_facts *parts;
    size_t part_count;
};

struct green_aspect {
    const char *name;
    int level;                 /* 0 for none */
    char *reason;              /* why it is not higher, or why it is the highest */
    char *next;                /* what the next level needs; NULL at the highest */
    struct strlist conditions; /* what `level` takes to be true, since it was not declared */
};

/* Starts as {0}. */
struct green_verdict {
    int level;                 /* the lowest of the aspects' */
    struct strlist conditions; /* as an aspect's */
    struct green_aspect *aspects;
    size_t aspect_count;
};

struct green_verdict green_judge(const struct green_facts *facts);
void drop_green_verdict(struct green_verdict *verdict);
/* The aspect "fraction" alone, which looks only at the rules and the parts. */
int green_fraction_level(const struct green_facts *facts);
/* Whether the readings cover their period from end to end. */
bool green_reaches_ends(const struct green_cover *cover);

/* What a level asks for. A limit that the rules do not have is 0, or INFINITY if it is an upper
 * one.
 */
struct green_limits {
    int64_t one_in;      /* the share of each node set */
    int64_t nodes;       /* measured in all */
    double power_w;      /* measured in all */
    double shortcut_w;   /* so much measured power does in place of the three above */
    double accuracy_pct; /* of one meter */
};

/* `level` is 1 to GREEN_TOP_LEVEL. */
const struct green_limits *green_limits(enum green_rules rules, int level);
/* The rate at which an energy meter of Level 3 samples. */
double green_integration_hz(enum green_rules rules, const struct green_spec *spec);
/* The shortest window of the 2014 Level 1. */
double green_window_s(double core_s);
