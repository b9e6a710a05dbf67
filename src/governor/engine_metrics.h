/* What the metrics page of vLLM, SGLang, TGI or llama.cpp says of the engine. */
#pragma once

#include "base/error.h"
#include "governor/signals.h"

/* Signals of which nothing is known. */
struct engine_signals engine_signals_unknown(void);
/* Fills all of `out` but its age, and `kind` with a constant such as "vllm". Replicas behind one
 * page are added up. ERR_INPUT if the page is malformed, or is not that of one known engine. */
MUST_CHECK int engine_metrics_parse(const char *page, struct engine_signals *out, const char **kind,
                                    struct error *err);
