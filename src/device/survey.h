/* Gathering facts from drivers that may hang, into a flat JSON object. For the machine state and
 * the error counters. */
#pragma once

#include "base/json.h"
#include "device/gpu.h"
#include "device/nvml.h"

#define IB_DEVICES "sys/class/infiniband"

/* What a reader gets. It runs in a thread that may be abandoned, so it uses nothing else. */
struct survey {
    const struct host *host;
    json_t *facts;
    char prefix[160];        /* put before each key; starts as "gpuN." for a GPU, else empty */
    const struct gpu *gpu;   /* NULL for the node */
    const struct nvml *nvml; /* NULL unless NVML knows `gpu`, as `device` */
    nv_device device;
};

typedef void survey_reader(struct survey *survey);

/* Adds what `read` finds to `facts`, or nothing if it takes more than a few seconds. */
void survey_node(const struct host *host, survey_reader *read, json_t *facts);
/* Likewise for each of `gpus`. NVML is started only if one of them needs it. */
void survey_gpus(const struct host *host, const struct gpus *gpus, survey_reader *read,
                 json_t *facts);

PRINTF(2, 3) void survey_prefix(struct survey *survey, const char *format, ...);
/* Takes over `value`. */
void survey_put(struct survey *survey, const char *key, json_t *value);
/* Each of these adds nothing for NULL, empty text or a negative number. */
void survey_text(struct survey *survey, const char *key, const char *text);
void survey_count(struct survey *survey, const char *key, int64_t count);
/* Adds `count` / `per_unit`. */
void survey_scaled(struct survey *survey, const char *key, int64_t count, double per_unit);
/* Adds the text of FOLDER/NAME. */
void survey_file(struct survey *survey, const char *key, const char *folder, const char *name);
/* The whole number after `label` and white space in FOLDER/NAME, or -1. */
int64_t survey_labelled(const struct survey *survey, const char *folder, const char *name,
                        const char *label);
