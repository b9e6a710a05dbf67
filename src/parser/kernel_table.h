/* The table of kernels and rates that STREAM prints, and TheBandwidthBenchmark after it. */
#pragma once

#include "parser/parser.h"

/* The first header from `from` on, with or without a column of flops; else `lines->count`. */
size_t kernel_table_find(const struct lines *lines, size_t from, bool with_flops);
/* Adds each kernel's bandwidth, the triad first, and applies the validation. Only the lines from
 * `from` up to `end` count, and they must hold exactly one table. */
MUST_CHECK int kernel_table_read(const struct lines *lines, size_t from, size_t end,
                                 bool with_flops, struct parsed *out, struct error *err);
