#include "probe/flops_work.h"

#include <math.h>
#include <string.h>

/* The values grow by a factor of 1e199 in a step. So none overflows, a lost or wrong operation
 * is carried to the end, and every bit of the significands keeps changing, as in real work. */
enum { ROUNDS = 65536 };
static const double gain = 1.0 / 142;

struct flops_state {
    const struct flops_work *work;
    uint64_t steps, wrong_steps;
    double got, expected; /* the first difference */
};

static int flops_begin(const void *shared, void **out, struct error *err)
{
    (void)err;
    /* Padded, so that two threads' steps do not write to one cache line. */
    struct flops_state *state = xcalloc(1, sizeof *state + 128);
    state->work = shared;
    *out = state;
    return 0;
}

static uint64_t flops_step(void *opaque)
{
    struct flops_state *state = opaque;
    const struct flops_work *work = state->work;
    size_t width = work->kernels->flops_width;
    double values[FLOPS_MAX_WIDTH];
    memcpy(values, work->start, width * sizeof *values);
    work->kernels->flops(values, gain, ROUNDS);

    size_t i = 0;
    while (i < width && values[i] == work->expected[i])
        i++;
    if (i < width && state->wrong_steps++ == 0) {
        state->got = values[i];
        state->expected = work->expected[i];
    }
    state->steps++;
    return 2 * width * ROUNDS;
}

static char *flops_end(void *opaque)
{
    AUTO(drop_memory) struct flops_state *state = opaque;
    if (!state->wrong_steps)
        return NULL;
    return xformat("%llu of %llu results were wrong, the first being %.17g in place of %.17g",
                   (unsigned long long)state->wrong_steps, (unsigned long long)state->steps,
                   state->got, state->expected);
}

static double next_value(double x, bool fused)
{
    if (fused)
        return fma(x, gain, x);
    volatile double product = x * gain; /* so that the compiler cannot fuse it */
    return product + x;
}

struct workload flops_workload(const struct kernels *kernels, struct flops_work *work)
{
    work->kernels = kernels;
    for (size_t i = 0; i < kernels->flops_width; i++)
        work->start[i] = work->expected[i] = 1 + (double)i / 131;
    for (size_t round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i < kernels->flops_width; i++)
            work->expected[i] = next_value(work->expected[i], kernels->fused);
    return (struct workload){work, flops_begin, flops_step, flops_end};
}
