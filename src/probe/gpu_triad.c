/* The elements are 64-bit integers that wrap. So every bit is random, nothing overflows or rounds
 * however long it runs, and after N passes that feed a back in as b, a is exactly b + N * c * d. */
#include "probe/gpu_triad.h"

#include <inttypes.h>

#include "base/file.h"
#include "probe/gpu_probe.h"

#define DEFAULT_BYTES (4096 * MIB)

enum array { ARRAY_B, ARRAY_C, ARRAY_D, INPUT_COUNT };
enum { ARRAY_COUNT = 4, PAIR_BYTES = 16, BLOCK_THREADS = 256, LEAST_CACHES = 4 };

struct triad_args {
    const char *gpu;
    int64_t size_bytes;
};

static const struct option_spec triad_options[] = {
    GPU_OPTION(struct triad_args),
    {.name = "size",
     .value_name = "SIZE",
     .min = "1MiB",
     .help = "All four arrays together (default 4GiB, or what fits)",
     OPT_SIZE_BYTES(struct triad_args, size_bytes)},
    {0},
};

struct triad {
    const struct cuda *cuda;
    cu_function kernel;
    cu_address a, inputs[INPUT_COUNT];
    unsigned long long pairs;
};

/* The factors are odd, so that no wrong bit in one can vanish from their product. */
static uint64_t first_value(enum array array, size_t index)
{
    return gpu_random_bits(index * INPUT_COUNT + array) | (array != ARRAY_B);
}

static void fill_input(const void *array, const struct gpu_piece *piece)
{
    uint64_t *values = piece->data;
    size_t first = piece->offset_bytes / sizeof *values;
    for (size_t i = 0; i < piece->size_bytes / sizeof *values; i++)
        values[i] = first_value(*(const enum array *)array, first + i);
}

static char *check_output(const void *state, uint64_t passes, const struct gpu_piece *piece)
{
    (void)state;
    const uint64_t *values = piece->data;
    size_t first = piece->offset_bytes / sizeof *values;
    for (size_t i = 0; i < piece->size_bytes / sizeof *values; i++) {
        size_t at = first + i;
        uint64_t expected =
            first_value(ARRAY_B, at) + passes * first_value(ARRAY_C, at) * first_value(ARRAY_D, at);
        if (values[i] != expected)
            return xformat("element %zu is 0x%016" PRIx64 ", not 0x%016" PRIx64, at, values[i],
                           expected);
    }
    return NULL;
}

static int enqueue_pass(const void *state, uint64_t passes, struct error *err)
{
    struct triad triad = *(const struct triad *)state;
    cu_address *sums[] = {&triad.inputs[ARRAY_B], &triad.a};
    void *arguments[] = {sums[(passes + 1) % 2], sums[passes % 2], &triad.inputs[ARRAY_C],
                         &triad.inputs[ARRAY_D], &triad.pairs};
    unsigned blocks = (unsigned)((triad.pairs + BLOCK_THREADS - 1) / BLOCK_THREADS);
    unsigned status = triad.cuda->call.launch(triad.kernel, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0,
                                              NULL, arguments, NULL);
    return cuda_check(triad.cuda, status, "launch the kernel", err);
}

static int choose_size(const struct cuda *cuda, size_t asked_bytes, size_t *out_bytes,
                       struct strlist *warnings, struct error *err)
{
    size_t free_bytes;
    if (cuda_free_bytes(cuda, &free_bytes, err) < 0)
        return -1;
    size_t room_bytes = free_bytes / 10 * 9 / MIB * MIB;
    size_t least_bytes = LEAST_CACHES * (size_t)cuda->l2_bytes;
    size_t needed_bytes = asked_bytes ? asked_bytes : least_bytes > MIB ? least_bytes : MIB;
    if (needed_bytes > room_bytes) {
        error_set(err, ERR_DENIED, "the arrays need %zu MiB, but the GPU has room for %zu MiB",
                  needed_bytes / MIB, room_bytes / MIB);
        return error_hint(err, "end what else uses the GPU, or choose a smaller size");
    }
    *out_bytes = asked_bytes ? asked_bytes : DEFAULT_BYTES;
    if (*out_bytes > room_bytes) {
        *out_bytes = room_bytes;
        strlist_adopt(warnings, xformat("the GPU has room for only %zu MiB of arrays: something "
                                        "else may be using it",
                                        room_bytes / MIB));
    }
    if (*out_bytes < least_bytes)
        strlist_adopt(warnings, xformat("the arrays are under %d times the GPU's L2 cache, so the "
                                        "result is not that of its memory",
                                        LEAST_CACHES));
    return 0;
}

static int triad_run(const struct probe_request *request, struct probe_result *result,
                     struct error *err)
{
    const struct triad_args *args = request->args;
    if (!gpu_triad_images[0].name) {
        error_set(err, ERR_UNAVAILABLE, "this build has no GPU kernel: it had no working nvcc");
        return error_hint(err, "put the CUDA toolkit's nvcc on PATH and run scripts/build again");
    }
    AUTO(drop_cuda) struct cuda cuda = {0};
    struct triad triad = {.cuda = &cuda};
    const struct cuda_image *image = NULL;
    size_t size_bytes;
    if (gpu_probe_open(request->host, args->gpu, &cuda, result, err) < 0 ||
        cuda_load_kernel(&cuda, gpu_triad_images, "triad", &triad.kernel, &image, err) < 0 ||
        choose_size(&cuda, (size_t)args->size_bytes, &size_bytes, &result->warnings, err) < 0)
        return -1;

    triad.pairs = size_bytes / ARRAY_COUNT / PAIR_BYTES;
    size_t array_bytes = triad.pairs * PAIR_BYTES;
    if (cuda_allocate(&cuda, array_bytes, &triad.a, err) < 0)
        return -1;
    for (enum array array = ARRAY_B; array < INPUT_COUNT; array++)
        if (gpu_probe_upload(&cuda, array_bytes, fill_input, &array, &triad.inputs[array], err) < 0)
            return -1;

    json_put_text(result->details, "kernel", image->name);
    json_put_integer(result->details, "size_bytes", (int64_t)(ARRAY_COUNT * array_bytes));
    json_put_integer(result->details, "cache_bytes", cuda.l2_bytes);
    struct gpu_workload workload = {
        .metric = "bandwidth",
        .unit = "GB/s",
        .work_per_pass = (double)(ARRAY_COUNT * array_bytes),
        .state = &triad,
        .outputs = {triad.inputs[ARRAY_B], triad.a},
        .output_bytes = array_bytes,
        .output_is_input = true,
        .enqueue = enqueue_pass,
        .check = check_output,
    };
    return gpu_probe_measure(&cuda, &workload, request->duration_ns, result, err);
}

const struct probe_ops gpu_triad_probe = {
    .name = "gpu-triad",
    .summary = "A GPU's memory bandwidth for a = b + c * d, in GB/s",
    .per = PER_GPU,
    .options = triad_options,
    .args_size = sizeof(struct triad_args),
    .run = triad_run,
};
