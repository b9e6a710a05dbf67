#include "support.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "site/hour_writer.h"
#include "site/recorder.h"

#define START_NS (INT64_C(1933135200) * NS_PER_S)
#define FIRST_FILE "readings/2031-04-05/06.txt"

static struct instant at(double seconds, double step_s)
{
    return (struct instant){START_NS + llround((seconds + step_s) * 1e9),
                            NS_PER_H + llround(seconds * 1e9)};
}

/* What a meter does: its counter is the time, so that it shows 1 W. */
struct fake {
    int64_t delay_ns;
    bool fails;
    int64_t past_utc_ns; /* if set, it gives two old samples, as a Prometheus server would */
    int opened, closed;
};

static void give(const struct poll_sink *sink, const char *part, int64_t utc_ns)
{
    sink->take(sink->context, part,
               &(struct site_reading){utc_ns, READING_ENERGY_J, .value = ns_to_s(utc_ns)});
}

static int fake_open(const struct site_meter *meter,
                     const struct credentials *credentials __attribute__((unused)), void **session,
                     struct error *err __attribute__((unused)))
{
    *session = meter->config;
    ((struct fake *)meter->config)->opened++;
    return 0;
}

static int fake_poll(void *session, const struct poll_sink *sink, struct error *err)
{
    const struct fake *fake = session;
    clock_sleep_ns(fake->delay_ns);
    if (fake->past_utc_ns)
        give(sink, NULL, fake->past_utc_ns - NS_PER_S);
    give(sink, NULL, fake->past_utc_ns ? fake->past_utc_ns : clock_utc_ns());
    return fake->fails ? error_set(err, ERR_SYSTEM, "out of order") : 0;
}

static int fake_history(void *session, struct period period, const struct poll_sink *sink,
                        struct error *err)
{
    if (((const struct fake *)session)->fails && period.to_utc_ns > START_NS + NS_PER_H)
        return error_set(err, ERR_SYSTEM, "out of order");
    for (int64_t utc_ns = START_NS; utc_ns <= period.to_utc_ns; utc_ns += NS_PER_MIN)
        if (utc_ns >= period.from_utc_ns)
            give(sink, NULL, utc_ns);
    return 0;
}

static void fake_close(void *session)
{
    ((struct fake *)session)->closed++;
}

static const struct poller_ops fake_poller = {"fake", .open = fake_open, .poll = fake_poll,
                                              .history = fake_history, .close = fake_close};

static struct site_meter fake_meter(const char *name, struct fake *fake, int64_t interval_ns)
{
    return (struct site_meter){name, &fake_poller, .config = fake, .interval_ns = interval_ns};
}

static void ignore(const struct notice *notice __attribute__((unused)))
{
}

struct tally {
    const char *channel;
    size_t count, resets, notes;
};

static void *begin(void *context, const char *channel,
                   enum reading_kind kind __attribute__((unused)))
{
    return str_equal(((struct tally *)context)->channel, channel) ? context : NULL;
}

static void take(void *series, const struct site_reading *reading)
{
    struct tally *tally = series;
    assert_near(reading->value, ns_to_s(reading->utc_ns), 0.002);
    tally->count++;
    tally->resets += reading->reset;
}

static struct tally stored(const char *folder, const char *channel)
{
    struct tally tally = {.channel = channel};
    AUTO(drop_strlist) struct strlist notes = {0};
    struct error err;
    assert_works(recording_scan(folder, ALL_TIME, &(struct recording_visitor){begin, take, &tally},
                                &notes, &err));
    tally.notes = notes.count;
    return tally;
}

/* Returns in how many seconds from the start the watch is due again. */
static double poll_at(struct watch *watch, struct instant from, struct instant to,
                      enum error_kind failure)
{
    struct poll_sink sink = watch_sink(watch);
    if (watch_begin(watch, from)) {
        give(&sink, NULL, to.utc_ns);
        watch_end(watch, to, failure ? &(struct error){failure, "no", ""} : NULL);
    }
    return ns_to_s(watch->due_mono_ns - NS_PER_H);
}

TEST(polls_keep_to_the_wall_clock_and_a_step_breaks_the_counter)
{
    struct inbox inbox = INBOX_INIT;
    struct site_meter meter = fake_meter("m", NULL, 10 * NS_PER_S);
    AUTO(drop_watch) struct watch watch = {.meter = &meter, .inbox = &inbox};
    assert_near(poll_at(&watch, at(3, 0), at(4, 0), 0), 10, 1e-6);
    assert_near(poll_at(&watch, at(10, 0), at(23, 0), 0), 30, 1e-6);
    assert_near(poll_at(&watch, at(30, 3604), at(31, 3604), 0), 36, 1e-6);
    assert_near(poll_at(&watch, at(36, 3604), at(37, 3604), 0), 46, 1e-6);
    assert_near(poll_at(&watch, at(46, 3604), at(47, 3606), 0), 54, 1e-6);
    assert_near(poll_at(&watch, at(54, 3606), at(55, 3606), 0), 64, 1e-6);
    AUTO(drop_delivery) struct delivery delivery = inbox_collect(&inbox);
    static const bool resets[] = {false, false, true, false, true};
    assert_int_equal(delivery.reading_count, COUNT_OF(resets));
    for (size_t i = 0; i < COUNT_OF(resets); i++)
        assert_int_equal(delivery.readings[i].reading.reset, resets[i]);
}

TEST(an_outage_is_told_once_and_retried_ever_less_often)
{
    static const double due_s[] = {1, 2, 3, 8, 13};
    struct inbox inbox = INBOX_INIT;
    struct site_meter meter = fake_meter("m", NULL, NS_PER_S);
    AUTO(drop_watch) struct watch watch = {.meter = &meter, .inbox = &inbox};
    for (size_t i = 0; i < COUNT_OF(due_s); i++) {
        struct instant now = at(i ? due_s[i - 1] : 0, 0);
        assert_near(poll_at(&watch, now, now, ERR_SYSTEM), due_s[i], 1e-6);
    }
    assert_near(poll_at(&watch, at(13, 0), at(13, 0), 0), 14, 1e-6);
    AUTO(drop_delivery) struct delivery delivery = inbox_collect(&inbox);
    assert_int_equal(delivery.reading_count, 1);
    assert_int_equal(delivery.notice_count, 2);
    assert_string_equal(delivery.notices[0].text.message, "m: no");
    assert_contains(delivery.notices[1].text.message, "m: answers again, after 13");
}

TEST(refused_credentials_rest_until_they_are_changed)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *file = path_join(folder, "keys.json");
    struct inbox inbox = INBOX_INIT;
    struct site_meter meter = fake_meter("m", NULL, NS_PER_S);
    meter.credentials.file = file;
    AUTO(drop_watch) struct watch watch = {.meter = &meter, .inbox = &inbox};
    assert_false(watch_begin(&watch, at(0, 0)));
    scratch_write(folder, "keys.json", "{\"password\": \"old\"}");
    poll_at(&watch, at(1, 0), at(1, 0), ERR_DENIED);
    assert_false(watch_begin(&watch, at(600, 0)));
    assert_true(watch_begin(&watch, at(601, 0)));
    poll_at(&watch, at(601, 0), at(601, 0), ERR_DENIED);
    scratch_write(folder, "keys.json", "{\"password\": \"new\"}");
    assert_true(watch_begin(&watch, at(602, 0)));
    assert_string_equal(watch.credentials.password, "new");
    AUTO(drop_delivery) struct delivery delivery = inbox_collect(&inbox);
    assert_int_equal(delivery.notice_count, 2);
}

static void add_seconds(struct hour_writer *writer, int64_t from_s, int64_t to_s)
{
    for (int64_t utc_ns = START_NS + from_s * NS_PER_S; utc_ns < START_NS + to_s * NS_PER_S;
         utc_ns += NS_PER_S)
        hour_writer_add(writer, 0, "m",
                        &(struct site_reading){utc_ns, READING_ENERGY_J, .value = ns_to_s(utc_ns)});
}

static int flush_within(struct hour_writer *writer, rlim_t size_bytes, struct error *err)
{
    struct rlimit before;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){size_bytes, before.rlim_max});
    int status = hour_writer_flush(writer, false, err);
    setrlimit(RLIMIT_FSIZE, &before);
    return status;
}

TEST(the_disk_can_fill_or_the_writer_die_at_any_byte)
{
    for (rlim_t size_bytes = 0; size_bytes < 110; size_bytes++) {
        AUTO(drop_scratch) char *folder = scratch_new();
        AUTO(drop_hour_writer) struct hour_writer first = {.workspace_folder = folder};
        AUTO(drop_hour_writer) struct hour_writer second = {.workspace_folder = folder};
        struct error err;
        add_seconds(&first, 0, 12);
        assert_fails(flush_within(&first, size_bytes, &err), "06.txt");
        size_t whole = stored(folder, "m").count;
        add_seconds(&second, 3590, 3610);
        assert_fails(flush_within(&second, 2 * size_bytes, &err), ".txt");
        add_seconds(&second, 3610, 3620);
        assert_works(hour_writer_flush(&second, false, &err));
        struct tally tally = stored(folder, "m");
        assert_int_equal(tally.count, whole + 30);
        assert_int_equal(tally.notes + tally.resets, 0);
    }
}

TEST(a_file_that_is_removed_is_begun_again)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *readings = path_join(folder, READINGS_FOLDER);
    AUTO(drop_hour_writer) struct hour_writer writer = {.workspace_folder = folder};
    struct error err;
    for (int64_t second = 0; second < 4; second++) {
        add_seconds(&writer, second, second + 1);
        assert_works(hour_writer_flush(&writer, true, &err));
        if (second == 0)
            file_remove(readings);
    }
    assert_int_equal(stored(folder, "m").count, 2);
    assert_int_equal(stored(folder, "m").notes, 0);
    assert_works(hour_writer_flush(&writer, true, &err));
    assert_int_equal(writer.hour_count, 0);
}

TEST(a_slow_or_broken_meter_delays_no_other)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_json) json_t *answer = json_object();
    AUTO(drop_json) json_t *empty = json_object();
    struct fake fakes[] = {{.delay_ns = 600 * NS_PER_MS}, {.fails = true}, {0}};
    struct site_meter meters[] = {fake_meter("slow", &fakes[0], 10 * NS_PER_MS),
                                  fake_meter("broken", &fakes[1], 10 * NS_PER_MS),
                                  fake_meter("quick", &fakes[2], 10 * NS_PER_MS)};
    struct site site = {empty, .folder = folder, .meters = meters, .meter_count = 3};
    struct recorder_request request = {folder, 500 * NS_PER_MS, .tell = ignore};
    struct error err;
    assert_works(recorder_run(&site, &request, answer, &err));
    assert_int_equal(stored(folder, "slow").count, 1);
    assert_int_equal(stored(folder, "broken").count, 0);
    assert_true(stored(folder, "quick").count > 3);
    assert_int_equal(json_get_integer(answer, "readings"), 1 + stored(folder, "quick").count);
    assert_true(fakes[1].opened > 1 && fakes[2].opened == 1);
    for (size_t i = 0; i < COUNT_OF(fakes); i++)
        assert_int_equal(fakes[i].closed, fakes[i].opened);
    assert_ptr_equal(site.meters, meters);
}

TEST(a_restart_stores_no_old_sample_again)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_json) json_t *answer = json_object();
    AUTO(drop_json) json_t *empty = json_object();
    struct fake fake = {.past_utc_ns = (clock_utc_ns() / NS_PER_S - 10) * NS_PER_S};
    struct site_meter meter = fake_meter("m", &fake, 100000 * NS_PER_H);
    struct site site = {empty, .folder = folder, .meters = &meter, .meter_count = 1};
    struct recorder_request request = {folder, 300 * NS_PER_MS, .tell = ignore};
    struct error err;
    assert_works(recorder_run(&site, &request, answer, &err));
    assert_works(recorder_run(&site, &request, answer, &err));
    assert_int_equal(json_get_integer(answer, "readings"), 0);
    assert_int_equal(stored(folder, "m").count, 2);
    assert_int_equal(stored(folder, "m").notes, 0);
}

static int64_t fetch(const char *folder, struct site_meter *meters, size_t count, int64_t from_min,
                     int64_t to_min)
{
    AUTO(drop_json) json_t *answer = json_object();
    AUTO(drop_json) json_t *empty = json_object();
    struct site site = {empty, .folder = "/", .meters = meters, .meter_count = count};
    struct recorder_request request = {
        folder, 0, {START_NS + from_min * NS_PER_MIN, START_NS + to_min * NS_PER_MIN}, ignore};
    struct error err;
    assert_works(recorder_fetch(&site, &request, answer, &err));
    return json_get_integer(answer, "readings");
}

TEST(what_was_recorded_after_a_fetched_period_keeps_its_site)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_hour_writer) struct hour_writer live = {.workspace_folder = folder};
    AUTO(drop_json) json_t *named = json_pack("{ss}", "name", "live");
    struct site_meter meter = fake_meter("m", &(struct fake){0}, 1);
    struct error err;
    assert_works(recording_keep_site(folder, START_NS, &(struct site){named, .folder = "/"}, &err));
    add_seconds(&live, 600, 610);
    assert_works(hour_writer_flush(&live, false, &err));
    fetch(folder, &meter, 1, 2, 4);
    for (int minute = 1; minute <= 5; minute += 2) {
        AUTO(drop_site) struct site site = {0};
        assert_works(recording_site(folder, START_NS + minute * NS_PER_MIN, &site, &err));
        assert_string_equal(site.name, minute == 3 ? "site" : "live");
    }
}

TEST(history_fills_gaps_and_counts_nothing_twice)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_hour_writer) struct hour_writer live = {.workspace_folder = folder};
    struct fake fakes[] = {{.fails = true}, {0}};
    struct site_meter meters[] = {fake_meter("bad", &fakes[0], 1), fake_meter("m", &fakes[1], 1)};
    struct error err;
    add_seconds(&live, 600, 610);
    assert_works(hour_writer_flush(&live, false, &err));
    assert_int_equal(fetch(folder, meters, 2, 5, 3000), 55 + 2995);
    assert_int_equal(fetch(folder, meters, 2, 5, 3000), 0);
    assert_int_equal(fetch(folder, meters + 1, 1, 0, 3001), 6);
    struct tally tally = stored(folder, "m");
    assert_int_equal(tally.count, 3002 + 9);
    assert_int_equal(tally.notes + tally.resets, 0);

    AUTO(drop_memory) char *copy = path_join(folder, FIRST_FILE ".damaged");
    scratch_write(folder, FIRST_FILE, "damage\n");
    assert_int_equal(fetch(folder, meters + 1, 1, 0, 100), 60);
    assert_true(file_exists(copy));
}

RUN_TESTS(CASE(polls_keep_to_the_wall_clock_and_a_step_breaks_the_counter),
          CASE(an_outage_is_told_once_and_retried_ever_less_often),
          CASE(refused_credentials_rest_until_they_are_changed),
          CASE(the_disk_can_fill_or_the_writer_die_at_any_byte),
          CASE(a_file_that_is_removed_is_begun_again), CASE(a_slow_or_broken_meter_delays_no_other),
          CASE(a_restart_stores_no_old_sample_again),
          CASE(what_was_recorded_after_a_fetched_period_keeps_its_site),
          CASE(history_fills_gaps_and_counts_nothing_twice))
