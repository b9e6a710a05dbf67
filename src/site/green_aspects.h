/* The aspects that green_rules.c judges by, each a test of one level. */
#pragma once

#include "site/green_rules.h"

/* Starts as {0}. A level is met if its test adds no need. */
struct green_lacks {
    struct strlist reasons, needs;
    struct strlist conditions; /* what was not declared, and is taken to be true */
};

/* Adds a reason with what would mend it. Of many channels with the same need, one is named. */
PRINTF(3, 4) void green_lack(struct green_lacks *lacks, const char *need, const char *format, ...);
/* These allow for rounding in the last digits, and are false for NaN. */
bool green_at_least(double value, double limit);
bool green_at_most(double value, double limit);

void green_test_granularity(const struct green_facts *facts, int level, struct green_lacks *lacks);
void green_test_timing(const struct green_facts *facts, int level, struct green_lacks *lacks);
void green_test_reporting(const struct green_facts *facts, int level, struct green_lacks *lacks);
void green_test_fraction(const struct green_facts *facts, int level, struct green_lacks *lacks);
void green_test_subsystems(const struct green_facts *facts, int level, struct green_lacks *lacks);
void green_test_position(const struct green_facts *facts, int level, struct green_lacks *lacks);
void green_test_accuracy(const struct green_facts *facts, int level, struct green_lacks *lacks);
