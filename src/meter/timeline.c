#include "meter/timeline.h"

#include <math.h>
#include <pthread.h>

/* Over 6 s: more than a meter that works can lag behind the others. */
enum { OPEN_SLOTS = 64 };

struct slot {
    double sum[STRAND_COUNT]; /* of value x nanoseconds */
    int64_t covered_ns[STRAND_COUNT];
};

struct timeline {
    struct timeline_config config;
    pthread_mutex_t lock;
    struct slot slots[OPEN_SLOTS];
    int64_t oldest; /* the number of the first slot that is still open */
    struct shape shape;
};

struct timeline *timeline_new(const struct timeline_config *config)
{
    struct timeline *timeline = xcalloc(1, sizeof *timeline);
    timeline->config = *config;
    timeline->shape.peak_power_w = NAN;
    pthread_mutex_init(&timeline->lock, NULL);
    return timeline;
}

void drop_timeline(struct timeline **timeline)
{
    free(TAKE(*timeline));
}

static bool is_steady(const struct timeline *timeline, const struct slot *slot, enum strand strand)
{
    double least_pct = timeline->config.steady_util_pct - 1e-9;
    return slot->covered_ns[strand] &&
           slot->sum[strand] >= least_pct * (double)slot->covered_ns[strand];
}

static void add_steady(struct steady *steady, double power_w, int64_t length_ns)
{
    steady->energy_j += power_w * ns_to_s(length_ns);
    steady->time_s += ns_to_s(length_ns);
}

static void close_oldest(struct timeline *timeline, int64_t length_ns)
{
    struct slot *slot = &timeline->slots[timeline->oldest % OPEN_SLOTS];
    unsigned channels = timeline->config.power_channels;
    if (channels && slot->covered_ns[STRAND_POWER] >= channels * length_ns) {
        double power_w =
            slot->sum[STRAND_POWER] / (double)slot->covered_ns[STRAND_POWER] * channels;
        /* A sliver at the end is too short for a counter's steps to even out. */
        if (2 * length_ns >= timeline->config.slot_ns || timeline->oldest == 0)
            timeline->shape.peak_power_w = fmax(timeline->shape.peak_power_w, power_w);
        if (is_steady(timeline, slot, STRAND_GPU_UTIL))
            add_steady(&timeline->shape.by_gpu, power_w, length_ns);
        if (is_steady(timeline, slot, STRAND_CPU_UTIL))
            add_steady(&timeline->shape.by_cpu, power_w, length_ns);
    }
    *slot = (struct slot){0};
    timeline->oldest++;
}

void timeline_add(struct timeline *timeline, enum strand strand, int64_t from_ns, int64_t to_ns,
                  double mean)
{
    int64_t slot_ns = timeline->config.slot_ns;
    from_ns -= timeline->config.start_ns;
    to_ns -= timeline->config.start_ns;
    pthread_mutex_lock(&timeline->lock);
    if (from_ns < timeline->oldest * slot_ns)
        from_ns = timeline->oldest * slot_ns;
    for (int64_t number = from_ns / slot_ns; from_ns < to_ns; number++) {
        while (number >= timeline->oldest + OPEN_SLOTS)
            close_oldest(timeline, slot_ns);
        int64_t end_ns = (number + 1) * slot_ns < to_ns ? (number + 1) * slot_ns : to_ns;
        struct slot *slot = &timeline->slots[number % OPEN_SLOTS];
        slot->sum[strand] += mean * (double)(end_ns - from_ns);
        slot->covered_ns[strand] += end_ns - from_ns;
        from_ns = end_ns;
    }
    pthread_mutex_unlock(&timeline->lock);
}

struct shape timeline_finish(struct timeline *timeline, int64_t stop_ns)
{
    int64_t slot_ns = timeline->config.slot_ns;
    int64_t left_ns = stop_ns - timeline->config.start_ns - timeline->oldest * slot_ns;
    for (; left_ns > 0; left_ns -= slot_ns)
        close_oldest(timeline, left_ns < slot_ns ? left_ns : slot_ns);
    return timeline->shape;
}
