/* Packing: several copies ("jobs") of a benchmark's command at once, inside one run and after its
 * one set-up. docs/packing.md describes the settings: jobs, cores, smt, pinning and stagger.
 *
 * The host calls pack_parse_list() for each option, and pack_check_benchmark() once. The worker
 * takes the four numbered steps for every run of a packing sweep. That includes its default
 * setting, which is one unpinned job that is told all the CPUs. */
#pragma once

#include "job/pack_layout.h"
#include "job/result.h"

/* "jobs", "cores", "smt", "pinning", "stagger", NULL. */
extern const char *const pack_keys[];
bool pack_is_key(const char *name);
/* Whether the setting has any of them. */
bool pack_in_setting(const json_t *setting);

/* Reads an option's list into an array of values as a setting holds them, each once, for the
 * caller to release: "1,2,4" or "4:16:4" for jobs and cores; "on,off" for smt;
 * "compact,spread,none" for pinning; "0,30s" for stagger, which becomes seconds. Fails with
 * ERR_INPUT. */
MUST_CHECK int pack_parse_list(const char *key, const char *text, json_t **out, struct error *err);
/* Fails with ERR_INPUT for a value that pack_parse_list() would not give. */
MUST_CHECK int pack_shape_read(const json_t *setting, struct pack_shape *out, struct error *err);
/* Fails with ERR_INPUT unless it is a command that runs once on each node. */
MUST_CHECK int pack_check_benchmark(const struct benchmark *benchmark, struct error *err);
/* How much later than the first job the last one starts. Add it to the run's time limit. */
int64_t pack_delay_ns(const json_t *setting);

/* 1. Before the set-up. Fails with ERR_UNAVAILABLE, saying why, if the setting does not fit the
 * CPUs that this process may use. That is no failure of the node: file the run as untested with
 * that reason, and go on with the sweep. packing_add_result() makes a note of it. */
MUST_CHECK int pack_check_fit(const struct host *host, const json_t *setting, struct error *err);

/* 2. Adds the lines that end run.sh, in the place of `eval COMMAND`. They call `rackdyno-node
 * pack`, which exits with 0 if every job did. Else it ends the others, exits with the status of the
 * one that failed, and puts that job's number and last lines on the run's standard error. */
void pack_add_call(const struct attempt *attempt, struct text *script);

/* 3. In the pause after the set-up, before the meters start. Gives each job a folder in the run's,
 * job-N, with a copy of `work_folder` as the set-up left it. */
MUST_CHECK int pack_prepare(const struct attempt *attempt, const struct host *host,
                            const json_t *setting, const char *work_folder, struct error *err);

/* 4. In the place of harvest_metrics(), once "elapsed_s" is in `result`. Each job's metrics come
 * from its own output; the run's "metrics" are their means. Also adds "packing": `jobs`, `cores`,
 * `threads`, `threads_per_core`, `sockets`, `pinning` and `copies[]` (`cpus`, `start_s`,
 * `elapsed_s`, `metrics`), and tidies the jobs' folders. */
MUST_CHECK int pack_harvest(const struct attempt *attempt, const struct strlist *env,
                            json_t *result, struct error *err);
