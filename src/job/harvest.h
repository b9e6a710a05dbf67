/* A run's working folder: what goes into it before the command, and what is taken out after. */
#pragma once

#include "job/result.h"

/* Makes the folder, with a private copy of the benchmark's inputs. */
MUST_CHECK int work_folder_fill(const struct attempt *attempt, const char *work_folder,
                                struct error *err);
/* Removes the copies of input files that the run left unchanged, and the folder if it is empty. */
void work_folder_tidy(const struct attempt *attempt, const char *work_folder);

/* Why a probe had nothing to work with on this node, or NULL. The caller frees it.
 * `*excusable` says whether the node lacks it by design. */
char *harvest_why_unavailable(const struct attempt *attempt, bool *excusable);
/* Puts the "metrics" of a command or probe that has ended well into `result`, with the
 * "details" and "warnings" of a probe or parser, a probe's basis in the "definition", and LIKWID's
 * "telemetry" if the benchmark asks for that. On failure there are no metrics. */
MUST_CHECK int harvest_metrics(const struct attempt *attempt, const char *work_folder,
                               const struct strlist *env, json_t *result, struct error *err);
