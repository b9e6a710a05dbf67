#include "campaign/roster.h"

#include "base/hash.h"
#include "base/hostlist.h"
#include "base/suggest.h"

static int check_known(const char *what, const struct strlist *wanted, const struct strlist *known,
                       struct error *err)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (!strlist_sorted_has(known, wanted->items[i]))
            return error_unknown(err, what, wanted->items[i], known);
    return 0;
}

struct names {
    struct strlist partitions, nodes, features;
};

static void drop_names(struct names *names)
{
    drop_strlist(&names->partitions);
    drop_strlist(&names->nodes);
    drop_strlist(&names->features);
}

static struct names gather_names(const struct inventory *inventory)
{
    struct names names = {0};
    for (size_t i = 0; i < inventory->partition_count; i++)
        strlist_add(&names.partitions, inventory->partitions[i].name);
    for (size_t i = 0; i < inventory->node_count; i++) {
        strlist_add(&names.nodes, inventory->nodes[i].name);
        strlist_add_all(&names.features, &inventory->nodes[i].features);
    }
    strlist_sort_unique(&names.partitions);
    strlist_sort_unique(&names.features);
    return names;
}

/* A misspelt exclusion is an error too: it would load the very node that was to be spared. */
static int check_selection(const struct selection *selection, const struct names *names,
                           struct error *err)
{
    AUTO(drop_memory) char *all = hostlist_compress(&names->nodes);
    if (check_known("partition", &selection->partitions, &names->partitions, err) < 0 ||
        check_known("feature", &selection->features, &names->features, err) < 0)
        err->kind = ERR_INPUT;
    else if (check_known("node", &selection->nodes, &names->nodes, err) < 0 ||
             check_known("node to exclude", &selection->exclude, &names->nodes, err) < 0)
        error_hint(err, "the nodes are %.200s", all);
    else
        return 0;
    if (names->partitions.count == 0)
        error_hint(err, "this plan runs on this machine alone: for a cluster, set \"scheduler\": "
                        "\"slurm\" or pass --scheduler slurm");
    return -1;
}

static int check_selections(struct plan *plan, const struct inventory *inventory, struct error *err)
{
    AUTO(drop_names) struct names names = gather_names(inventory);
    if (check_selection(&plan->selection, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->entry_count;) {
        struct error cause;
        if (check_selection(&plan->entries[i].selection, &names, &cause) == 0) {
            i++;
            continue;
        }
        error_wrap(&cause, "benchmarks[%zu]", plan->entries[i].place);
        plan_reject(plan, i, &cause);
    }
    return 0;
}

char *node_unavailable(const struct plan *plan, const struct node *node)
{
    if (node->condition == NODE_READY || (node->condition == NODE_ASLEEP && plan->wake) ||
        (node->condition == NODE_RESERVED && plan->reservation))
        return NULL;
    return xformat("the node is %s%s", node->state,
                   node->condition == NODE_ASLEEP ? "; --wake lets the scheduler power it up"
                   : node->condition == NODE_RESERVED
                       ? "; --reservation submits into its reservation"
                       : "");
}

static const struct partition *first_up(const struct inventory *inventory, const struct node *node,
                                        const struct strlist *names)
{
    for (size_t i = 0; i < names->count; i++) {
        const struct partition *partition = inventory_partition(inventory, names->items[i]);
        if (partition && partition->up && strlist_has(&node->partitions, partition->name))
            return partition;
    }
    return NULL;
}

/* The user may lack access to some of a node's partitions, so those that the plan names come first.
 */
static const struct partition *choose_partition(const struct plan *plan,
                                                const struct inventory *inventory,
                                                const struct node *node)
{
    if (plan->selection.partitions.count)
        return first_up(inventory, node, &plan->selection.partitions);
    const struct partition *partition = NULL;
    for (size_t i = 0; !partition && i < plan->entry_count; i++)
        partition = first_up(inventory, node, &plan->entries[i].selection.partitions);
    for (size_t i = 0; !partition && i < inventory->partition_count; i++) {
        const struct partition *each = &inventory->partitions[i];
        if (each->is_default && each->up && strlist_has(&node->partitions, each->name))
            partition = each;
    }
    return partition ? partition : first_up(inventory, node, &node->partitions);
}

bool entry_suits(const struct plan_entry *entry, const struct node *node)
{
    return selection_admits(&entry->selection, node->name, &node->partitions, &node->features) &&
           (entry->benchmark.per != PER_GPU || node->gpu_count);
}

static bool wanted_by_a_benchmark(const struct plan *plan, const struct node *node)
{
    for (size_t i = 0; i < plan->entry_count; i++)
        if (entry_suits(&plan->entries[i], node))
            return true;
    return false;
}

static int compare_tickets(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* A node's chance depends on its name and the seed alone, so a sample survives changes elsewhere.
 */
static uint64_t ticket(const struct plan *plan, const struct node *node)
{
    uint64_t seed = (uint64_t)plan->seed;
    uint64_t state = hash_string(random_next(&seed), node->name);
    return random_next(&state);
}

static void draw_sample(const struct plan *plan, struct roster *roster)
{
    AUTO(drop_memory) uint64_t *tickets = xcalloc(roster->count, sizeof *tickets);
    size_t usable = 0;
    for (size_t i = 0; i < roster->count; i++)
        if (!roster->entries[i].unavailable)
            tickets[usable++] = ticket(plan, roster->entries[i].node);
    if (usable == 0)
        return;
    array_sort(tickets, usable, sizeof *tickets, compare_tickets);
    uint64_t last_ticket = tickets[sample_size_of(plan->sample, usable) - 1];
    size_t kept = 0;
    for (size_t i = 0; i < roster->count; i++) {
        if (!roster->entries[i].unavailable && ticket(plan, roster->entries[i].node) <= last_ticket)
            roster->entries[kept++] = roster->entries[i];
        else
            free(roster->entries[i].unavailable);
    }
    roster->count = kept;
    strlist_adopt(&roster->notes,
                  xformat("sampling %zu of %zu usable nodes; --seed %lld draws the same ones", kept,
                          usable, (long long)plan->seed));
}

/* No error, since a rack's list may well outlive one of its nodes. */
static void note_stray_labels(const struct plan *plan, const struct inventory *inventory,
                              struct roster *roster)
{
    AUTO(drop_strlist) struct strlist unknown = {0};
    const char *node;
    json_t *labels;
    json_object_foreach (plan->labels, node, labels)
        if (!inventory_node(inventory, node))
            strlist_add(&unknown, node);
    AUTO(drop_memory) char *names = hostlist_compress(&unknown);
    if (unknown.count)
        strlist_adopt(&roster->notes,
                      xformat("the labels name %.200s, which the cluster does not list", names));
}

int roster_make(struct plan *plan, const struct inventory *inventory,
                const struct strlist *reserved, struct roster *out, struct error *err)
{
    if (check_selections(plan, inventory, err) < 0)
        return -1;
    AUTO(drop_strlist) struct strlist left_out = {0};
    size_t selected = 0;
    for (size_t i = 0; i < inventory->node_count; i++) {
        const struct node *node = &inventory->nodes[i];
        bool admitted =
            selection_admits(&plan->selection, node->name, &node->partitions, &node->features) &&
            (!plan->reservation || strlist_sorted_has(reserved, node->name));
        selected += admitted;
        if (!admitted && strlist_sorted_has(&plan->selection.nodes, node->name) &&
            !strlist_sorted_has(&plan->selection.exclude, node->name))
            strlist_add(&left_out, node->name);
        if (!admitted || !wanted_by_a_benchmark(plan, node))
            continue;
        struct roster_entry *entry = APPEND(out->entries, out->count);
        *entry = (struct roster_entry){node, choose_partition(plan, inventory, node),
                                       node_unavailable(plan, node)};
        if (!entry->partition && node->partitions.count && !entry->unavailable)
            entry->unavailable = xstrdup("its partition is not up");
    }
    if (selected == 0) {
        error_set(err, ERR_INPUT, "no node meets the whole selection");
        return error_hint(err, "a node must suit the partitions, nodes, exclude, features and "
                               "reservation all at once");
    }
    AUTO(drop_memory) char *names = hostlist_compress(&left_out);
    if (left_out.count)
        strlist_adopt(
            &out->notes,
            xformat("leaving out %s: outside the selected partitions, features or reservation",
                    names));
    note_stray_labels(plan, inventory, out);
    if (plan->sample.count || plan->sample.pct > 0)
        draw_sample(plan, out);
    return 0;
}

static int compare_name_with_entry(const void *name, const void *entry)
{
    return str_compare_natural(name, ((const struct roster_entry *)entry)->node->name);
}

const struct roster_entry *roster_find(const struct roster *roster, const char *node)
{
    return roster->count ? bsearch(node, roster->entries, roster->count, sizeof *roster->entries,
                                   compare_name_with_entry)
                         : NULL;
}

void drop_roster(struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        free(roster->entries[i].unavailable);
    free(roster->entries);
    drop_strlist(&roster->notes);
    *roster = (struct roster){0};
}
