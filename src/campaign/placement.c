#include "campaign/placement.h"

#include "base/hostlist.h"
#include "campaign/rotation.h"
#include "campaign/turns.h"

struct placer placer_begin(const struct job_context *context, int round, struct placement *out)
{
    return (struct placer){context, round, out, json_object()};
}

void drop_placer(struct placer *placer)
{
    json_decref(placer->jobs);
}

static struct placed_job *add_job(struct placer *placer, const struct roster_entry *const *nodes,
                                  size_t count)
{
    struct placed_job *placed = APPEND(placer->out->jobs, placer->out->count);
    placed->partition = nodes[0]->partition;
    placed->job = (struct job){.context = placer->context,
                               .number = placer->out->count,
                               .round = placer->round,
                               .gpu_count = nodes[0]->node->gpu_count};
    for (size_t i = 0; i < count; i++) {
        strlist_add(&placed->job.nodes, nodes[i]->node->name);
        if (nodes[i]->node->gpu_count < placed->job.gpu_count)
            placed->job.gpu_count = nodes[i]->node->gpu_count;
    }
    strlist_sort_unique(&placed->job.nodes);
    return placed;
}

static void add_benchmark(struct placed_job *placed, const struct benchmark *benchmark)
{
    *APPEND(placed->job.benchmarks, placed->job.benchmark_count) = benchmark;
}

/* A node that is out of service also gets the benchmarks of several nodes here, so that they show
 * as untested.
 */
static void place_node(struct placer *placer, const struct plan *plan,
                       const struct roster_entry *entry)
{
    struct placed_job *placed = NULL;
    for (size_t i = 0; i < plan->entry_count; i++) {
        const struct benchmark *benchmark = &plan->entries[i].benchmark;
        if (!entry_suits(&plan->entries[i], entry->node) ||
            (benchmark_spans_nodes(benchmark) && !entry->unavailable))
            continue;
        placed = placed ? placed : add_job(placer, &entry, 1);
        add_benchmark(placed, benchmark);
    }
    if (placed && entry->unavailable) {
        placed->skipped = xstrdup(entry->unavailable);
        placed->unavailable = true;
    }
}

void placer_add_group(struct placer *placer, const struct benchmark *benchmark,
                      const struct roster_entry *const *nodes, size_t node_count)
{
    AUTO(drop_strlist) struct strlist names = {0};
    for (size_t i = 0; i < node_count; i++)
        strlist_add(&names, nodes[i]->node->name);
    strlist_sort_unique(&names);
    AUTO(drop_memory) char *key = strlist_join(&names, "+");
    size_t number = (size_t)json_get_integer(placer->jobs, key);
    struct placed_job *placed = number && placer->out->jobs ? &placer->out->jobs[number - 1]
                                                            : add_job(placer, nodes, node_count);
    json_put_integer(placer->jobs, key, (int64_t)placed->job.number);
    /* Two nodes that are each the only one of their kind choose each other, and two GPUs one node.
     */
    size_t count = placed->job.benchmark_count;
    if (count == 0 || placed->job.benchmarks[count - 1] != benchmark)
        add_benchmark(placed, benchmark);
}

void placer_add(struct placer *placer, const struct benchmark *benchmark,
                const struct roster_entry *a, const struct roster_entry *b)
{
    placer_add_group(placer, benchmark, (const struct roster_entry *[]){a, b}, b ? 2 : 1);
}

/* Takes over `reason`. */
static void leave_untested(struct placer *placer, const struct benchmark *benchmark,
                           const struct roster_entry *node, char *reason)
{
    struct placed_job *placed = add_job(placer, &node, 1);
    add_benchmark(placed, benchmark);
    placed->skipped = reason;
}

int placement_compare_kinds(const struct roster_entry *a, const struct roster_entry *b)
{
    if (a->partition != b->partition)
        return a->partition < b->partition ? -1 : 1;
    if (a->node->gpu_count != b->node->gpu_count)
        return a->node->gpu_count < b->node->gpu_count ? -1 : 1;
    return (a->node->cpu_count > b->node->cpu_count) - (a->node->cpu_count < b->node->cpu_count);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct roster_entry *a = *(const struct roster_entry *const *)left;
    const struct roster_entry *b = *(const struct roster_entry *const *)right;
    int order = placement_compare_kinds(a, b);
    return order ? order : (a > b) - (a < b);
}

/* Finds a partner for `nodes[odd]`, which has none. */
static void place_odd_node(struct placer *placer, const struct benchmark *benchmark,
                           const struct roster_entry **nodes, size_t count, size_t odd)
{
    if (odd > 0 && nodes[odd - 1]->partition == nodes[odd]->partition) {
        placer_add(placer, benchmark, nodes[odd - 1], nodes[odd]);
    } else if (odd + 1 < count && nodes[odd + 1]->partition == nodes[odd]->partition) {
        placer_add(placer, benchmark, nodes[odd], nodes[odd + 1]);
    } else if (!benchmark->optional) {
        leave_untested(
            placer, benchmark, nodes[odd],
            xstrdup("no other selected node of its partition is in service to pair it with"));
    }
}

/* The nodes that can run the benchmark, ordered by kind. The caller frees them. */
static const struct roster_entry **list_candidates(const struct plan_entry *entry,
                                                   const struct roster *roster, size_t *count)
{
    const struct roster_entry **nodes = xcalloc(roster->count, sizeof(void *));
    *count = 0;
    for (size_t i = 0; i < roster->count; i++)
        if (!roster->entries[i].unavailable && entry_suits(entry, roster->entries[i].node))
            nodes[(*count)++] = &roster->entries[i];
    array_sort(nodes, *count, sizeof(void *), compare_candidates);
    return nodes;
}

/* How many nodes, from the first on, are paired among themselves. */
static size_t class_size(bool whole_partition, const struct roster_entry **nodes, size_t count)
{
    size_t size = 1;
    while (size < count && (whole_partition ? nodes[0]->partition == nodes[size]->partition
                                            : placement_compare_kinds(nodes[0], nodes[size]) == 0))
        size++;
    return size;
}

static void place_step(struct placer *placer, const struct benchmark *benchmark,
                       const struct roster_entry **nodes, size_t count, size_t step, bool cover_odd)
{
    for (size_t place = 0; place < rotation_width(count); place++) {
        struct meeting meeting = rotation_meeting(count, step, place);
        if (meeting.first != meeting.second)
            placer_add(placer, benchmark, nodes[meeting.first], nodes[meeting.second]);
        else if (cover_odd)
            place_odd_node(placer, benchmark, nodes, count, meeting.first);
    }
}

static void place_pairs(struct placer *placer, const struct plan *plan,
                        const struct plan_entry *entry, const struct roster *roster, size_t step)
{
    size_t count;
    AUTO(drop_memory) const struct roster_entry **nodes = list_candidates(entry, roster, &count);
    for (size_t first = 0, size; first < count; first += size) {
        size = class_size(plan->all_pairs, nodes + first, count - first);
        if (size == 1)
            place_odd_node(placer, &entry->benchmark, nodes, count, first);
        else if (!plan->all_pairs)
            place_step(placer, &entry->benchmark, nodes + first, size, step, true);
        else /* step by step, so that jobs which follow each other can run at once */
            for (size_t each = 0; each < rotation_length(size); each++)
                place_step(placer, &entry->benchmark, nodes + first, size, each, false);
    }
}

/* Splits like nodes into groups of neighbours. The gap that is left over moves with `step`. */
static void place_class(struct placer *placer, const struct benchmark *benchmark,
                        const struct roster_entry **nodes, size_t count, size_t step)
{
    size_t size = (size_t)benchmark->size;
    size_t left = count % size;
    size_t gap = (2 * count - left - step * left % count) % count;
    AUTO(drop_memory) const struct roster_entry **members = xcalloc(count, sizeof(void *));
    AUTO(drop_strlist) struct strlist spare = {0};
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        if ((i + count - gap) % count >= left) {
            members[taken++] = nodes[i];
            continue;
        }
        strlist_add(&spare, nodes[i]->node->name);
        if (!benchmark->optional)
            leave_untested(placer, benchmark, nodes[i],
                           xformat("it is left over from %zu like node%s in groups of %zu", count,
                                   plural(count), size));
    }
    for (size_t first = 0; first < taken; first += size)
        placer_add_group(placer, benchmark, members + first, size);
    AUTO(drop_memory) char *names = hostlist_compress(&spare);
    if (left)
        strlist_adopt(&placer->out->notes,
                      xformat("benchmark '%s' does not run on %s: left over from groups of %zu",
                              benchmark->name, names, size));
}

static void place_groups(struct placer *placer, const struct plan_entry *entry,
                         const struct roster *roster, size_t step)
{
    const struct benchmark *benchmark = &entry->benchmark;
    size_t count;
    AUTO(drop_memory) const struct roster_entry **nodes = list_candidates(entry, roster, &count);
    for (size_t first = 0, size; first < count; first += size) {
        size = class_size(benchmark->per == PER_ALL, nodes + first, count - first);
        if (benchmark->per == PER_ALL)
            placer_add_group(placer, benchmark, nodes + first, size);
        else
            place_class(placer, benchmark, nodes + first, size, step);
    }
}

int placement_check_size(const struct plan *plan, const struct roster *roster, struct error *err)
{
    if (turns_check(plan, err) < 0)
        return -1;
    for (size_t i = 0; plan->all_pairs && i < plan->entry_count; i++) {
        const struct plan_entry *entry = &plan->entries[i];
        size_t count;
        size_t pairs = 0;
        AUTO(drop_memory) const struct roster_entry **nodes =
            list_candidates(entry, roster, &count);
        for (size_t first = 0, size; first < count; first += size) {
            size = class_size(plan->all_pairs, nodes + first, count - first);
            pairs += size * (size - 1) / 2;
        }
        if (entry->benchmark.per != PER_PAIR || pairs <= (size_t)plan->max_pairs)
            continue;
        error_set(err, ERR_INPUT,
                  "all pairs of %zu nodes are %zu jobs for '%s', and the limit is %lld", count,
                  pairs, entry->benchmark.name, (long long)plan->max_pairs);
        return pairs > PLAN_MOST_PAIRS
                   ? error_hint(err, "select fewer nodes with --nodes or --sample")
                   : error_hint(err,
                                "select fewer nodes with --nodes or --sample, or allow them "
                                "with --max-pairs %zu",
                                pairs);
    }
    return 0;
}

static void note_if_idle(struct placement *placement, const struct plan_entry *entry,
                         const struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        if (entry_suits(entry, roster->entries[i].node))
            return;
    strlist_adopt(
        &placement->notes,
        xformat("benchmark '%s' does not run: no selected node %s", entry->benchmark.name,
                entry->benchmark.per == PER_GPU ? "that suits it has a GPU" : "suits it"));
}

struct placement placement_make(const struct plan *plan, const struct roster *roster,
                                const struct job_context *context, size_t step)
{
    struct placement placement = {0};
    AUTO(drop_placer) struct placer placer = placer_begin(context, 1, &placement);
    for (size_t i = 0; i < roster->count; i++)
        place_node(&placer, plan, &roster->entries[i]);
    for (size_t i = 0; i < plan->entry_count; i++) {
        if (!plan->entries[i].benchmark.optional)
            note_if_idle(&placement, &plan->entries[i], roster);
        if (plan->entries[i].benchmark.per == PER_PAIR)
            place_pairs(&placer, plan, &plan->entries[i], roster, step);
        else if (benchmark_spans_nodes(&plan->entries[i].benchmark))
            place_groups(&placer, &plan->entries[i], roster, step);
    }
    turns_complete(&placement, 0, plan, roster);
    return placement;
}

void drop_placement(struct placement *placement)
{
    for (size_t i = 0; i < placement->count; i++) {
        drop_job(&placement->jobs[i].job);
        free(placement->jobs[i].skipped);
        free(placement->jobs[i].queued_as);
    }
    free(placement->jobs);
    drop_strlist(&placement->notes);
    *placement = (struct placement){0};
}
