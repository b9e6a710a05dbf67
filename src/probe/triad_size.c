#include "probe/triad_size.h"

#include "base/file.h"
#include "probe/triad_work.h"

enum {
    /* STREAM's rule, that each array be four times the caches, for four arrays. */
    WANTED_CACHE_MULTIPLE = 16,
    LEAST_CACHE_MULTIPLE = 4,
    /* For a thread's stack and for rounding its arrays up to huge pages. */
    THREAD_OVERHEAD_MIB = 4,
    /* When sysfs does not say. Some firmware also leaves out the last level, so the wanted size
     * is never less than it would be for the first of these. */
    ASSUMED_CACHE_MIB = 32,
    ASSUMED_THREAD_CACHE_MIB = 4,
};

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static double mib(uint64_t bytes)
{
    return (double)bytes / (double)MIB;
}

/* A fifth is left, since the headroom is an estimate and the penalty is the OOM killer. */
static uint64_t usable_bytes(const struct triad_limits *limits)
{
    uint64_t share = limits->headroom_bytes / 5 * 4;
    uint64_t overhead = limits->threads * THREAD_OVERHEAD_MIB * MIB;
    return share > overhead ? share - overhead : 0;
}

static int choose_bytes(const struct triad_limits *limits, uint64_t cache_bytes, uint64_t *bytes,
                        struct strlist *warnings, struct error *err)
{
    uint64_t wanted = WANTED_CACHE_MULTIPLE * larger(cache_bytes, ASSUMED_CACHE_MIB * MIB);
    uint64_t least = LEAST_CACHE_MULTIPLE * cache_bytes;
    uint64_t usable = usable_bytes(limits);
    if (usable < least) {
        error_set(err, ERR_DENIED,
                  "the arrays need at least %.0f MiB to outgrow the caches, but only %.0f MiB of "
                  "memory can be spared",
                  mib(least), mib(usable));
        return error_hint(err, "give the job more memory (in Slurm, --mem=0), or set size");
    }
    if (usable < wanted)
        strlist_adopt(warnings, xformat("memory is short, so the arrays take %.0f MiB in place of "
                                        "%.0f MiB and the caches may raise the result",
                                        mib(usable), mib(wanted)));
    if (!limits->cache_bytes)
        strlist_adopt(warnings, xformat("the size of the caches is unknown and was taken to be "
                                        "%.0f MiB; set size if they are larger",
                                        mib(cache_bytes)));
    *bytes = usable < wanted ? usable : wanted;
    return 0;
}

static int check_bytes(const struct triad_limits *limits, uint64_t cache_bytes,
                       struct strlist *warnings, struct error *err)
{
    if (limits->asked_bytes > usable_bytes(limits)) {
        error_set(err, ERR_DENIED,
                  "the size is %.0f MiB, but only %.0f MiB of memory can be spared",
                  mib(limits->asked_bytes), mib(usable_bytes(limits)));
        return error_hint(err, "give a smaller size, or the job more memory (in Slurm, --mem=0)");
    }
    if (limits->asked_bytes < LEAST_CACHE_MULTIPLE * cache_bytes)
        strlist_adopt(warnings, xformat("the size is less than %d times the %s%.0f MiB of cache, "
                                        "so the result is not the bandwidth of memory",
                                        LEAST_CACHE_MULTIPLE, limits->cache_bytes ? "" : "assumed ",
                                        mib(cache_bytes)));
    return 0;
}

int triad_size(const struct triad_limits *limits, size_t *count, struct strlist *warnings,
               struct error *err)
{
    uint64_t cache_bytes = limits->cache_bytes;
    if (!cache_bytes)
        cache_bytes = larger(ASSUMED_CACHE_MIB, limits->threads * ASSUMED_THREAD_CACHE_MIB) * MIB;
    uint64_t bytes = limits->asked_bytes;
    if ((bytes ? check_bytes(limits, cache_bytes, warnings, err)
               : choose_bytes(limits, cache_bytes, &bytes, warnings, err)) < 0)
        return -1;
    *count = larger(bytes / limits->threads / TRIAD_ELEMENT_BYTES / TRIAD_BLOCK, 1) * TRIAD_BLOCK;
    return 0;
}
