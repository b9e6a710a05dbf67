/* The SNMP back end, against devices that are tables. test_record.py has the real agents. */
#include "support.h"

#include "base/clock.h"
#include "site/snmp_talk.h"

#define IDENTITY "1.3.6.1.2.1.1.2.0"
#define EATON "1.3.6.1.4.1.534.6.6.7"
#define APC "1.3.6.1.4.1.318"
#define RARITAN "1.3.6.1.4.1.13742.6"
#define SENTRY "1.3.6.1.4.1.1718.4"

struct bench {
    struct site site;
    struct inbox inbox;
    struct watch watch;
    struct snmp_talk talk;
    json_t *device; /* a number or text for each OID */
    size_t most_values, questions;
    struct instant now;
    struct text heard; /* the last poll's readings and notices */
    struct site_reading last;
};

static void drop_bench(struct bench **bench)
{
    drop_snmp_talk(&(*bench)->talk);
    drop_watch(&(*bench)->watch);
    drop_site(&(*bench)->site);
    drop_text(&(*bench)->heard);
    json_decref((*bench)->device);
    free(*bench);
}

/* `values` has "ROW=VALUE" words below `root`. An empty value removes the row. */
static void set(struct bench *bench, const char *root, const char *values)
{
    AUTO(drop_strlist) struct strlist words = {0};
    strlist_split(&words, values, " ");
    for (size_t i = 0; i < words.count; i++) {
        const char *value = strchr(words.items[i], '=') + 1;
        AUTO(drop_memory) char *oid =
            xformat("%s.%.*s", root, (int)(value - 1 - words.items[i]), words.items[i]);
        char *end;
        double number = strtod(value, &end);
        if (*value)
            json_object_set_new(bench->device, oid, *end ? json_text(value) : json_real(number));
        else
            json_object_del(bench->device, oid);
    }
}

/* `keys` are more of the meter's, with single quotes; `feeds` are a node's. */
static struct bench *bench_new(const char *identity, const char *keys, const char *feeds)
{
    struct bench *bench = xcalloc(1, sizeof *bench);
    *bench = (struct bench){.inbox = INBOX_INIT, .most_values = SNMP_BATCH};
    AUTO(drop_memory) char *text = xformat("{'meters': {'name': 'p', 'host': '127.0.0.1' %s}, "
                                           "'nodes': {'name': 'n', 'feeds': [%s]}}",
                                           keys, feeds);
    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';
    AUTO(drop_json) json_t *json = json_loads(text, 0, NULL);
    struct error err;
    assert_non_null(json);
    assert_works(site_from_json(json, "/", &bench->site, &err));
    bench->watch = (struct watch){.meter = bench->site.meters, .inbox = &bench->inbox};
    bench->talk.watch = &bench->watch;
    bench->device = json_pack("{ss}", IDENTITY, identity);
    bench->now = (struct instant){NS_PER_H, NS_PER_H};
    return bench;
}

static struct snmp_value look_up(json_t *device, const struct snmp_oid *asked, bool next)
{
    struct snmp_value found = {*asked, next ? VALUE_END : VALUE_ABSENT, NAN, ""};
    const char *key;
    json_t *value;
    json_object_foreach (device, key, value) {
        struct snmp_oid oid;
        assert_true(snmp_oid_parse(key, &oid));
        int order = snmp_oid_order(&oid, asked);
        if (next ? order <= 0 || (found.type != VALUE_END && snmp_oid_order(&oid, &found.oid) > 0)
                 : order != 0)
            continue;
        bool text = json_is_string(value);
        found = (struct snmp_value){oid, text ? VALUE_TEXT : VALUE_INTEGER,
                                    text ? NAN : json_number_value(value), ""};
        snprintf(found.text, sizeof found.text, "%s", text ? json_string_value(value) : "");
    }
    return found;
}

static int converse(struct bench *bench, struct error *err)
{
    snmp_talk_begin(&bench->talk, bench->now);
    bench->questions = 0;
    for (struct snmp_request request; snmp_talk_question(&bench->talk, &request);) {
        struct snmp_reply reply = {.too_big = request.count > bench->most_values};
        for (size_t i = 0; i < request.count && !reply.too_big; i++)
            reply.values[reply.count++] = look_up(bench->device,
                                                  !request.walk ? &request.oids[i]
                                                  : i           ? &reply.values[i - 1].oid
                                                                : request.oids,
                                                  request.walk);
        assert_true(++bench->questions < 100);
        if (snmp_talk_hear(&bench->talk, &reply, bench->now, err) < 0)
            return -1;
    }
    return snmp_talk_finish(&bench->talk, bench->now, err);
}

/* Polls a second later. Gives "CHANNEL=5W" or "CHANNEL=5Wh" for each reading, with '!' for a reset,
 * and then the notices. */
static const char *poll(struct bench *bench)
{
    struct error err;
    bench->now = (struct instant){bench->now.utc_ns + NS_PER_S, bench->now.mono_ns + NS_PER_S};
    assert_true(watch_begin(&bench->watch, bench->now));
    watch_end(&bench->watch, bench->now, converse(bench, &err) < 0 ? &err : NULL);
    AUTO(drop_delivery) struct delivery delivery = inbox_collect(&bench->inbox);
    drop_text(&bench->heard);
    for (size_t i = 0; i < delivery.reading_count; i++) {
        bench->last = delivery.readings[i].reading;
        bool energy = bench->last.kind == READING_ENERGY_J;
        text_format(&bench->heard, "%s%s=%.11g%s%s", i ? " " : "",
                    delivery.readings[i].series->channel, bench->last.value / (energy ? 3600 : 1),
                    energy ? "Wh" : "W", bench->last.reset ? "!" : "");
    }
    for (size_t i = 0; i < delivery.notice_count; i++)
        text_format(&bench->heard, "; %s", delivery.notices[i].text.message);
    return text_str(&bench->heard);
}

static struct bench *eaton_chain(const char *keys, const char *feeds)
{
    struct bench *bench = bench_new(EATON, keys, feeds);
    set(bench, EATON,
        "3.5.1.4.0.1=1000 3.5.1.5.0.1=50 3.5.1.6.0.1=7 3.5.1.4.1.1=200 3.5.1.5.1.1=4 "
        "6.5.1.3.0.2=30 6.5.1.4.0.2=3 6.5.1.3.1.2=40 6.5.1.4.1.2=2");
    return bench;
}

TEST(a_chain_is_added_up_or_read_unit_by_unit)
{
    AUTO(drop_bench) struct bench *all = eaton_chain("", "'p/2', 'p/1.2'");
    AUTO(drop_bench) struct bench *one = eaton_chain(", 'unit': 1", "'p/2'");
    AUTO(drop_bench) struct bench *none = eaton_chain(", 'unit': 2", "");
    assert_string_equal(poll(all), "p=1200W p=54Wh p/2=30W p/2=3Wh p/1.2=40W p/1.2=2Wh");
    assert_string_equal(poll(one), "p=200W p=4Wh p/2=40W p/2=2Wh");
    assert_string_equal(poll(none), "; p: it shows no unit 2");
    poll(all);
    assert_int_equal(all->questions, 1);
}

TEST(a_sum_that_lacks_a_unit_is_a_gap)
{
    AUTO(drop_bench) struct bench *bench = eaton_chain("", "'p/2'");
    poll(bench);
    set(bench, EATON, "3.5.1.4.1.1=-1");
    assert_string_equal(poll(bench),
                        "p/2=30W p/2=3Wh; p: it gives no value for: total power, total energy");
    set(bench, EATON, "3.5.1.4.1.1= 3.5.1.5.1.1=");
    bench->now = (struct instant){2 * NS_PER_H, 2 * NS_PER_H};
    assert_contains(poll(bench), "p/2=3Wh; p: it shows 1 inlet instead of 2");
    assert_string_equal(poll(bench), "p/2=30W p/2=3Wh");

    set(bench, EATON, "3.5.1.4.1.1=200 3.5.1.5.1.1=4");
    for (int i = 0; i < 60 && bench->watch.state != WATCH_OK; i++)
        poll(bench);
    assert_contains(text_str(&bench->heard), "p=1200W p=54Wh! p/2=30W p/2=3Wh; p: has all its");

    AUTO(drop_bench) struct bench *told = eaton_chain(", 'inlets': 3", "");
    AUTO(drop_bench) struct bench *claimed = eaton_chain("", "");
    set(claimed, EATON, "1.1.0=0,1,2");
    assert_true(str_starts(poll(told), "; p: it shows 2 inlets instead of 3"));
    assert_true(str_starts(poll(claimed), "; p: it shows 2 inlets instead of 3"));
}

TEST(a_unit_that_joins_is_found_without_a_gap)
{
    AUTO(drop_bench) struct bench *bench = eaton_chain("", "");
    poll(bench);
    set(bench, EATON, "3.5.1.4.2.1=5 3.5.1.5.2.1=900");
    for (int i = 0; i < 700 && str_equal(poll(bench), "p=1200W p=54Wh"); i++)
        assert_true(bench->questions <= 2);
    assert_true(str_starts(text_str(&bench->heard), "p=1205W p=954Wh!"));
    for (int i = 0; i < 700; i++)
        assert_string_equal(poll(bench), "p=1205W p=954Wh");
}

TEST(resets_and_wraps)
{
    AUTO(drop_bench) struct bench *one = eaton_chain(", 'unit': 0", "");
    poll(one);
    set(one, EATON, "3.5.1.5.0.1=60 3.5.1.6.0.1=8");
    assert_contains(poll(one), "p=60Wh!; p: the energy counter was reset");
    set(one, EATON, "3.5.1.5.0.1=4294967290");
    assert_string_equal(poll(one), "p=1000W p=4294967290Wh");
    set(one, EATON, "3.5.1.5.0.1=3");
    assert_contains(poll(one), "p=3Wh; p: the energy counter wrapped");
    assert_near(one->last.wrap_j, 0x1p32 * 3600, 0);
    assert_near(one->last.resolution, 3600, 0);

    AUTO(drop_bench) struct bench *sum = eaton_chain("", "");
    poll(sum);
    set(sum, EATON, "3.5.1.5.0.1=4294967290 3.5.1.5.1.1=0");
    assert_contains(poll(sum), "p=4294967290Wh!");
    set(sum, EATON, "3.5.1.5.0.1=3");
    assert_string_equal(poll(sum), "p=1200W p=4294967299Wh");
}

TEST(eaton_phases_are_never_added_to_their_total)
{
    static const char *const cases[][2] = {
        {"2.0.1.1=1 2.0.1.2=2 2.0.1.3=3", "p=61W"},
        {"2.0.1.1=1 2.0.1.2=2 2.0.1.3=4", "p=31W"},
        {"2.0.1.1=1 2.0.1.2=2 2.0.1.3=0", "; p: it gives no value for: total power, total energy"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_bench) struct bench *bench = bench_new(EATON, "", "");
        set(bench, EATON ".3.4.1", "4.0.1.1=10 4.0.1.2=20 4.0.1.3=31");
        set(bench, EATON ".3.4.1", cases[i][0]);
        assert_string_equal(poll(bench), cases[i][1]);
    }
}

TEST(apc_outlets_go_by_module_and_number)
{
    AUTO(drop_bench) struct bench *bench = bench_new(APC ".1.3.4.6", "", "'p/2.1'");
    set(bench, APC ".1.1", "12.1.16.0=999");
    set(bench, APC ".1.1.26.4.3.1", "2.1=1 2.2=2 5.1=114 5.2=6 9.1=10 9.2=1 10.2=01/02/2020");
    set(bench, APC ".1.1.26.9.4.3.1", "2.1=1 4.1=1 7.1=5 2.25=2 4.25=1 7.25=57 11.25=4");
    assert_string_equal(poll(bench), "p=1200W p=1100Wh p/2.1=57W p/2.1=400Wh");
    set(bench, APC ".1.1.26.4.3.1", "10.2=03/04/2031");
    assert_contains(poll(bench), "p=1100Wh! p/2.1=57W p/2.1=400Wh;");
}

TEST(raritan_values_need_their_digits_and_their_state)
{
    AUTO(drop_bench) struct bench *bench = bench_new(RARITAN, ", 'all_outlets': true", "");
    set(bench, RARITAN,
        "3.3.4.1.7.1.1.5=1 3.3.4.1.7.1.1.8=3 5.2.3.1.4.1.1.5=16655 5.2.3.1.4.1.1.8=7250 "
        "3.5.4.1.7.1.3.5=0 5.4.3.1.4.1.3.5=9 5.4.3.1.4.1.3.8=77 "
        "3.5.4.1.7.1.4.5=0 3.5.4.1.6.1.4.5=4 5.4.3.1.4.1.4.5=9");
    bench->most_values = 3;
    assert_string_equal(poll(bench), "p=1665.5W p=7.25Wh p/3=9W");
    set(bench, RARITAN, "5.2.3.1.2.1.1.5=2 5.4.3.1.3.1.3.5=-1");
    assert_string_equal(poll(bench),
                        "p=7.25Wh; p: it gives no value for: total power, part 3 power");
}

TEST(sentry_outlets_count_in_watt_hours)
{
    AUTO(drop_bench) struct bench *bench = bench_new(SENTRY, "", "'p/7', 'p/1.2.7'");
    set(bench, SENTRY ".1",
        "3.3.1.3.1.1=100 3.3.1.3.1.2=20 3.3.1.10.1.1=3 3.3.1.10.1.2=4 "
        "8.3.1.7.1.1.7=11 8.3.1.14.1.1.7=5 8.3.1.7.1.2.7=12 8.3.1.14.1.2.7=-1");
    assert_string_equal(poll(bench), "p=120W p=700Wh p/7=11W p/7=5Wh p/1.2.7=12W");
}

TEST(other_devices_need_their_oids)
{
    AUTO(drop_bench) struct bench *unknown = bench_new(EATON "0", "", "");
    assert_contains(poll(unknown), "its sysObjectID, " EATON "0, is not that of a known PDU");
    AUTO(drop_bench) struct bench *custom =
        bench_new("",
                  ", 'oids': [{'oid': '1.3.9.1', 'unit': 'W'}, {'oid': '1.3.9.2', 'unit': "
                  "'kWh', 'scale': 0.5, 'wraps_at': 1000}]",
                  "");
    set(custom, "1.3.9", "2=999");
    assert_string_equal(poll(custom), "p=499500Wh; p: it gives no value for: total power");
    set(custom, "1.3.9", "2=1");
    assert_contains(poll(custom), "p=500Wh; p: the energy counter wrapped");
}

RUN_TESTS(CASE(a_chain_is_added_up_or_read_unit_by_unit), CASE(a_sum_that_lacks_a_unit_is_a_gap),
          CASE(a_unit_that_joins_is_found_without_a_gap), CASE(resets_and_wraps),
          CASE(eaton_phases_are_never_added_to_their_total),
          CASE(apc_outlets_go_by_module_and_number),
          CASE(raritan_values_need_their_digits_and_their_state),
          CASE(sentry_outlets_count_in_watt_hours), CASE(other_devices_need_their_oids))
