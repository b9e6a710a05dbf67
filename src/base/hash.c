#include "base/hash.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/clock.h"

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t hash_string(uint64_t hash, const char *string)
{
    return string ? hash_bytes(hash, string, strlen(string) + 1) : hash_bytes(hash, "", 1);
}

uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}

uint64_t random_fresh(void)
{
    uint64_t value = 0;
    if (getrandom(&value, sizeof value, 0) == sizeof value)
        return value;
    /* A seccomp filter can deny the call. This is still unique. */
    value = (uint64_t)clock_utc_ns() ^ (uint64_t)getpid() << 40;
    return random_next(&value);
}

struct hex_text hash_hex(uint64_t value, int digits)
{
    struct hex_text out;
    snprintf(out.text, sizeof out.text, "%016" PRIx64, random_next(&value));
    out.text[digits] = '\0';
    return out;
}
