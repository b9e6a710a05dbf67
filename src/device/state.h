/* Machine state: the firmware, drivers and settings that can explain why a node has changed. */
#pragma once

#include "base/json.h"
#include "device/gpu.h"

/* A flat object that maps keys such as "cpu.microcode" and "gpu2.power_limit_w" to text, numbers or
 * truth values. What cannot be read is left out. `gpus` are those to describe, by their node_index.
 * It never blocks for long, and takes nothing from the environment. */
NEVER_NULL json_t *state_capture(const struct host *host, const struct gpus *gpus);
/* Adds "modules" from the value of $LOADEDMODULES, which may be NULL. */
void state_add_modules(json_t *state, const char *loaded_modules);
/* Adds "program.NAME.sha256" for the file at `path`, or nothing if it cannot be read. */
void state_add_program(json_t *state, const char *path);
/* What `state --format json` prints and state.json holds: {format_version, node, time, state}.
 * The caller keeps its own reference to `state`. */
NEVER_NULL json_t *state_document(json_t *state);

/* 0 for what is unknown. */
struct pcie_link {
    int generation, max_generation;
};

/* The GPU's link at this moment. It never blocks for long. */
struct pcie_link state_read_link(const struct host *host, const struct gpu *gpu);
