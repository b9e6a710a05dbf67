#include "meter/counter.h"

#include "base/quantity.h"

int counter_advance(struct counter *counter, uint64_t raw, int64_t now_mono_ns, struct error *err)
{
    uint64_t last = counter->last;
    int64_t apart_ns = now_mono_ns - counter->last_mono_ns;
    bool first = !counter->started;
    counter->last = raw;
    counter->last_mono_ns = now_mono_ns;
    counter->started = true;
    if (first)
        return 0;

    if (counter->safe_ns && apart_ns > counter->safe_ns) {
        error_set(err, ERR_SYSTEM, "the counter went unread for %s, long enough to wrap unseen",
                  format_duration(apart_ns).text);
    } else if (counter->range && (raw > counter->range || last > counter->range)) {
        error_set(err, ERR_SYSTEM, "the counter is beyond its stated range");
    } else if (raw < last && !counter->range) {
        error_set(err, ERR_SYSTEM,
                  "the counter stepped back: it was reset, or wrapped at an unknown value");
    } else {
        counter->total += raw >= last ? raw - last : counter->range - last + raw;
        return 0;
    }
    counter->breaks++;
    return -1;
}
