#include "probe/disk.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/quantity.h"
#include "probe/disk_file.h"
#include "probe/disk_load.h"
#include "probe/headroom.h"

enum access { ACCESS_RANDOM, ACCESS_SEQUENTIAL };
static const char *const access_names[] = {"random", "sequential", NULL};

/* Above this share of a CPU, the probe seldom waits for the disk. */
static const double most_busy = 0.9;

struct disk_args {
    const char *folder;
    int64_t read_pct, depth, block_bytes, size_bytes, max_written_bytes;
    int access;
    bool any_storage;
};

static const struct option_spec disk_options[] = {
    {.name = "folder",
     .value_name = "PATH",
     .help = "Where the scratch file goes (default $TMPDIR, /var/tmp or /tmp, if a local disk)",
     OPT_TEXT(struct disk_args, folder)},
    {.name = "read-pct",
     .value_name = "N",
     .fallback = "20",
     .min = "0",
     .max = "100",
     .help = "The percentage of requests that read; the rest write",
     OPT_INTEGER(struct disk_args, read_pct)},
    {.name = "queue-depth",
     .value_name = "N",
     .fallback = "32",
     .min = "1",
     .max = "1024",
     .help = "Requests in flight",
     OPT_INTEGER(struct disk_args, depth)},
    {.name = "block-size",
     .value_name = "SIZE",
     .fallback = "128KiB",
     .min = "4KiB",
     .max = "64MiB",
     .help = "Of each request, a multiple of 4KiB",
     OPT_SIZE_BYTES(struct disk_args, block_bytes)},
    {.name = "access",
     .value_name = "ORDER",
     .fallback = "random",
     .choices = access_names,
     .help = "The order of the blocks",
     OPT_CHOICE(struct disk_args, access)},
    {.name = "size",
     .value_name = "SIZE",
     .fallback = "4GiB",
     .min = "1MiB",
     .help = "Of the scratch file",
     OPT_SIZE_BYTES(struct disk_args, size_bytes)},
    {.name = "max-written",
     .value_name = "SIZE",
     .fallback = "64GiB",
     .min = "1MiB",
     .help = "End early rather than write more, the laying out of the file included",
     OPT_SIZE_BYTES(struct disk_args, max_written_bytes)},
    {.name = "any-storage",
     .help = "Also accept memory, network storage, or a file system without direct I/O",
     OPT_FLAG(struct disk_args, any_storage)},
    {0},
};

static uint64_t file_bytes(const struct disk_load *load)
{
    return load->block_count * load->block_bytes;
}

/* The file, and the page with which it was tried. */
static uint64_t set_up_bytes(const struct disk_load *load)
{
    return file_bytes(load) + DISK_PAGE_BYTES;
}

static int plan_load(const struct host *host, const struct disk_args *args, struct disk_load *load,
                     struct error *err)
{
    *load = (struct disk_load){
        .block_bytes = (size_t)args->block_bytes,
        .block_count = (size_t)(args->size_bytes / args->block_bytes),
        .depth = (size_t)args->depth,
        .read_pct = (unsigned)args->read_pct,
        .sequential = args->access == ACCESS_SEQUENTIAL,
    };
    uint64_t queue_bytes = load->depth * load->block_bytes;
    if (load->block_bytes % DISK_PAGE_BYTES) {
        error_set(err, ERR_INPUT, "a block of %zu bytes does not suit direct I/O",
                  load->block_bytes);
        return error_hint(err, "set block-size to a multiple of 4KiB");
    }
    if (file_bytes(load) < 2 * queue_bytes) {
        error_set(err, ERR_INPUT, "the file is too small for %zu requests at once", load->depth);
        return error_hint(err, "set size to at least %" PRIu64 "KiB, or lower queue-depth",
                          2 * queue_bytes / 1024);
    }
    uint64_t least_bytes = set_up_bytes(load) + (load->read_pct < 100 ? 2 * queue_bytes : 0);
    if ((uint64_t)args->max_written_bytes < least_bytes) {
        error_set(err, ERR_INPUT, "max-written leaves too little once the file is laid out");
        return error_hint(err, "set max-written well above %" PRIu64 "KiB, or lower size",
                          least_bytes / 1024);
    }
    if (queue_bytes > headroom_bytes(host) / 2) {
        error_set(err, ERR_DENIED, "the queue would take over half of the memory left");
        return error_hint(err, "lower the option queue-depth or block-size");
    }
    load->write_limit_bytes = (uint64_t)args->max_written_bytes - set_up_bytes(load);
    disk_data_init(&load->data, random_fresh());
    return 0;
}

static void describe(const struct disk_file *file, const struct disk_load *load,
                     const struct disk_tally *tally, json_t *details)
{
    json_put_text(details, "folder", file->folder);
    json_put_text(details, "basis", file->basis);
    json_put_text(details, "file_system", file->file_system);
    json_put_text(details, "device", file->device);
    json_put_bool(details, "direct", file->direct);
    json_put_text(details, "access", access_names[load->sequential]);
    json_put_integer(details, "read_pct", load->read_pct);
    json_put_integer(details, "queue_depth", (int64_t)load->depth);
    json_put_integer(details, "block_size_bytes", (int64_t)load->block_bytes);
    json_put_integer(details, "size_bytes", (int64_t)file_bytes(load));
    json_put_number(details, "elapsed_s", ns_to_s(tally->elapsed_ns));
    json_put_integer(details, "reads", (int64_t)tally->reads);
    json_put_integer(details, "writes", (int64_t)tally->writes);
    json_put_integer(details, "written_bytes",
                     (int64_t)(set_up_bytes(load) + tally->writes * load->block_bytes));
    json_put_bool(details, "capped", tally->capped);
}

static void report(const struct disk_load *load, const struct disk_tally *tally,
                   struct probe_result *result)
{
    const struct histogram *latency = &tally->latency;
    struct metrics *metrics = &result->metrics;
    double iops = (double)latency->count / ns_to_s(tally->elapsed_ns);
    metrics_add(metrics, "bandwidth", iops * (double)load->block_bytes / 1e9, "GB/s",
                BETTER_HIGHER);
    metrics_add(metrics, "iops", iops, "IOPS", BETTER_HIGHER);
    metrics_add(metrics, "latency_p50", histogram_quantile_us(latency, 0.5), "us", BETTER_LOWER);
    metrics_add(metrics, "latency_p99", histogram_quantile_us(latency, 0.99), "us", BETTER_LOWER);
    /* A handful of requests decide these two, which is too few to judge a node by. */
    metrics_add(metrics, "latency_p999", histogram_quantile_us(latency, 0.999), "us",
                BETTER_NEITHER);
    metrics_add(metrics, "latency_max", (double)latency->longest_ns / NS_PER_US, "us",
                BETTER_NEITHER);

    if (tally->capped)
        strlist_adopt(&result->warnings,
                      xformat("reached max-written and ended early, after %s; raise it for a "
                              "full run",
                              format_duration(tally->elapsed_ns).text));
    if ((double)tally->busy_ns > most_busy * (double)tally->elapsed_ns)
        strlist_add(&result->warnings, "the probe kept its one CPU busy, so the disk may be faster "
                                       "than this; raise block-size");
}

static int prepare(const struct probe_request *request, struct disk_load *load,
                   struct disk_file *file, struct error *err)
{
    const struct disk_args *args = request->args;
    if (plan_load(request->host, args, load, err) < 0)
        return -1;
    struct disk_wish wish = {args->folder, file_bytes(load), args->any_storage};
    return disk_file_open(request->host, &wish, file, err);
}

static int disk_check(const struct probe_request *request, char **found, struct error *err)
{
    struct disk_load load;
    AUTO(drop_disk_file) struct disk_file file = {.fd = -1};
    if (prepare(request, &load, &file, err) < 0)
        return -1;
    *found = TAKE(file.folder);
    return 0;
}

static int disk_run(const struct probe_request *request, struct probe_result *result,
                    struct error *err)
{
    struct disk_load load;
    AUTO(drop_disk_file) struct disk_file file = {.fd = -1};
    if (prepare(request, &load, &file, err) < 0)
        return -1;
    load.fd = file.fd;
    AUTO(drop_memory) struct disk_tally *tally = xcalloc(1, sizeof *tally);
    if (disk_load_lay_out(&load, err) < 0 ||
        disk_load_run(&load, request->duration_ns, tally, err) < 0) {
        /* The disk was there a moment ago. */
        err->kind = err->kind == ERR_UNAVAILABLE ? ERR_SYSTEM : err->kind;
        return error_wrap(err, "in '%s'", file.folder);
    }

    describe(&file, &load, tally, result->details);
    for (size_t i = 0; i < file.skipped.count; i++)
        strlist_adopt(&result->warnings, xformat("%s, so '%s' was measured instead",
                                                 file.skipped.items[i], file.folder));
    if (file.objection)
        strlist_adopt(&result->warnings,
                      xformat("%s, so these may not be a local disk's figures", file.objection));
    if (tally->wrong)
        result->invalid = xformat("the block at byte %" PRIu64 " of the scratch file in '%s' was "
                                  "not read back as it was written",
                                  tally->wrong_offset_bytes, file.folder);
    else
        report(&load, tally, result);
    return 0;
}

const struct probe_ops disk_probe = {
    .name = "disk",
    .summary = "Bandwidth, IOPS and latency of a local disk, with direct I/O",
    .per = PER_NODE,
    .options = disk_options,
    .args_size = sizeof(struct disk_args),
    .run = disk_run,
    .check = disk_check,
};
