/* The differences between two machine states that mean something. It does no I/O. */
#pragma once

#include "base/json.h"

/* An array of {key, a, b}, ordered by key, with null for a side that lacks the key. Identities
 * (serial numbers, UUIDs), order within lists, and jitter such as a few MiB of memory are left out,
 * so two like nodes have no differences. */
NEVER_NULL json_t *state_diff(json_t *a, json_t *b);
