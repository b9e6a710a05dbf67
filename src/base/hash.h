/* Stable hashes and random tokens. Stored identities depend on these hashes: never change them. */
#pragma once

#include "base/base.h"

#define HASH_START UINT64_C(0xcbf29ce484222325)

/* 64-bit FNV-1a, continued from `hash`. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length);
/* Includes the terminator, so that ("ab", "c") and ("a", "bc") differ. NULL counts as "". */
uint64_t hash_string(uint64_t hash, const char *string);

/* The next number of the seeded SplitMix64 sequence. */
uint64_t random_next(uint64_t *state);
/* From the kernel, so unguessable. */
uint64_t random_fresh(void);

struct hex_text {
    char text[17];
};

/* `digits` (1 to 16) hexadecimal digits that depend on every bit of `value`. */
struct hex_text hash_hex(uint64_t value, int digits);
