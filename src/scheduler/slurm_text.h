/* Reading what Slurm's commands print. These formats hold from Slurm 20.11 on, unlike --json. */
#pragma once

#include "scheduler/scheduler.h"

/* Free text comes last, since it can hold the separator. */
#define SINFO_FORMAT "%N|%P|%a|%l|%T|%c|%G|%f|%E"
#define SQUEUE_FORMAT "%i|%T|%j|%r"
#define SACCT_FORMAT "JobIDRaw,State,JobName"

/* Reads `sinfo -h -N -o SINFO_FORMAT`. */
MUST_CHECK int slurm_read_inventory(const char *text, struct inventory *out, struct error *err);
/* Reads squeue's or sacct's rows. Lines that are no row are passed over. */
void slurm_read_queue(const char *text, struct queue *out);

/* Of a state as sinfo's %T gives it, with any suffix: "idle~", "mixed-", "drained*". */
enum node_condition slurm_node_condition(const char *state);
/* Of a node's generic resources: "gpu:a100:4(S:0-1),nvme:2". */
unsigned slurm_gpu_count(const char *gres);
/* Of a time limit, "[days-][hours:]minutes:seconds"; 0 for "infinite". */
int64_t slurm_time_limit_ns(const char *text);
/* What a failed sbatch means, going by its standard error. */
enum submit_outcome slurm_submit_failure(const char *message);
