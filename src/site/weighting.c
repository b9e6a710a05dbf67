#include "site/weighting.h"

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static struct rate multiply(const struct rate *a, const struct rate *b)
{
    struct rate product = {0};
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        struct rate_step step = {later(a->steps[i].from_utc_ns, b->steps[j].from_utc_ns),
                                 earlier(a->steps[i].to_utc_ns, b->steps[j].to_utc_ns),
                                 a->steps[i].value * b->steps[j].value};
        if (step.from_utc_ns < step.to_utc_ns)
            *APPEND(product.steps, product.count) = step;
        if (a->steps[i].to_utc_ns == step.to_utc_ns)
            i++;
        else
            j++;
    }
    return product;
}

struct weighting weighting_new(const struct rate given[WEIGHT_COUNT])
{
    struct rate_step always = {INT64_MIN, INT64_MAX, 1};
    struct rate one = {.steps = &always, .count = 1};
    struct weighting weighting = {0};
    for (size_t kind = 0; kind < WEIGHT_COUNT; kind++)
        weighting.rates[kind] = multiply(
            &given[kind], kind != RATE_PUE && given[RATE_PUE].count ? &given[RATE_PUE] : &one);
    return weighting;
}

void drop_weighting(struct weighting *weighting)
{
    for (size_t kind = 0; kind < WEIGHT_COUNT; kind++)
        drop_rate(&weighting->rates[kind]);
}

void weighed_add(struct weighed *sum, const struct rate *rate, const struct power_span *span)
{
    while (sum->step < rate->count && rate->steps[sum->step].to_utc_ns <= span->from_utc_ns)
        sum->step++;
    for (size_t i = sum->step; i < rate->count && rate->steps[i].from_utc_ns < span->to_utc_ns;
         i++) {
        int64_t from_ns = later(span->from_utc_ns, rate->steps[i].from_utc_ns);
        int64_t length_ns = earlier(span->to_utc_ns, rate->steps[i].to_utc_ns) - from_ns;
        double middle = length_ns == span->to_utc_ns - span->from_utc_ns
                            ? 0.5
                            : ((double)(from_ns - span->from_utc_ns) + (double)length_ns / 2) /
                                  (double)(span->to_utc_ns - span->from_utc_ns);
        double power_w = span->from_w + (span->to_w - span->from_w) * middle;
        sum->weighted_w_ns += power_w * (double)length_ns * rate->steps[i].value;
        sum->covered_ns += length_ns;
    }
}
