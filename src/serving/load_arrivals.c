#include "serving/load_arrivals.h"

#include <math.h>

#include "base/hash.h"

double load_lap_s(const struct requests *trace)
{
    double count = (double)trace->count;
    return count > 1 ? requests_span_s(trace) * count / (count - 1) : 0;
}

struct request load_arrivals_next(struct load_arrivals *arrivals)
{
    const struct load_step *step = arrivals->step;
    const struct requests *trace = step->trace;
    size_t number = arrivals->given++;
    if (number == 0)
        arrivals->random = step->seed;
    if (step->kind == LOAD_REPLAY) {
        struct request request = trace->items[number % trace->count];
        size_t laps = number / trace->count;
        request.arrival_s = (request.arrival_s + (double)laps * load_lap_s(trace)) / step->level;
        return request;
    }
    /* From the whole trace, so that short steps and long ones have the same mix. */
    struct request request = trace ? trace->items[random_next(&arrivals->random) % trace->count]
                                   : (struct request){0, step->prompt_tokens, step->output_tokens};
    double chance = ldexp((double)(random_next(&arrivals->random) >> 11), -53);
    arrivals->last_s -= log1p(-chance) / step->level;
    request.arrival_s = arrivals->last_s;
    return request;
}
