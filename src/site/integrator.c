#include "site/integrator.h"

#include <math.h>

#include "base/clock.h"

enum { SIDE = INTEGRATOR_MARGIN - 1 };

/* Two lost readings in a row are bridged, and three are a gap. */
#define GAP_FACTOR 3.5
/* Fast loggers stall for many of their intervals whenever the machine is busy. */
#define SHORTEST_GAP_NS NS_PER_S
#define COARSE_SHARE 0.01
/* How far above its neighbours' pace a rise must be to be a leap: with a matching fall, and
 * without.
 */
#define MIRRORED_LEAP_FACTOR 10
#define LEAP_FACTOR 1000
#define WRAP_FACTOR 4

/* Interval `index` runs from this reading to the next. */
static const struct site_reading *at(const struct integrator *self, size_t index)
{
    return &self->ring[index % COUNT_OF(self->ring)];
}

static int64_t length_ns(const struct integrator *self, size_t index)
{
    return at(self, index + 1)->utc_ns - at(self, index)->utc_ns;
}

static double rise(const struct integrator *self, size_t index)
{
    return at(self, index + 1)->value - at(self, index)->value;
}

static double pace_w(const struct integrator *self, size_t index)
{
    return rise(self, index) / ns_to_s(length_ns(self, index));
}

/* The intervals around the one being judged, itself among them. */
struct nearby {
    size_t first, end, others;
};

static struct nearby nearby(const struct integrator *self)
{
    size_t first = self->judged > SIDE ? self->judged - SIDE : 0;
    return (struct nearby){first, self->sum.seen - 1, self->sum.seen - 2 - first};
}

/* Where the polling rate changes, half of the neighbours are alike, so that is no gap. */
static bool is_gap(const struct integrator *self)
{
    int64_t own_ns = length_ns(self, self->judged);
    if (self->max_gap_ns || own_ns <= SHORTEST_GAP_NS)
        return self->max_gap_ns && own_ns > self->max_gap_ns;
    struct nearby near = nearby(self);
    int64_t least_ns = (int64_t)((double)own_ns / GAP_FACTOR);
    size_t alike = 0;
    for (size_t i = near.first; i < near.end && alike * 5 < near.others * 2; i++)
        alike += i != self->judged && length_ns(self, i) >= least_ns;
    return alike * 5 < near.others * 2;
}

static double fastest_nearby_w(const struct integrator *self)
{
    struct nearby near = nearby(self);
    double fastest_w = 0;
    for (size_t i = near.first; i < near.end; i++)
        if (i != self->judged)
            fastest_w = fmax(fastest_w, pace_w(self, i));
    return fastest_w;
}

/* A meter that answers 0 or 0xffffffff for a while, or is swapped, seems to use years of energy at
 * once. One that was only slow to refresh its counter does not, over the time that it stood still.
 */
static bool is_leap(const struct integrator *self)
{
    size_t index = self->judged;
    const struct site_reading *from = at(self, index), *to = at(self, index + 1);
    double rise_j = rise(self, index);
    bool returns = self->fall_j > 0 && to->value >= self->peak_j && rise_j >= self->fall_j / 2;
    int64_t since_utc_ns = from->value > 0 && !returns ? self->changed_utc_ns : from->utc_ns;
    double power_w = rise_j / ns_to_s(to->utc_ns - since_utc_ns);
    if (power_w <= MIRRORED_LEAP_FACTOR * self->usual_w || rise_j <= to->resolution)
        return false;
    /* Where two stretches of a log overlap, it zigzags, and its neighbours are no better. */
    if (returns && self->usual_w > 0)
        return true;
    struct nearby near = nearby(self);
    bool mirrored = returns || (index + 1 < near.end && rise(self, index + 1) < -rise_j / 2 &&
                                at(self, index + 2)->value >= from->value);
    if (mirrored && self->usual_w > 0 && index + 2 < near.end &&
        at(self, index + 3)->value >= to->value)
        return true;
    double least_w = power_w / (mirrored ? MIRRORED_LEAP_FACTOR : LEAP_FACTOR);
    size_t rising = 0, alike = 0;
    for (size_t i = near.first; i < near.end; i++) {
        rising += i != index && rise(self, i) > 0;
        alike += i != index && pace_w(self, i) >= least_w;
    }
    return alike * 2 < rising + mirrored && (mirrored || rising * 4 >= near.others);
}

static bool is_wrap(const struct integrator *self, double rise_j)
{
    const struct site_reading *to = at(self, self->judged + 1);
    double fastest_w = fastest_nearby_w(self);
    double most_j = fastest_w > 0 ? WRAP_FACTOR * fastest_w * ns_to_s(length_ns(self, self->judged))
                                  : to->wrap_j / 100;
    return to->wrap_j > 0 && rise_j >= 0 && rise_j <= most_j + to->resolution;
}

static void learn_step(struct integrator *self, double rise_j, const struct site_reading *to)
{
    double noise_j = to->value * 1e-13;
    double change_j = fabs(rise_j - self->last_rise_j);
    if (rise_j > noise_j && (self->least_rise_j == 0 || rise_j < self->least_rise_j))
        self->least_rise_j = rise_j;
    if (self->moves + self->stalls && change_j > noise_j &&
        (self->least_change_j == 0 || change_j < self->least_change_j))
        self->least_change_j = change_j;
    if (to->resolution > self->declared_step_j)
        self->declared_step_j = to->resolution;
    self->moves += rise_j > noise_j;
    self->stalls += rise_j <= noise_j;
    self->last_rise_j = rise_j;
}

static double step_j(const struct integrator *self)
{
    /* A counter that mostly stands still is no finer than its jumps, whatever its digits say. */
    if (self->moves && self->stalls > self->moves)
        return fmax(self->declared_step_j, self->least_rise_j);
    if (self->declared_step_j > 0)
        return self->declared_step_j;
    return self->least_change_j > 0 ? fmin(self->least_change_j, self->least_rise_j) : NAN;
}

/* The energy of the interval, or NaN. Events are counted if `counts`. */
static double counter_energy_j(struct integrator *self, bool gap, bool counts)
{
    const struct site_reading *from = at(self, self->judged), *to = at(self, self->judged + 1);
    double rise_j = to->value - from->value;
    if (!to->reset && rise_j < 0 && is_wrap(self, rise_j + to->wrap_j)) {
        self->sum.wraps += counts;
        rise_j += to->wrap_j;
    } else if (to->reset || rise_j < 0) {
        self->sum.resets += counts;
        self->peak_j = from->value;
        self->fall_j = -rise_j;
        return NAN;
    } else if (is_leap(self)) {
        self->sum.leaps += counts;
        self->fall_j = 0;
        return NAN;
    }
    if (to->value >= self->peak_j)
        self->fall_j = 0;
    double length_s = ns_to_s(to->utc_ns - from->utc_ns);
    if (gap && to->wrap_j > 0 && 2 * fastest_nearby_w(self) * length_s >= to->wrap_j) {
        self->sum.gaps += counts; /* it may have gone round unseen */
        return NAN;
    }
    learn_step(self, rise_j, to);
    if (rise_j > 0)
        self->usual_w = rise_j / length_s;
    return rise_j;
}

static void add_span(struct integrator *self, struct power_span span)
{
    double slope = (span.to_w - span.from_w) / (double)(span.to_utc_ns - span.from_utc_ns);
    if (span.from_utc_ns < self->period.from_utc_ns) {
        span.from_w += slope * (double)(self->period.from_utc_ns - span.from_utc_ns);
        span.from_utc_ns = self->period.from_utc_ns;
    }
    if (span.to_utc_ns > self->period.to_utc_ns) {
        span.to_w -= slope * (double)(span.to_utc_ns - self->period.to_utc_ns);
        span.to_utc_ns = self->period.to_utc_ns;
    }
    int64_t span_ns = span.to_utc_ns - span.from_utc_ns;
    self->sum.energy_j += (span.from_w + span.to_w) / 2 * ns_to_s(span_ns);
    self->sum.covered_ns += span_ns;
    self->sum.bridged_ns += span.bridged ? span_ns : 0;
    if (self->take_span && span_ns > 0)
        self->take_span(self->context, &span);
}

static void judge(struct integrator *self)
{
    const struct site_reading *from = at(self, self->judged), *to = at(self, self->judged + 1);
    struct period period = self->period;
    struct power_span span = {from->utc_ns, to->utc_ns, from->value, to->value, false};
    bool counts = to->utc_ns > period.from_utc_ns && from->utc_ns < period.to_utc_ns;
    bool gap = is_gap(self);
    if (self->sum.kind == READING_ENERGY_J) {
        span.from_w = span.to_w =
            counter_energy_j(self, gap, counts) / ns_to_s(to->utc_ns - from->utc_ns);
        span.bridged = gap && from->utc_ns >= period.from_utc_ns && to->utc_ns <= period.to_utc_ns;
        if (to->value != from->value)
            self->changed_utc_ns = to->utc_ns;
    }
    self->judged++;
    if (!counts)
        return;
    self->sum.intervals++;
    self->sum.rises += to->value > from->value;
    self->sum.falls += to->value < from->value;
    if (isnan(span.from_w))
        return;
    if (gap && !span.bridged)
        self->sum.gaps++;
    else
        add_span(self, span);
}

void integrator_add(struct integrator *self, const struct site_reading *reading)
{
    struct integral *sum = &self->sum;
    if (!isfinite(reading->value) || reading->value < 0 ||
        (sum->seen && reading->utc_ns <= sum->extent.to_utc_ns))
        return;
    if (!sum->seen)
        sum->extent.from_utc_ns = self->changed_utc_ns = reading->utc_ns;
    sum->extent.to_utc_ns = reading->utc_ns;
    sum->readings +=
        reading->utc_ns >= self->period.from_utc_ns && reading->utc_ns <= self->period.to_utc_ns;
    self->ring[sum->seen++ % COUNT_OF(self->ring)] = *reading;
    if (sum->seen > self->judged + 1 + SIDE)
        judge(self);
}

struct integral integrator_finish(struct integrator *self)
{
    while (self->judged + 1 < self->sum.seen)
        judge(self);
    self->sum.step_j = self->sum.kind == READING_ENERGY_J ? step_j(self) : NAN;
    return self->sum;
}

double integral_mean_w(const struct integral *integral)
{
    return integral->covered_ns ? integral->energy_j / ns_to_s(integral->covered_ns) : NAN;
}

bool integral_is_coarse(const struct integral *integral)
{
    return integral->kind == READING_ENERGY_J && integral->covered_ns &&
           (integral->energy_j == 0 || integral->step_j > COARSE_SHARE * integral->energy_j);
}

bool integral_covers_as_much(const struct integral *counter, const struct integral *power)
{
    /* The two kinds of one poll may be stamped a moment apart. */
    return ns_to_s(counter->covered_ns) >= ns_to_s(power->covered_ns) * 0.9999;
}

bool integral_counter_wins(const struct integral *counter, const struct integral *power)
{
    return integral_is_coarse(counter) ? power->covered_ns < counter->covered_ns / 2
                                       : integral_covers_as_much(counter, power);
}
