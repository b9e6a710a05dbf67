#include "scheduler/inventory.h"

#include "base/text.h"

static void drop_node(struct node *node)
{
    free(node->name);
    free(node->state);
    drop_strlist(&node->partitions);
    drop_strlist(&node->features);
}

void drop_inventory(struct inventory *inventory)
{
    for (size_t i = 0; i < inventory->node_count; i++)
        drop_node(&inventory->nodes[i]);
    for (size_t i = 0; i < inventory->partition_count; i++)
        free(inventory->partitions[i].name);
    free(inventory->nodes);
    free(inventory->partitions);
    *inventory = (struct inventory){0};
}

static int compare_nodes(const void *a, const void *b)
{
    return str_compare_natural(((const struct node *)a)->name, ((const struct node *)b)->name);
}

void inventory_settle(struct inventory *inventory)
{
    struct node *nodes = inventory->nodes;
    array_sort(nodes, inventory->node_count, sizeof *nodes, compare_nodes);
    size_t kept = 0;
    for (size_t i = 0; i < inventory->node_count; i++) {
        if (kept == 0 || !str_equal(nodes[kept - 1].name, nodes[i].name)) {
            nodes[kept++] = nodes[i];
            continue;
        }
        strlist_add_all(&nodes[kept - 1].partitions, &nodes[i].partitions);
        strlist_sort_unique(&nodes[kept - 1].partitions);
        drop_node(&nodes[i]);
    }
    inventory->node_count = kept;
}

const struct node *inventory_node(const struct inventory *inventory, const char *name)
{
    struct node key = {.name = (char *)name};
    return inventory->node_count
               ? bsearch(&key, inventory->nodes, inventory->node_count, sizeof key, compare_nodes)
               : NULL;
}

const struct partition *inventory_partition(const struct inventory *inventory, const char *name)
{
    for (size_t i = 0; i < inventory->partition_count; i++)
        if (str_equal(inventory->partitions[i].name, name))
            return &inventory->partitions[i];
    return NULL;
}
