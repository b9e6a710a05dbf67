/* A GPU's arithmetic rate: dense matrix products through cuBLAS. */
#pragma once

#include "probe/probe.h"

extern const struct probe_ops gpu_gemm_probe;
