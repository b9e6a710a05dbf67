/* Devices with knobs, in a fake node. */
#pragma once

#include "fake_node.h"
#include "knob/knob.h"

#define FAKE_CPU "sys/devices/system/cpu"
#define FAKE_POLICY FAKE_CPU "/cpufreq/policy"

/* A fake node whose GPUs keep their settings, with two policies of 1000 to 3000 MHz and boost. */
struct fake_node fake_knobs_new(void);
/* The GPUs of the node. */
struct gpus fake_gpus(const struct fake_node *node);
/* What the NVIDIA GPU is set to; the lock is 0 if it has none. */
double fake_lock_mhz(const struct fake_node *node, int index);
double fake_limit_w(const struct fake_node *node, int index);
/* Makes this process's writes to the file fail, even root's, until the descriptor is closed. */
MUST_CHECK int fake_refuse(const struct fake_node *node, const char *path);
size_t fake_journal_size(const struct fake_node *node);
