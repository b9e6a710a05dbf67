/* The differences between two machine states that mean something. It does no I/O. */
#pragma once

#include "base/json.h"

/* An array of {key, a, b}, ordered by key, with null for a side that lacks the key. Two like nodes
 * have no differences, because these are left out:
 *   - identities, which are the keys that end in ".uuid" or ".pci_address";
 *   - "*.pcie_generation", which drops at idle ("*.pcie_max_generation" is compared);
 *   - less than 256 MiB in a key that ends in "_bytes";
 *   - the order of the words in "kernel.cmdline" and "modules", and per-node boot arguments.
 * For those two keys, each side holds just the words that the other lacks, which may be "". */
NEVER_NULL json_t *state_diff(json_t *a, json_t *b);
/* One item of that array as a short phrase, read from `a` to `b`: "cpu.boost: true -> false" or
 * "kernel.cmdline: added nosmt". The caller frees it. */
NEVER_NULL char *state_difference_describe(const json_t *difference);
/* A new state in which that GPU's keys start with "gpu." and the other GPUs' are gone, so that two
 * GPUs can be compared. */
NEVER_NULL json_t *state_for_gpu(json_t *state, unsigned node_index);
/* A value spelt in full, without quotes; NULL for none or null. The caller frees it. */
char *state_value_text(const json_t *value);
