/* A GPU's memory bandwidth: the Schönauer triad, in a kernel of our own. */
#pragma once

#include "device/cuda.h"
#include "probe/probe.h"

extern const struct probe_ops gpu_triad_probe;

/* gpu_triad_kernel.cu as cmake/kernels.cmake compiled it. Empty in a build without nvcc. */
extern const struct cuda_image gpu_triad_images[];
