/* What the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <string.h>

#include "device/host.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }
#define CASE(name) cmocka_unit_test(name)

/* These two expect a `struct error err` in scope. */
#define assert_works(call) assert_true((call) >= 0 || (print_error("%s\n", err.message), false))
#define assert_fails(call, words) (assert_true((call) < 0), assert_contains(err.message, words))

#define assert_contains(text, words) assert_true(check_contains(text, words))
#define assert_near(value, expected, tolerance) assert_true(check_near(value, expected, tolerance))
bool check_contains(const char *text, const char *words);
bool check_near(double value, double expected, double tolerance);

/* An empty folder, which drop_scratch() removes with its contents. */
char *scratch_new(void);
void drop_scratch(char **folder);
/* Writes the file, making its folders. It is overwritten in place, as a sysfs file changes. */
void scratch_write(const char *folder, const char *path, const char *contents);
/* A host whose /sys and /proc are under `folder`. */
struct host *scratch_host(const char *folder);

/* The path of a file of outside data, for the caller to free. Skips the test if it is absent, and
 * that runs no clean-up: call it before allocating anything. */
char *shared_data(const char *path);
