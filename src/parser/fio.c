/* fio: its JSON, and the metrics of either format. */
#include <math.h>
#include <string.h>

#include "parser/fio_groups.h"

static const char json_mark[] = "\"fio version\"";

static bool recognise(const struct lines *lines)
{
    return lines_have(lines, json_mark) || lines_have(lines, "(groupid=") ||
           lines_have(lines, ": (g=0): rw=");
}

static int add_json_flow(const json_t *json, struct fio_flow *flow, struct error *err)
{
    double time_s = json_get_number(json, "runtime") / 1e3;
    double rate = json_get_number(json, "bw_bytes");
    double iops = json_get_number(json, "iops");
    double latency_us = json_get_number(json_object_get(json, "lat_ns"), "mean") / 1e3;
    /* Version 2 has only these, in KiB/s and us. */
    rate = isnan(rate) ? json_get_number(json, "bw") * 1024 : rate;
    latency_us =
        isnan(latency_us) ? json_get_number(json_object_get(json, "lat"), "mean") : latency_us;
    if (!(time_s >= 0 && rate >= 0 && iops >= 0))
        return error_cut_short(err, "a job's runtime, bw or iops");
    if (iops == 0)
        return 0;
    flow->bytes += rate * time_s;
    flow->operations += iops * time_s;
    flow->latency_sum_us += latency_us > 0 ? latency_us * iops * time_s : NAN;
    flow->longest_s = fmax(flow->longest_s, time_s);
    return 0;
}

static int read_json(const struct lines *lines, struct fio_groups *groups, struct parsed *out,
                     struct error *err)
{
    /* With --status-interval, only the last report covers the whole run. */
    AUTO(drop_json) json_t *report = NULL;
    if (lines_json(lines, lines_find_last(lines, json_mark), &report, err) < 0)
        return -1;
    const json_t *jobs = json_object_get(report, "jobs");
    if (!json_array_size(jobs)) {
        error_set(err, ERR_INPUT, "it has no \"jobs\"");
        return error_hint(err, "run fio on the node itself, without --client");
    }
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        double code = fmax(json_get_number(job, "error"), json_get_number(job, "first_error"));
        size_t group;
        if (code > 0)
            return parsed_reject(out, "fio's job %zu ended with error %.0f (%s)", i + 1, code,
                                 strerror((int)fmin(code, INT16_MAX)));
        if (fio_group_open(groups, json_get_number(job, "groupid"), &group, err) < 0)
            return -1;
        for (size_t way = 0; way < FIO_DIRECTIONS; way++) {
            const json_t *flow = json_object_get(job, fio_directions[way]);
            if (flow && add_json_flow(flow, &groups->flows[group][way], err) < 0)
                return -1;
        }
    }
    return 0;
}

static void add_figure(struct parsed *out, const char *prefix, const char *what, double value,
                       const char *unit, enum better better)
{
    AUTO(drop_memory) char *name = xformat("%s%s", prefix, what);
    if (isfinite(value) && (value > 0 || better == BETTER_HIGHER))
        metrics_add(&out->metrics, name, value, unit, better);
}

static void report_group(const struct fio_flow *flows, const char *prefix, struct parsed *out)
{
    struct fio_flow total = {0};
    for (size_t i = 0; i < FIO_DIRECTIONS; i++) {
        total.bytes += flows[i].bytes;
        total.operations += flows[i].operations;
        total.longest_s = fmax(total.longest_s, flows[i].longest_s);
    }
    add_figure(out, prefix, "bandwidth", total.bytes / total.longest_s / 1e9, "GB/s",
               BETTER_HIGHER);
    add_figure(out, prefix, "iops", total.operations / total.longest_s, "IOPS", BETTER_HIGHER);
    for (size_t i = 0; i < FIO_DIRECTIONS; i++) {
        const struct fio_flow *flow = &flows[i];
        AUTO(drop_memory) char *way = xformat("%s%s_", prefix, fio_directions[i]);
        if (flow->longest_s <= 0)
            continue;
        add_figure(out, way, "bandwidth", flow->bytes / flow->longest_s / 1e9, "GB/s",
                   BETTER_HIGHER);
        add_figure(out, way, "iops", flow->operations / flow->longest_s, "IOPS", BETTER_HIGHER);
        add_figure(out, way, "latency", flow->latency_sum_us / flow->operations, "us",
                   BETTER_LOWER);
    }
}

static int read_fio(const struct lines *lines, struct parsed *out, struct error *err)
{
    struct fio_groups groups = {0};
    if (lines_have(lines, "fio: terminating on signal"))
        return parsed_reject(out, "fio was stopped by a signal");
    if ((lines_have(lines, json_mark) ? read_json : fio_text_read)(lines, &groups, out, err) < 0)
        return -1;
    for (size_t group = 0; group < groups.count; group++) {
        AUTO(drop_memory) char *prefix = xformat("group%zu_", group);
        report_group(groups.flows[group], groups.count > 1 ? prefix : "", out);
    }
    json_put_integer(out->details, "groups", (int64_t)groups.count);
    return out->metrics.count ? 0 : parsed_reject(out, "fio did no I/O");
}

const struct parser_ops fio_parser = {
    .name = "fio",
    .tool = "fio",
    .wanted = "what fio prints with --output-format=json or normal",
    .recognise = recognise,
    .read = read_fio,
};
