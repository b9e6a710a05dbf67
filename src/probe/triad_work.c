#include "probe/triad_work.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    STEP_ELEMENTS = 64 * 1024,
    HUGE_PAGE_BYTES = 2 << 20,
    /* Arrays a large power of two apart compete for cache sets and memory banks, and at the same
     * place in a page their loads wait for stores that only look related. So each starts 33 KiB
     * further into a 128 KiB period than the last, which measured best on Zen 3. */
    PERIOD_ELEMENTS = (128 << 10) / sizeof(double),
    SKEW_ELEMENTS = (33 << 10) / sizeof(double),
};

struct triad_state {
    const struct triad_work *work;
    void *mapping;
    size_t mapping_bytes;
    double *a, *b, *c, *d;
    uint64_t passes; /* that are complete */
    size_t next;     /* element of the pass under way */
};

/* Whole numbers, small enough for 2^41 passes to stay exact with or without an FMA. */
static double first_b(size_t i)
{
    return (double)(int64_t)((i * UINT64_C(0x9e3779b97f4a7c15)) >> 16);
}

static double fixed_c(size_t i)
{
    return (double)(int64_t)(1 + i % 61);
}

static double fixed_d(size_t i)
{
    return (double)(int64_t)(2 + i % 31);
}

static int triad_begin(const void *shared, void **out, struct error *err)
{
    const struct triad_work *work = shared;
    size_t stride = (work->count / PERIOD_ELEMENTS + 1) * PERIOD_ELEMENTS + SKEW_ELEMENTS;
    size_t bytes = stride * TRIAD_ELEMENT_BYTES + 2 * HUGE_PAGE_BYTES;
    char *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) {
        error_from_errno(err, errno, "cannot map %zu MiB for a thread's arrays", bytes >> 20);
        return error_hint(err, "give a smaller size, or raise the memory limit (ulimit -v)");
    }
    (void)madvise(mapping, bytes, MADV_HUGEPAGE); /* a kernel without them refuses; that is fine */

    double *a = (double *)(mapping + -(uintptr_t)mapping % HUGE_PAGE_BYTES);
    /* Padded, so that two threads' steps do not write to one cache line. */
    struct triad_state *state = xcalloc(1, sizeof *state + 128);
    *state = (struct triad_state){
        .work = work,
        .mapping = mapping,
        .mapping_bytes = bytes,
        .a = a,
        .b = a + stride,
        .c = a + 2 * stride,
        .d = a + 3 * stride,
    };
    for (size_t i = 0; i < work->count; i++) {
        a[i] = -1;
        a[stride + i] = first_b(i);
        a[2 * stride + i] = fixed_c(i);
        a[3 * stride + i] = fixed_d(i);
    }
    *out = state;
    return 0;
}

static uint64_t triad_step(void *opaque)
{
    struct triad_state *state = opaque;
    size_t at = state->next;
    size_t left = state->work->count - at;
    size_t count = left < STEP_ELEMENTS ? left : STEP_ELEMENTS;
    state->work->kernels->triad(state->a + at, state->b + at, state->c + at, state->d + at, count);
    state->next += count;
    if (count == left) {
        double *result = state->a;
        state->a = state->b;
        state->b = result;
        state->next = 0;
        state->passes++;
    }
    return count * TRIAD_ELEMENT_BYTES;
}

static char *find_wrong(const struct triad_state *state)
{
    size_t wrong_count = 0;
    double first_got = 0;
    double first_expected = 0;
    for (size_t i = 0; i < state->work->count; i++) {
        bool ahead = i < state->next;
        double got = ahead ? state->a[i] : state->b[i];
        double expected = first_b(i) + (double)(state->passes + ahead) * fixed_c(i) * fixed_d(i);
        if (got != expected && wrong_count++ == 0) {
            first_got = got;
            first_expected = expected;
        }
    }
    if (!wrong_count)
        return NULL;
    return xformat("%zu of %zu elements were wrong, the first being %.17g in place of %.17g",
                   wrong_count, state->work->count, first_got, first_expected);
}

static char *triad_end(void *opaque)
{
    AUTO(drop_memory) struct triad_state *state = opaque;
    char *wrong = find_wrong(state);
    munmap(state->mapping, state->mapping_bytes);
    return wrong;
}

struct workload triad_workload(const struct triad_work *work)
{
    return (struct workload){work, triad_begin, triad_step, triad_end};
}
