/* Handing jobs to sbatch. These are entries of `struct scheduler_ops`. */
#pragma once

#include "scheduler/scheduler.h"

void slurm_command_line(const struct submission *submission, struct strlist *argv);
void slurm_submit(struct scheduler *self, struct handover *handovers, size_t count);
void slurm_await_submit(struct scheduler *self, struct handover *handovers, size_t count);
void slurm_recall(struct scheduler *self, struct handover *handover);
