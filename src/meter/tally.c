#include "meter/tally.h"

#include <math.h>

/* How much of the time since the integral's last value lies in the window. */
static int64_t overlap_ns(const struct integral *integral, const struct window *window,
                          int64_t time_ns)
{
    int64_t from_ns = integral->last_ns > window->start_ns ? integral->last_ns : window->start_ns;
    int64_t to_ns = time_ns < window->stop_ns ? time_ns : window->stop_ns;
    return integral->started && to_ns > from_ns ? to_ns - from_ns : 0;
}

static void remember(struct integral *integral, int64_t time_ns, double value)
{
    integral->last = value;
    integral->last_ns = time_ns;
    integral->started = true;
}

static void add_value(struct integral *integral, const struct window *window, int64_t time_ns,
                      double value, bool since_last)
{
    if (isnan(value))
        return;
    int64_t inside_ns = overlap_ns(integral, window, time_ns);
    if (inside_ns && time_ns - integral->last_ns <= window->bridge_ns) {
        integral->sum += (since_last ? value : (integral->last + value) / 2) * ns_to_s(inside_ns);
        integral->covered_ns += inside_ns;
    }
    remember(integral, time_ns, value);
}

/* Ends a time of standing still. True if that was a freeze. */
static bool thaw(struct tally *tally)
{
    bool froze = tally->still_ns > FREEZE_NS;
    if (froze) {
        tally->frozen_ns += tally->still_ns;
        tally->counter.covered_ns -= tally->still_ns;
    }
    tally->still_ns = 0;
    return froze;
}

/* A counter that never moved is another fault, with another remedy. */
void tally_finish(struct tally *tally)
{
    if (tally->counter.sum > 0)
        thaw(tally);
}

/* A counter goes on counting while it cannot be read, so a step of any length is exact, unless it
 * reaches well outside the window. */
static void add_count(struct tally *tally, const struct window *window, int64_t time_ns,
                      const struct reading *reading)
{
    struct integral *counter = &tally->counter;
    if (isnan(reading->energy_j))
        return;
    int64_t inside_ns = overlap_ns(counter, window, time_ns);
    int64_t length_ns = time_ns - counter->last_ns;
    bool whole = length_ns - inside_ns <= EDGE_SLACK_NS;
    bool moved = reading->energy_j != counter->last;
    /* The first step after a freeze may or may not make up for it. */
    bool thawed = inside_ns && moved && thaw(tally);
    if (inside_ns && !thawed && reading->breaks == tally->breaks &&
        (whole || length_ns <= window->bridge_ns)) {
        tally->still_ns += moved ? 0 : inside_ns;
        double share = whole ? 1 : (double)inside_ns / (double)length_ns;
        counter->sum += (reading->energy_j - counter->last) * share;
        counter->covered_ns += inside_ns;
    }
    tally->breaks = reading->breaks;
    remember(counter, time_ns, reading->energy_j);
}

void tally_add(struct tally *tally, const struct window *window, int64_t time_ns,
               const struct reading *reading)
{
    add_count(tally, window, time_ns, reading);
    add_value(&tally->power, window, time_ns, reading->power_w, reading->since_last);
    add_value(&tally->clock, window, time_ns, reading->clock_mhz, reading->since_last);
    add_value(&tally->temp, window, time_ns, reading->temp_c, reading->since_last);
    add_value(&tally->util, window, time_ns, reading->util_pct, reading->since_last);
    add_value(&tally->memory_power, window, time_ns, reading->memory_power_w, reading->since_last);
    if (time_ns >= window->start_ns && time_ns <= window->stop_ns)
        tally->throttled |= reading->throttled;
    if (!isnan(reading->power_w))
        tally->power_source = reading->power_source;
    if (!reading_is_gap(reading))
        tally->mirrored = reading->mirrored;
}

static struct energy energy_of(const struct integral *integral, int64_t elapsed_ns,
                               const char *method)
{
    /* Nothing that runs uses no energy: zero is a dead sensor, or one that has not yet updated. */
    if (integral->sum <= 0)
        return (struct energy){.energy_j = NAN};
    double coverage = fmin(1, (double)integral->covered_ns / (double)elapsed_ns);
    return (struct energy){integral->sum, coverage, method};
}

struct energy tally_energy(const struct tally *tally, int64_t elapsed_ns)
{
    struct energy counted = energy_of(&tally->counter, elapsed_ns, "counter");
    struct energy integrated = energy_of(&tally->power, elapsed_ns, "integrated");
    return integrated.coverage > counted.coverage ? integrated : counted;
}

double integral_mean(const struct integral *integral, int64_t elapsed_ns)
{
    bool enough = integral->covered_ns > 0 && integral->covered_ns >= elapsed_ns / 2;
    return enough ? integral->sum / ns_to_s(integral->covered_ns) : NAN;
}
