/* The readers behind state_capture(). */
#pragma once

#include "device/survey.h"

/* The keys "cpu.*" and "rapl.*", and "memory.total_bytes". */
void state_read_cpu(struct survey *survey);
/* The keys "gpuN.*" of one GPU, and its driver's version. */
void state_read_gpu(struct survey *survey);
