/* a = b + c * d, modulo 2^64. The fake driver of the tests compiles this file as C. */
#ifdef __CUDACC__
#define KERNEL extern "C" __global__
#endif

/* The alignment makes each access one 128-bit load or store. */
struct __attribute__((aligned(16))) pair {
    unsigned long long x, y;
};

/* A thread for each pair. With three loads each, a multiprocessor has up to 96 KiB in flight. */
KERNEL void triad(struct pair *__restrict__ a, const struct pair *__restrict__ b,
                  const struct pair *__restrict__ c, const struct pair *__restrict__ d,
                  unsigned long long pairs)
{
    unsigned long long i = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= pairs)
        return;
    struct pair sum = b[i];
    struct pair left = c[i];
    struct pair right = d[i];
    sum.x += left.x * right.x;
    sum.y += left.y * right.y;
    a[i] = sum;
}
