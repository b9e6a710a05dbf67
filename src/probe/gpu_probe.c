#include "probe/gpu_probe.h"

#include "base/clock.h"

/* The GPU idles between two batches while one piece crosses the bus. These sizes should keep that
 * to about a thousandth of the time, and the batch within the driver's queue, past which it spins.
 */
#define PIECE_BYTES ((size_t)1 << 20)
#define BATCH_NS (250 * NS_PER_MS)
#define BATCH_PASS_LIMIT 256
#define WARM_UP_LIMIT_NS NS_PER_S

static int choose_gpu(const struct gpus *gpus, const char *word, const struct gpu **out,
                      struct error *err)
{
    if (!gpus->count && gpus->problems.count)
        return error_set(err, gpus->some_failed ? ERR_SYSTEM : ERR_UNAVAILABLE, "%s",
                         gpus->problems.items[0]);
    if (!gpus->count) {
        error_set(err, ERR_UNAVAILABLE, "this process sees no GPU");
        return error_hint(err, "check CUDA_VISIBLE_DEVICES, and in a job --gres");
    }
    *out = gpus->items;
    return word ? gpus_find(gpus, word, out, err) : 0;
}

static void describe_gpu(const struct gpu *gpu, const struct cuda *cuda, json_t *details)
{
    AUTO(drop_memory) char *capability =
        xformat("%d.%d", cuda->capability / 10, cuda->capability % 10);
    AUTO(drop_memory) char *version =
        xformat("%d.%d", cuda->driver_version / 1000, cuda->driver_version % 1000 / 10);
    json_put_text(details, "gpu_uuid", gpu->uuid);
    json_put_text(details, "gpu_model", gpu->model[0] ? gpu->model : NULL);
    json_put_integer(details, "gpu_index", gpu->node_index);
    if (gpu->partitioned)
        json_put_text(details, "mig_uuid", gpu->instance_uuid[0] ? gpu->instance_uuid : NULL);
    json_put_text(details, "compute_capability", capability);
    json_put_text(details, "driver_cuda_version", version);
}

int gpu_probe_open(const struct host *host, const char *word, struct cuda *out,
                   struct probe_result *result, struct error *err)
{
    AUTO(drop_gpus) struct gpus gpus = {0};
    const struct gpu *gpu = NULL;
    if (gpus_list(host, &gpus, err) < 0) {
        gpus_blame_driver(host, 0, err);
        return err->hint[0] ? -1
                            : error_hint(err, "run it on a node with an NVIDIA GPU and driver");
    }
    if (choose_gpu(&gpus, word, &gpu, err) < 0 || cuda_open(gpu, out, err) < 0)
        return -1;
    describe_gpu(gpu, out, result->details);
    strlist_add_all(&result->warnings, &gpus.problems);
    if (gpus.order_in_doubt)
        strlist_add(&result->warnings, "the indices in CUDA_VISIBLE_DEVICES were read in PCI "
                                       "order, which may not be CUDA's here; use UUIDs");
    if (gpu->partitioned)
        strlist_add(&result->warnings, "MIG is on, so this is one instance and not the whole GPU");
    return 0;
}

static void place_piece(struct gpu_piece *piece, size_t offset_bytes, size_t array_bytes)
{
    size_t left_bytes = array_bytes - offset_bytes;
    piece->offset_bytes = offset_bytes;
    piece->size_bytes = left_bytes < PIECE_BYTES ? left_bytes : PIECE_BYTES;
}

int gpu_probe_upload(const struct cuda *cuda, size_t size_bytes,
                     void (*fill)(const void *source, const struct gpu_piece *piece),
                     const void *source, cu_address *out, struct error *err)
{
    if (cuda_allocate(cuda, size_bytes, out, err) < 0)
        return -1;
    AUTO(drop_memory) void *buffer = xcalloc(1, PIECE_BYTES);
    struct gpu_piece piece = {.data = buffer};
    for (size_t at = 0; at < size_bytes; at += PIECE_BYTES) {
        place_piece(&piece, at, size_bytes);
        fill(source, &piece);
        unsigned status = cuda->call.upload(*out + at, piece.data, piece.size_bytes);
        if (cuda_check(cuda, status, "copy to the GPU", err) < 0)
            return -1;
    }
    return 0;
}

struct loop {
    const struct cuda *cuda;
    const struct gpu_workload *workload;
    uint64_t passes;        /* queued so far */
    int64_t pass_ns;        /* what one took in the last batch; 0 before the first */
    size_t next_offset;     /* of the piece to fetch after the next batch */
    struct gpu_piece piece; /* the last one fetched; empty once it is checked */
    uint64_t piece_passes;  /* how many had run by then */
    int64_t checks;
    char **wrong;
};

static int fetch_piece(struct loop *loop, const struct gpu_piece *place, struct error *err)
{
    loop->piece = *place;
    loop->piece_passes = loop->passes;
    cu_address from = loop->workload->outputs[loop->passes % 2] + place->offset_bytes;
    return cuda_check(loop->cuda, loop->cuda->call.download(place->data, from, place->size_bytes),
                      "copy from the GPU", err);
}

static void check_piece(struct loop *loop)
{
    if (!loop->piece.size_bytes || *loop->wrong)
        return;
    AUTO(drop_memory) char *wrong =
        loop->workload->check(loop->workload->state, loop->piece_passes, &loop->piece);
    if (wrong)
        *loop->wrong = xformat("wrong arithmetic on the GPU, seen after pass %llu: %s",
                               (unsigned long long)loop->piece_passes, wrong);
    loop->piece.size_bytes = 0;
}

/* The host checks the last batch's piece while the GPU works on this batch. */
static int run_batch(struct loop *loop, uint64_t count, struct error *err)
{
    const struct gpu_workload *workload = loop->workload;
    struct gpu_piece next = loop->piece;
    place_piece(&next, loop->next_offset, workload->output_bytes);
    loop->next_offset = (next.offset_bytes + next.size_bytes) % workload->output_bytes;
    /* NaNs, so that a GPU which has stopped writing cannot pass on an earlier answer. */
    if (!workload->output_is_input) {
        cu_address at = workload->outputs[(loop->passes + count) % 2] + next.offset_bytes;
        if (cuda_check(loop->cuda, loop->cuda->call.fill(at, 0xff, next.size_bytes),
                       "write to the GPU", err) < 0)
            return -1;
    }
    for (uint64_t i = 0; i < count; i++)
        if (workload->enqueue(workload->state, loop->passes++, err) < 0)
            return -1;
    check_piece(loop);
    loop->checks++;
    return cuda_wait(loop->cuda, err) < 0 ? -1 : fetch_piece(loop, &next, err);
}

static uint64_t batch_passes(int64_t pass_ns, int64_t left_ns)
{
    int64_t count = pass_ns ? (left_ns < BATCH_NS ? left_ns : BATCH_NS) / pass_ns : 0;
    if (count < 1)
        return 1;
    return count < BATCH_PASS_LIMIT ? (uint64_t)count : BATCH_PASS_LIMIT;
}

/* Runs at least one pass. The GPU is idle on entry and on return. */
static int run_for(struct loop *loop, int64_t duration_ns, struct error *err)
{
    int64_t now_ns = clock_mono_ns();
    int64_t end_ns = now_ns + duration_ns;
    do {
        int64_t start_ns = now_ns;
        uint64_t count = batch_passes(loop->pass_ns, end_ns - now_ns);
        if (run_batch(loop, count, err) < 0)
            return -1;
        now_ns = clock_mono_ns();
        loop->pass_ns = (now_ns - start_ns) / (int64_t)count + 1;
    } while (now_ns < end_ns && !*loop->wrong);
    return 0;
}

static int check_all(struct loop *loop, struct error *err)
{
    check_piece(loop);
    for (size_t at = 0; at < loop->workload->output_bytes && !*loop->wrong; at += PIECE_BYTES) {
        struct gpu_piece next = loop->piece;
        place_piece(&next, at, loop->workload->output_bytes);
        if (fetch_piece(loop, &next, err) < 0)
            return -1;
        check_piece(loop);
    }
    return 0;
}

int gpu_probe_measure(const struct cuda *cuda, const struct gpu_workload *workload,
                      int64_t duration_ns, struct probe_result *result, struct error *err)
{
    AUTO(drop_memory) void *buffer = xcalloc(1, PIECE_BYTES);
    struct loop loop = {
        .cuda = cuda, .workload = workload, .piece.data = buffer, .wrong = &result->invalid};
    int64_t warm_up_ns = duration_ns / 10 < WARM_UP_LIMIT_NS ? duration_ns / 10 : WARM_UP_LIMIT_NS;
    /* The first pass can take seconds to load its code, which warms nothing. */
    if (run_for(&loop, 0, err) < 0 || run_for(&loop, warm_up_ns, err) < 0)
        return -1;

    uint64_t untimed_passes = loop.passes;
    int64_t start_ns = clock_mono_ns();
    if (run_for(&loop, duration_ns, err) < 0)
        return -1;
    int64_t elapsed_ns = clock_mono_ns() - start_ns;
    if (check_all(&loop, err) < 0)
        return -1;

    uint64_t passes = loop.passes - untimed_passes;
    json_put_integer(result->details, "passes", (int64_t)passes);
    json_put_integer(result->details, "spot_checks", loop.checks);
    json_put_number(result->details, "elapsed_s", ns_to_s(elapsed_ns));
    /* Work per nanosecond is 1e9 a second. */
    if (!result->invalid)
        metrics_add(&result->metrics, workload->metric,
                    workload->work_per_pass * (double)passes / (double)elapsed_ns, workload->unit,
                    BETTER_HIGHER);
    return 0;
}
