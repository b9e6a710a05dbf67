/* The one reader of runs' files, whether they lie in runs/CAMPAIGN/ or in runs/CAMPAIGN.tar.zst.
 * A file in the folder wins. Archiving at the same time hides nothing from these functions.
 * `runs_folder` is the workspace's runs/, and `run` is a run's id. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "job/result.h"

#define ARCHIVE_SUFFIX ".tar.zst"
/* The slashes in CAMPAIGN/BENCHMARK/TARGET/ATTEMPT/FILE. */
enum { RUN_FILE_DEPTH = 4 };

/* The archive of a campaign, or of a run's campaign, whether it exists or not. The caller frees it.
 */
NEVER_NULL char *run_archive_path(const char *runs_folder, const char *campaign_or_run);

/* Adds the names in the run's folder, sorted. ERR_UNAVAILABLE if there is no such run. */
MUST_CHECK int run_files_list(const char *runs_folder, const char *run, struct strlist *names,
                              struct error *err);

typedef int run_file_sink(const char *bytes, size_t length, void *context, struct error *err);
/* Hands a file of any size to `sink`, piece by piece. ERR_UNAVAILABLE if it is missing. */
MUST_CHECK int run_file_stream(const char *runs_folder, const char *run, const char *name,
                               run_file_sink *sink, void *context, struct error *err);
/* As file_read(). */
MUST_CHECK int run_file_read(const char *runs_folder, const char *run, const char *name,
                             size_t limit_bytes, struct text *out, struct error *err);
/* As json_load_document(). */
MUST_CHECK int run_file_load(const char *runs_folder, const char *run, const char *name,
                             json_t **out, struct error *err);

/* `path` is where the file lies, or lay. `result` is lent. */
typedef void run_result_visitor(const char *path, const json_t *result, void *context);
/* Visits each result.json of the campaign once. What cannot be read gets a sentence in `damaged`;
 * a newer format is an error. */
MUST_CHECK int run_results_visit(const char *runs_folder, const char *campaign,
                                 run_result_visitor *visit, void *context, struct strlist *damaged,
                                 struct error *err);
/* Adds the `path` of each, without parsing any. */
MUST_CHECK int run_results_find(const char *runs_folder, const char *campaign,
                                struct strlist *paths, struct error *err);
