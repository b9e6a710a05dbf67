#include "job/pack_layout.h"

const char *const pinning_names[] = {"compact", "spread", "none", NULL};
const char *const smt_names[] = {"on", "off", NULL};

struct slot {
    struct cpu_place cpu;
    size_t thread; /* its place among the allowed CPUs of its core, */
    size_t width;  /* and how many those are */
    size_t turn;   /* when its core is taken */
};

void drop_pack_layout(struct pack_layout *layout)
{
    for (size_t i = 0; i < layout->jobs; i++)
        drop_cpus(&layout->cpus[i]);
    free(layout->cpus);
    *layout = (struct pack_layout){0};
}

static int by_place(const void *left, const void *right)
{
    const struct cpu_place *a = &((const struct slot *)left)->cpu;
    const struct cpu_place *b = &((const struct slot *)right)->cpu;
    if (a->socket != b->socket)
        return a->socket < b->socket ? -1 : 1;
    if (a->core != b->core)
        return a->core < b->core ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static int by_turn(const void *left, const void *right)
{
    const struct slot *a = left;
    const struct slot *b = right;
    return a->turn == b->turn ? by_place(a, b) : a->turn < b->turn ? -1 : 1;
}

static int by_thread(const void *left, const void *right)
{
    const struct slot *a = left;
    const struct slot *b = right;
    return a->thread == b->thread ? by_turn(a, b) : a->thread < b->thread ? -1 : 1;
}

/* Orders the slots by place, and returns the greatest width. */
static size_t number_threads(struct slot *slots, size_t count)
{
    array_sort(slots, count, sizeof *slots, by_place);
    size_t widest = 1;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && slots[end].cpu.core == slots[first].cpu.core)
            end++;
        for (size_t i = first; i < end; i++) {
            slots[i].thread = i - first;
            slots[i].width = end - first;
        }
        widest = end - first > widest ? end - first : widest;
    }
    return widest;
}

/* With SMT on, a core that lacks a sibling is of no use: its job would get less than the others. */
static size_t keep_usable(struct slot *slots, size_t count, enum smt smt, size_t widest)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (smt == SMT_ON ? slots[i].width == widest : smt != SMT_OFF || slots[i].thread == 0)
            slots[kept++] = slots[i];
    return kept;
}

/* Returns the number of cores. */
static size_t assign_turns(struct slot *slots, size_t count, enum pinning pinning)
{
    size_t cores = 0;
    size_t turn = 0;
    for (size_t i = 0; i < count; i++) {
        if (pinning == PIN_SPREAD && i && slots[i].cpu.socket != slots[i - 1].cpu.socket)
            turn = 0;
        cores += slots[i].thread == 0;
        turn += slots[i].thread == 0;
        slots[i].turn = turn;
    }
    return cores;
}

/* Dealing in the order of place keeps a job's CPUs together, and siblings within one job. */
static void deal(struct slot *slots, size_t count, bool pinned, struct pack_layout *layout)
{
    array_sort(slots, count, sizeof *slots, by_place);
    for (size_t i = 0; i < count; i++) {
        layout->sockets += i == 0 || slots[i].cpu.socket != slots[i - 1].cpu.socket;
        if (slots[i].thread >= layout->threads_per_core)
            layout->threads_per_core = slots[i].thread + 1;
        for (size_t job = 0; job < layout->jobs; job++)
            if (!pinned || i / layout->threads == job)
                cpus_add(&layout->cpus[job], slots[i].cpu.id);
    }
}

int pack_layout_make(const struct cpu_place *allowed, size_t count, const struct pack_shape *shape,
                     struct pack_layout *out, struct error *err)
{
    AUTO(drop_memory) struct slot *slots = xcalloc(count, sizeof *slots);
    for (size_t i = 0; i < count; i++)
        slots[i].cpu = allowed[i];
    size_t widest = number_threads(slots, count);
    if (shape->smt == SMT_ON && widest == 1)
        return error_set(err, ERR_UNAVAILABLE, "no allowed core has a second SMT thread");
    size_t usable = keep_usable(slots, count, shape->smt, widest);
    size_t physical = assign_turns(slots, usable, shape->pinning);

    size_t share = shape->everything ? usable : physical / shape->jobs;
    size_t cores = shape->cores ? shape->cores : share ? share : 1;
    bool logical = shape->smt == SMT_AS_NEEDED && widest > 1;
    size_t room = logical ? usable : physical;
    if (shape->jobs * cores > room)
        return error_set(err, ERR_UNAVAILABLE, "it needs %zu %s cores, and only %zu may be used",
                         shape->jobs * cores, logical ? "logical" : "physical", room);

    *out = (struct pack_layout){
        .cpus = xcalloc(shape->jobs, sizeof *out->cpus),
        .jobs = shape->jobs,
        .cores = cores,
        .threads = shape->smt == SMT_ON ? cores * widest : cores,
    };
    bool pinned = shape->pinning != PIN_NONE;
    array_sort(slots, usable, sizeof *slots, shape->smt == SMT_ON ? by_turn : by_thread);
    deal(slots, pinned ? out->jobs * out->threads : usable, pinned, out);
    return 0;
}
