/* What the fuzz targets share. docs/fuzzing.md says how to run them, and how to add one. */
#pragma once

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

/* A NUL follows the bytes, and nothing else does. */
struct input {
    const char *text;
    size_t length;
};

struct target {
    const char *name;
    void (*run)(struct input input);
};

/* Each ends with an entry that has no name. */
extern const struct target word_targets[], output_targets[], file_targets[], reply_targets[],
    guardian_targets[], sysfs_targets[];

/* What must hold for any input. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void fuzz_fail(const char *file, int line, const char *condition);
/* Whether a call worked. If it did not, it must have said why. */
bool works(int status, const struct error *err);

/* The folder for a target's files. It is the working folder, and RACKDYNO_SYSROOT. */
const char *fuzz_folder(void);
/* Writes a file there, making its folders, and returns `path`. */
const char *fuzz_write(const char *path, const char *bytes, size_t length);

/* After a declaration: the linker sends the product's calls of `function` to it. The Makefile finds
 * these lines. */
#define IN_PLACE_OF(function) __asm__("__wrap_" #function)
#define THE_REAL(function) __asm__("__real_" #function)
