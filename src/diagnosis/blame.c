#include "diagnosis/blame.h"

/* One bad pairing may be the link's fault, or chance. */
enum { PAIRINGS_TO_BLAME = 2, WITNESSES_TO_OUTVOTE = 3 };

bool outcome_clears(enum outcome again, enum outcome before)
{
    return again == OUTCOME_SOUND || (again == OUTCOME_RAN && before != OUTCOME_SLOW);
}

static enum guilt weigh(const struct node_record *node)
{
    /* Among many pairings, noise lets a few of a slow node's pass. */
    if (node->sound)
        return node->witnesses > node->sound && node->witnesses >= WITNESSES_TO_OUTVOTE
                   ? GUILT_BLAMED
                   : GUILT_CLEARED;
    return node->witnesses && node->bad >= PAIRINGS_TO_BLAME ? GUILT_BLAMED : GUILT_OPEN;
}

struct node_record *blame_nodes(const struct pairing *pairings, size_t count, size_t node_count)
{
    struct node_record *nodes = xcalloc(node_count, sizeof *nodes);
    for (size_t i = 0; i < 2 * count; i++) {
        struct node_record *node = &nodes[pairings[i / 2].ends[i % 2]];
        node->bad += outcome_is_bad(pairings[i / 2].outcome);
        if (pairings[i / 2].outcome == OUTCOME_SLOW)
            node->charge = OUTCOME_SLOW;
    }
    for (size_t i = 0; i < 2 * count; i++) {
        struct node_record *node = &nodes[pairings[i / 2].ends[i % 2]];
        node->sound += outcome_clears(pairings[i / 2].outcome, node->charge);
    }
    for (size_t i = 0; i < 2 * count; i++) {
        const struct pairing *pairing = &pairings[i / 2];
        nodes[pairing->ends[i % 2]].witnesses +=
            outcome_is_bad(pairing->outcome) && nodes[pairing->ends[1 - i % 2]].sound;
    }
    for (size_t i = 0; i < node_count; i++)
        nodes[i].guilt = weigh(&nodes[i]);
    return nodes;
}

bool blame_wants_partner(const struct node_record *node)
{
    return node->bad && !node->sound && node->witnesses < PAIRINGS_TO_BLAME;
}
