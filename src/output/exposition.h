/* Writing metrics in Prometheus's text format. */
#pragma once

#include "base/text.h"

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

enum exposition_type { EXPOSITION_GAUGE, EXPOSITION_COUNTER };

/* Starts a metric, all of whose samples must follow before the next is started. */
void exposition_family(struct text *out, const char *name, enum exposition_type type,
                       const char *help);
/* `labels` is NULL, or names and values in turn, ended by a NULL name: see LABELS. A value may hold
 * any bytes, and a label whose value is NULL is left out. NaN is missing, so it adds no sample. */
void exposition_sample(struct text *out, const char *name, const char *const *labels, double value);

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
