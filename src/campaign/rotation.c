#include "campaign/rotation.h"

/* The circle method: an odd number of seats in a ring, each facing the one opposite, and one in the
 * middle, which is empty if the count is odd. The ring turns by a seat at each step. */

size_t rotation_width(size_t count)
{
    return (count + 1) / 2;
}

size_t rotation_length(size_t count)
{
    return 2 * rotation_width(count) - 1;
}

/* Seated so that neighbours face each other before the ring has turned. */
static size_t node_at(size_t seat, size_t seats)
{
    if (seat == 0)
        return seats - 1;
    return 2 * seat < seats ? 2 * (seat - 1) : 2 * (seats - seat) - 1;
}

struct meeting rotation_meeting(size_t count, size_t step, size_t place)
{
    size_t seats = rotation_length(count);
    size_t turn = step % seats;
    size_t reach = place + 1;
    if (reach == rotation_width(count))
        return (struct meeting){node_at(turn, seats), count % 2 ? node_at(turn, seats) : count - 1};
    return (struct meeting){node_at((turn + reach) % seats, seats),
                            node_at((turn + seats - reach) % seats, seats)};
}
