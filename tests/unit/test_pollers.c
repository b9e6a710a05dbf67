/* What the Redfish, IPMI and Prometheus back ends do without a network. */
#include "base/clock.h"
#include "site/ipmi_reply.h"
#include "site/poller.h"
#include "site/prometheus_query.h"
#include "site/redfish_tap.h"
#include "support.h"

/* With ' for ". */
static json_t *parse(const char *text)
{
    AUTO(drop_memory) char *copy = xstrdup(text);
    for (char *quote; (quote = strchr(copy, '\''));)
        *quote = '"';
    json_t *value = json_loads(copy, 0, NULL);
    assert_non_null(value);
    return value;
}

#define PROMETHEUS(keys) &prometheus_poller, "{'url': 'http://p', " keys "}"

TEST(mistakes_in_a_meter_are_named)
{
    static const struct {
        const struct poller_ops *ops;
        const char *json, *words;
    } cases[] = {
        {&redfish_poller, "{}", "has no \"url\""},
        {&redfish_poller, "{'url': 'https://b/redfish/v1/Chassis/1'}", "must not name a resource"},
        {&redfish_poller, "{'url': 'https://b', 'pdu': '1', 'chassis': '1'}", "cannot go with"},
        {&redfish_poller, "{'url': 'https://b', 'sensors': 'a', 'source': 'power'}", "cannot go"},
        {&redfish_poller, "{'url': 'https://b', 'ca_file': 'c', 'verify_tls': false}",
         "not be used"},
        {&ipmi_poller, "{}", "host: is missing"},
        {&ipmi_poller, "{'host': 'b[1-4]'}", "is not a host's name"},
        {&ipmi_poller, "{'host': '-f'}", "is not a host's name"},
        {&ipmi_poller, "{'host': '_b', 'cipher_suite': 0}", "from 1 to 17"},
        {&ipmi_poller, "{'host': 'a,b'}", "is not a host's name"},
        {&ipmi_poller, "{'host': '[::1]:624', 'port': 623}", "also given"},
        {&ipmi_poller, "{'host': 'b', 'cipher_suite': 0}", "from 1 to 17"},
        {&ipmi_poller, "{'host': 'b', 'sensors': ['PS1', 'PS1']}", "twice"},
        {PROMETHEUS("'unit': 'W'"), "has no \"query\""},
        {PROMETHEUS("'query': 'w'"), "has no \"unit\""},
        {PROMETHEUS("'query': 'sum(j)', 'unit': 'J'"), "would hide a counter's resets"},
        {PROMETHEUS("'query': 'w offset 5m', 'unit': 'W'"), "wrong time"},
        {PROMETHEUS("'query': 'w @ 100', 'unit': 'W'"), "wrong time"},
        {PROMETHEUS("'query': 'w[5m]', 'unit': 'W'"), "end in a range"},
        {PROMETHEUS("'query': 'vector(1e3)', 'unit': 'W'"), "names no metric"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        AUTO(drop_json) json_t *object = parse(cases[i].json);
        struct fields fields = fields_begin(object, "meter");
        cases[i].ops->drop_config(cases[i].ops->read_config(&fields, "."));
        assert_fails(fields_end(&fields, &err), cases[i].words);
    }
}

TEST(selectors_are_told_from_expressions)
{
    static const char *const selectors[] = {"w", " rack:w:sum ", "w {a=\"}# offset\"} # why",
                                            "{__name__='w'}", "offset_watts"};
    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        struct error err;
        struct prometheus_query query;
        assert_works(prometheus_query_prepare(selectors[i], NS_PER_S, &query, &err));
        assert_true(query.is_selector);
        free(query.text);
    }
}

TEST(every_look_back_in_an_expression_is_bounded)
{
    static const char *const cases[][2] = {
        {"a+b{x='1'}", "- (last_over_time(a[1001ms])+last_over_time(b{x='1'}[1001ms])))"},
        {"sum by (rack) (w) / 1e3", "- (sum by (rack) (last_over_time(w[1001ms])) / 1e3))"},
        {"v * on(n) group_left i",
         "- (last_over_time(v[1001ms]) * on(n) group_left last_over_time(i[1001ms])))"},
        {"rate(j[1m]) or w", "- (rate(j[1m]) or last_over_time(w[1001ms])))"},
        {"max_over_time(w[2m:1m])", "- (max_over_time(last_over_time(w[1001ms])[2m:1m])))"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        struct prometheus_query query;
        assert_works(prometheus_query_prepare(cases[i][0], NS_PER_S, &query, &err));
        assert_false(query.is_selector);
        assert_contains(query.text, cases[i][1]);
        free(query.text);
    }
}

#define DCMI(watts, state) "dc " watts " 0b 00 ae 08 63 00 00 00 00 00 e8 03 00\n 00 " state "\n"

TEST(only_a_whole_and_active_dcmi_reply_counts)
{
    struct error err;
    double watts;
    assert_works(ipmi_dcmi_power(&ipmitool_client, " " DCMI("68 01", "40"), &watts, &err));
    assert_near(watts, 360, 0);
    assert_works(
        ipmi_dcmi_power(&freeipmi_client, "rcvd: 02 00 " DCMI("01 10", "40"), &watts, &err));
    assert_near(watts, 4097, 0);
    static const char *const cases[][2] = {
        {DCMI("68 01", "00"), "deactivated"},
        {DCMI("00 00", "00"), "deactivated"},
        {DCMI("00 00", "40"), "is 0 W"},
        {DCMI("ff ff", "40"), "is 65535 W"},
        {DCMI("68 01", ""), "no DCMI"},
        {DCMI("68 xx", "40"), "no DCMI"},
        {"", "no DCMI"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(ipmi_dcmi_power(&ipmitool_client, cases[i][0], &watts, &err), cases[i][1]);
    assert_fails(ipmi_dcmi_power(&freeipmi_client, "rcvd: 02 C0 \n", &watts, &err), "02 C0");
}

static int add_sensors(const char *names, double *out_w, struct error *err)
{
    AUTO(drop_strlist) struct strlist list = {0};
    strlist_split(&list, names, "+");
    return ipmi_sensor_power(&freeipmi_client,
                             "1,PS1 In,120.50,W,'OK'\n2,PS2 In,0.00,W,'OK'\n3,PS3 In,N/A,W,N/A\n"
                             "4,Inlet,21.00,C,'OK'\n5,Twin,1.00,W,'OK'\n6,Twin,2.00,W,'OK'\n"
                             "7,PS4 In,80.00,W,'OK'\n",
                             &list, out_w, err);
}

TEST(sensors_are_added_only_if_all_read_watts)
{
    struct error err;
    double watts;
    assert_works(add_sensors("PS1 In+PS2 In+PS4 In", &watts, &err));
    assert_near(watts, 200.5, 0);
    assert_fails(add_sensors("PS1 In+PS3 In", &watts, &err), "'PS3 In' has no reading");
    assert_fails(add_sensors("Inlet", &watts, &err), "not in watts");
    assert_fails(add_sensors("Twin", &watts, &err), "2 sensors named");
    assert_fails(add_sensors("PS1", &watts, &err), "unknown sensor");
}

static struct site_reading tap_text(struct redfish_tap *tap, const char *text)
{
    struct error err;
    struct site_reading reading;
    AUTO(drop_json) json_t *resource = parse(text);
    assert_works(redfish_tap_read(NULL, tap, resource, &reading, &err));
    return reading;
}

TEST(redfish_readings_have_their_units_or_are_missing)
{
    static const struct {
        enum redfish_shape shape;
        const char *json;
        double value;
    } cases[] = {
        {REDFISH_POWER_WATTS, "{'PowerWatts': {'Reading': 1.5}}", 1.5},
        {REDFISH_POWER_WATTS, "{'PowerWatts': {'Reading': null}}", NAN},
        {REDFISH_POWER_WATTS, "{'PowerWatts': {'Reading': -1}}", NAN},
        {REDFISH_POWER_WATTS, "{'PowerWatts': {'Reading': 0}}", NAN},
        {REDFISH_ENERGY_KWH, "{'EnergykWh': {'Reading': 2}}", 7.2e6},
        {REDFISH_ENERGY_SENSOR, "{'Reading': 2, 'ReadingType': 'EnergyWh'}", 7200},
        {REDFISH_ENERGY_SENSOR, "{'Reading': 2, 'ReadingUnits': 'J'}", 2},
        {REDFISH_ENERGY_SENSOR, "{'Reading': 2, 'ReadingType': 'EnergykWh', 'ReadingUnits': 'J'}",
         NAN},
        {REDFISH_POWER_SENSOR, "{'Reading': 2}", NAN},
        {REDFISH_POWER_SENSOR, "{'Reading': 2, 'ReadingType': 'Power', 'ReadingUnits': 'kW'}", NAN},
        {REDFISH_POWER_SENSOR,
         "{'Reading': 2, 'ReadingUnits': 'W', 'Status': {'State': 'Disabled'}}", NAN},
        {REDFISH_POWER_CONTROL,
         "{'PowerControl': [{'PowerConsumedWatts': null}, {'PowerConsumedWatts': 90}]}", NAN},
        {REDFISH_POWER_CONTROL,
         "{'PowerControl': [{'PhysicalContext': 'CPU', 'PowerConsumedWatts': 90},"
         " {'PhysicalContext': 'Chassis', 'PowerConsumedWatts': 300}]}",
         300},
        {REDFISH_OLD_SUPPLIES,
         "{'PowerSupplies': [{'PowerInputWatts': 9}, {'PowerInputWatts': 0},"
         " {'Status': {'State': 'Absent'}}, {'PowerInputWatts': 8}]}",
         17},
        {REDFISH_OLD_SUPPLIES, "{'PowerSupplies': [{'PowerInputWatts': 9}, {}]}", NAN},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct redfish_tap tap = {.shape = cases[i].shape, .of_chassis = true};
        double value = tap_text(&tap, cases[i].json).value;
        free(tap.reset_time);
        if (isnan(cases[i].value) ? !isnan(value) : value != cases[i].value)
            fail_msg("%s gives %g", cases[i].json, value);
    }
}

TEST(a_new_reset_time_marks_the_next_reading)
{
    struct redfish_tap tap = {.shape = REDFISH_ENERGY_KWH};
    assert_false(tap_text(&tap, "{'EnergykWh': {'Reading': 1}}").reset);
    assert_true(tap_text(&tap, "{'EnergykWh': {'Reading': 2, 'SensorResetTime': 'a'}}").reset);
    assert_false(tap_text(&tap, "{'EnergykWh': {'Reading': 3}}").reset);
    assert_false(tap_text(&tap, "{'EnergykWh': {'Reading': 3, 'SensorResetTime': 'a'}}").reset);
    tap_text(&tap, "{'EnergykWh': {'Reading': null, 'SensorResetTime': 'b'}}");
    assert_true(tap_text(&tap, "{'EnergykWh': {'Reading': 4, 'SensorResetTime': 'b'}}").reset);
    free(tap.reset_time);
}

RUN_TESTS(CASE(mistakes_in_a_meter_are_named), CASE(selectors_are_told_from_expressions),
          CASE(every_look_back_in_an_expression_is_bounded),
          CASE(only_a_whole_and_active_dcmi_reply_counts),
          CASE(sensors_are_added_only_if_all_read_watts),
          CASE(redfish_readings_have_their_units_or_are_missing),
          CASE(a_new_reset_time_marks_the_next_reading))
