#include "site/watch.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "site/hour_file.h"

#define SMALLEST_STEP_NS (100 * NS_PER_MS)
/* A meter that keeps failing is tried no more often than this. */
#define RETRY_NS (5 * NS_PER_S)
/* BMCs commonly lock an account after a few wrong passwords within five minutes. */
#define REFUSED_RETRY_NS (10 * NS_PER_MIN)
enum { QUICK_RETRIES = 3, MOST_NOTICES = 20000 };

struct instant instant_now(void)
{
    /* Being descheduled between the clocks must not look like a step. */
    for (int tries = 0;; tries++) {
        int64_t before_ns = clock_mono_ns();
        int64_t utc_ns = clock_utc_ns();
        int64_t mono_ns = clock_mono_ns();
        if (mono_ns - before_ns < NS_PER_MS || tries == 10)
            return (struct instant){utc_ns, mono_ns};
    }
}

int64_t instant_step_ns(struct instant before, struct instant after)
{
    /* NTP slews both clocks alike, so their difference changes only in steps. */
    int64_t step_ns = (after.utc_ns - after.mono_ns) - (before.utc_ns - before.mono_ns);
    return llabs(step_ns) >= SMALLEST_STEP_NS ? step_ns : 0;
}

void drop_delivery(struct delivery *delivery)
{
    free(delivery->readings);
    free(delivery->notices);
    *delivery = (struct delivery){0};
}

struct delivery inbox_collect(struct inbox *inbox)
{
    pthread_mutex_lock(&inbox->lock);
    struct delivery taken = inbox->waiting;
    inbox->waiting = (struct delivery){0};
    pthread_mutex_unlock(&inbox->lock);
    return taken;
}

void drop_watch(struct watch *watch)
{
    for (size_t i = 0; i < watch->series_count; i++) {
        free(watch->series[i]->channel);
        free(watch->series[i]);
    }
    free(watch->series);
    free(watch->held);
    drop_credentials(&watch->credentials);
}

bool watch_over(struct watch *watch)
{
    return bell_rings(&watch->inbox->stop) || (watch->inbox->once && watch->polls);
}

static void set_due(struct watch *watch, struct instant now, int64_t pause_ns)
{
    int64_t interval_ns = watch->meter->interval_ns;
    /* The margin keeps a poll that began a hair early from being repeated. */
    int64_t ahead_ns = pause_ns + NS_PER_MS;
    watch->due_mono_ns =
        now.mono_ns + ahead_ns + interval_ns - (now.utc_ns + ahead_ns) % interval_ns;
}

static int64_t retry_pause_ns(const struct watch *watch)
{
    return watch->meter->interval_ns < RETRY_NS ? RETRY_NS - watch->meter->interval_ns : 0;
}

bool watch_begin(struct watch *watch, struct instant now)
{
    watch->began = now;
    watch->held_count = 0;
    watch->lacks = false;
    if (watch->polls && watch->state != WATCH_FAILED)
        return true;
    /* Read anew, so that mending the file is enough. */
    struct credentials fresh = {0};
    struct error err;
    if (credentials_load(&watch->meter->credentials, &fresh, &err) < 0) {
        if (!watch->credentials_version) {
            watch_end(watch, now, &err);
            return false;
        }
    } else if (!watch->credentials_version || !credentials_equal(&fresh, &watch->credentials)) {
        struct credentials old = watch->credentials;
        watch->credentials = fresh;
        fresh = old;
        watch->credentials_version++;
        watch->refused_until_mono_ns = 0;
    }
    drop_credentials(&fresh);
    if (now.mono_ns >= watch->refused_until_mono_ns)
        return true;
    set_due(watch, now, retry_pause_ns(watch));
    return false;
}

static struct watched_series *find_series(struct watch *watch, const char *part,
                                          enum reading_kind kind)
{
    /* Polls give their series in the same order, and a history gives runs of one. */
    for (size_t i = 0; i < watch->series_count; i++) {
        size_t place = (watch->next_series + i) % watch->series_count;
        struct watched_series *series = watch->series[place];
        if (series->last.kind == kind && str_equal(series->part, part)) {
            watch->next_series = place;
            return series;
        }
    }
    const char *name = watch->meter->name;
    struct watched_series *series = xcalloc(1, sizeof *series);
    series->channel = part ? xformat("%s/%s", name, part) : xformat("%s", name);
    series->part = part ? series->channel + strlen(name) + 1 : NULL;
    series->last.kind = kind;
    pthread_mutex_lock(&watch->inbox->lock);
    series->number = watch->inbox->series_count++;
    *APPEND(watch->series, watch->series_count) = series;
    pthread_mutex_unlock(&watch->inbox->lock);
    return series;
}

static void hold(void *context, const char *part, const struct site_reading *reading)
{
    struct watch *watch = context;
    if (!hour_can_hold(reading))
        return;
    if (watch->held_count == watch->held_room) {
        watch->held_room = watch->held_room * 2 + 2;
        watch->held = xreallocarray(watch->held, watch->held_room, sizeof *watch->held);
    }
    watch->held[watch->held_count++] =
        (struct taken_reading){find_series(watch, part, reading->kind), *reading};
}

static void hear_lack(void *context, const struct error *what)
{
    watch_lack(context, what);
}

struct poll_sink watch_sink(struct watch *watch)
{
    return (struct poll_sink){hold, hear_lack, watch};
}

void watch_describe(struct watch *watch, const char *device)
{
    pthread_mutex_lock(&watch->inbox->lock);
    snprintf(watch->device, sizeof watch->device, "%s", device);
    pthread_mutex_unlock(&watch->inbox->lock);
}

void watch_lack(struct watch *watch, const struct error *what)
{
    struct error all = *what;
    if (watch->lacks) {
        error_set(&all, what->kind, "%s, and %s", watch->lack.message, what->message);
        error_hint(&all, "%s", watch->lack.hint);
    }
    watch->lack = all;
    watch->lacks = true;
}

void watch_check_parts(struct watch *watch)
{
    const struct strlist *parts = &watch->meter->parts;
    if (watch->has_had_all_parts)
        return;
    AUTO(drop_json) json_t *seen = json_object();
    AUTO(drop_strlist) struct strlist missing = {0};
    for (size_t i = 0; i < watch->series_count; i++)
        if (watch->series[i]->part)
            json_object_set_new_nocheck(seen, watch->series[i]->part, json_true());
    for (size_t i = 0; i < parts->count; i++)
        if (!json_object_get(seen, parts->items[i]))
            strlist_add(&missing, parts->items[i]);
    watch->has_had_all_parts = !missing.count;
    if (!missing.count)
        return;
    AUTO(drop_memory) char *names = strlist_join(&missing, ", ");
    struct error what;
    error_set(&what, ERR_UNAVAILABLE, "no reading for the part%s %s", plural(missing.count), names);
    error_hint(&what, "'record --once' shows the parts that it has; check the site file's feeds");
    watch_lack(watch, &what);
}

/* The functions from here to watch_end() are called with the inbox locked. */

static void post(struct watch *watch, bool warning, const struct error *text)
{
    struct delivery *waiting = &watch->inbox->waiting;
    if (waiting->notice_count < MOST_NOTICES)
        *APPEND(waiting->notices, waiting->notice_count) =
            (struct notice){watch->ended.utc_ns, warning, *text};
}

static bool has_wrapped(const struct site_reading *before, const struct site_reading *after)
{
    return !after->reset && after->wrap_j > 0 && before->value - after->value > 0.9 * after->wrap_j;
}

static void post_break(struct watch *watch, const struct taken_reading *taken)
{
    const struct site_reading *before = &taken->series->last;
    const struct site_reading *after = &taken->reading;
    bool wrapped = has_wrapped(before, after);
    struct error text;
    error_set(&text, ERR_UNAVAILABLE, "%s: the energy counter %s at %s, from %.10g to %.10g kWh%s",
              taken->series->channel, wrapped ? "wrapped" : "was reset",
              time_format(after->utc_ns).text, before->value / J_PER_KWH, after->value / J_PER_KWH,
              wrapped ? "; nothing is lost" : "; only that interval is left out");
    post(watch, !wrapped, &text);
    watch->resets += !wrapped;
}

static void pass_on(struct watch *watch, struct taken_reading taken)
{
    struct watched_series *series = taken.series;
    struct delivery *waiting = &watch->inbox->waiting;
    bool counter = taken.reading.kind == READING_ENERGY_J;
    if (taken.reading.utc_ns / NS_PER_MS == series->last.utc_ns / NS_PER_MS) {
        series->broken = series->broken || taken.reading.reset;
        return;
    }
    if (counter && series->last.utc_ns &&
        (taken.reading.reset || taken.reading.value < series->last.value))
        post_break(watch, &taken);
    taken.reading.reset = counter && (taken.reading.reset || series->broken);
    series->last = taken.reading;
    bool room = waiting->reading_count < watch->inbox->most_readings;
    series->broken = !room && taken.reading.reset;
    if (room)
        *APPEND(waiting->readings, waiting->reading_count) = taken;
    waiting->lost += !room;
    watch->readings++;
}

static void note_state(struct watch *watch, const struct error *failure)
{
    const struct error *problem = failure ? failure : watch->lacks ? &watch->lack : NULL;
    unsigned state = failure ? WATCH_FAILED : problem ? WATCH_PARTIAL : WATCH_OK;
    const char *name = watch->meter->name;
    struct error text;
    if (watch->state == WATCH_FAILED && !failure) {
        error_set(&text, ERR_UNAVAILABLE, "%s: answers again, after %s", name,
                  format_duration(watch->ended.mono_ns - watch->failed_since_mono_ns).text);
        post(watch, false, &text);
    } else if (watch->state == WATCH_PARTIAL && !problem) {
        error_set(&text, ERR_UNAVAILABLE, "%s: has all its readings again", name);
        post(watch, false, &text);
    }
    bool news =
        problem && (state != watch->state ||
                    (failure ? (failure->kind == ERR_DENIED) != (watch->problem.kind == ERR_DENIED)
                             : !str_equal(problem->message, watch->problem.message)));
    if (news) {
        text = *problem;
        error_wrap(&text, "%s", name);
        post(watch, true, &text);
    }
    if (problem)
        watch->problem = *problem;
    if (failure && watch->state != WATCH_FAILED)
        watch->failed_since_mono_ns = watch->began.mono_ns;
    watch->state = state;
}

void watch_end(struct watch *watch, struct instant now, const struct error *failure)
{
    pthread_mutex_lock(&watch->inbox->lock);
    /* Across a step of the clock, a counter's rise does not belong to the time between. */
    bool stepped_within = instant_step_ns(watch->began, now);
    if (stepped_within || (watch->polls && instant_step_ns(watch->ended, watch->began)))
        for (size_t i = 0; i < watch->series_count; i++)
            watch->series[i]->broken = true;
    watch->ended = now;
    note_state(watch, failure);
    for (size_t i = 0; i < watch->held_count; i++)
        if (failure || stepped_within)
            watch->held[i].series->broken |= watch->held[i].reading.reset;
        else
            pass_on(watch, watch->held[i]);
    watch->held_count = 0;
    watch->polls++;
    watch->failures += failure != NULL;
    pthread_mutex_unlock(&watch->inbox->lock);

    watch->failures_in_row = failure ? watch->failures_in_row + 1 : 0;
    if (failure && failure->kind == ERR_DENIED)
        watch->refused_until_mono_ns = now.mono_ns + REFUSED_RETRY_NS;
    set_due(watch, now, watch->failures_in_row > QUICK_RETRIES ? retry_pause_ns(watch) : 0);
}

static void report_channels(const struct watch *watch, json_t *channels)
{
    AUTO(drop_json) json_t *by_name = json_object();
    for (size_t i = 0; i < watch->series_count; i++) {
        const struct watched_series *series = watch->series[i];
        json_t *item = json_object_get(by_name, series->channel);
        if (!series->last.utc_ns)
            continue;
        if (!item) {
            item = json_append_object(channels);
            json_object_set_nocheck(by_name, series->channel, item);
            json_put_text(item, "channel", series->channel);
            json_put_time(item, "time", series->last.utc_ns);
            json_put_number(item, "power_w", NAN);
            json_put_number(item, "counter_kwh", NAN);
        }
        if (series->last.kind == READING_POWER_W)
            json_put_number(item, "power_w", series->last.value);
        else
            json_put_number(item, "counter_kwh", series->last.value / J_PER_KWH);
    }
}

json_t *watch_report(struct watch *watch)
{
    static const char *const states[] = {"failed", "ok", "partial", "failed"};
    json_t *item = json_object();
    pthread_mutex_lock(&watch->inbox->lock);
    AUTO(drop_memory) char *reason = watch->state == WATCH_OK ? NULL
                                     : watch->state == WATCH_UNTRIED
                                         ? xstrdup("it had not answered by the end")
                                         : error_sentence(&watch->problem);
    json_put_text(item, "name", watch->meter->name);
    json_put_text(item, "type", watch->meter->ops->name);
    json_put_text(item, "device", watch->device[0] ? watch->device : NULL);
    json_put_text(item, "status", states[watch->state]);
    json_put_text(item, "reason", reason);
    json_put_integer(item, "polls", (int64_t)watch->polls);
    json_put_integer(item, "failed_polls", (int64_t)watch->failures);
    json_put_integer(item, "readings", (int64_t)watch->readings);
    json_put_integer(item, "resets", (int64_t)watch->resets);
    report_channels(watch, json_put_array(item, "channels"));
    pthread_mutex_unlock(&watch->inbox->lock);
    return item;
}
