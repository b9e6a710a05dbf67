#include "support.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "site/poller.h"
#include "site/snmp_config.h"

#define DEFAULTS "'defaults': {'snmp': {'host': '127.0.0.1'}}, "

/* Single quotes stand for double ones. */
static char *write_json(const char *folder, const char *text)
{
    AUTO(drop_memory) char *json = xstrdup(text);
    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    scratch_write(folder, "file.json", json);
    return path_join(folder, "file.json");
}

static int load(const char *text, struct site *site, struct error *err)
{
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_memory) char *path = write_json(folder, text);
    return site_load(path, site, err);
}

static void assert_list(const struct strlist *list, const char *expected)
{
    AUTO(drop_memory) char *joined = strlist_join(list, " ");
    assert_string_equal(joined, expected);
}

TEST(one_entry_stands_for_many_racks)
{
    AUTO(drop_site) struct site site = {0};
    struct error err;
    assert_works(load("{'pue': 1.25, 'defaults': {'snmp': {'host': '{name}.{rack}.invalid', "
                      "'interval': '5s', 'credentials': {'file': 'keys/{name}.json'}}}, 'racks': ["
                      "{'name': 'r[001-167]', 'pdus': '{rack}-a,{rack}-b', 'servers': 24, "
                      "'cores_per_server': 128}, {'name': 'disks', 'subsystem': 'storage', "
                      "'unmetered_pdus': 1, 'pdus': [{'name': 'd', 'host': '[::1]:99', "
                      "'interval': null}]}]}",
                      &site, &err));
    assert_int_equal(site.meter_count, 335);
    assert_int_equal(site.rack_count, 168);
    assert_near(site.pue, 1.25, 0);
    assert_list(&site.racks[1].feeds, "r002-a r002-b");
    assert_int_equal(site.racks[1].cores, 24 * 128);
    assert_string_equal(site.racks[1].subsystem, "compute");
    assert_string_equal(site.meters[3].address, "r002-b.r002.invalid");
    assert_string_equal(site.meters[3].rack, "r002");
    assert_true(str_ends(site.meters[3].credentials.file, "/keys/r002-b.json"));
    assert_int_equal(site.meters[3].credentials.file[0], '/');
    assert_int_equal(site.meters[3].interval_ns, 5 * NS_PER_S);

    const struct snmp_config *config = site.meters[334].config;
    assert_string_equal(config->host, "::1");
    assert_int_equal(config->port, 99);
    assert_int_equal(site.meters[334].interval_ns, NS_PER_S);
    assert_string_equal(site.meters[334].subsystem, "storage");
    assert_int_equal(site.racks[167].unmetered_pdus, 1);
    assert_int_equal(site.racks[167].cores, 0);
}

TEST(nodes_get_their_feeds)
{
    AUTO(drop_site) struct site site = {0};
    struct error err;
    assert_works(load("{" DEFAULTS "'racks': [{'name': 'r', 'pdus': ['a', 'b'], "
                      "'cores_per_server': 8, 'nodes': ['z', {'name': 'n[9-11]', 'cores': 64, "
                      "'feeds': ['a/[1-3]', 'b/[12,11,10]'], 'bmc': {'type': 'snmp'}}]}], 'nodes': "
                      "[{'name': 'g[1-2]', 'bmc': {'type': 'snmp', 'host': '{node}.invalid'}}, "
                      "{'name': 'big', 'feeds': 'a/[20-21]'}, "
                      "{'name': 'm[1-2]', 'feeds': '{node}-wall'}], 'meters': 'm[1-2]-wall'}",
                      &site, &err));
    assert_list(&site_find_node(&site, "n10")->feeds, "a/2 b/11");
    assert_string_equal(site_find_node(&site, "n10")->rack, "r");
    assert_list(&site_find_node(&site, "g2")->feeds, "g2-bmc");
    assert_list(&site_find_node(&site, "big")->feeds, "a/20 a/21");
    assert_list(&site_find_node(&site, "m2")->feeds, "m2-wall");
    assert_list(&site_find_node(&site, "z")->feeds, "");
    assert_null(site_find_node(&site, "n12"));
    assert_list(&site.meters[1].parts, "10 11 12");
    assert_list(&site.racks[0].feeds, "a b");
    assert_string_equal(site.meters[2].name, "n9-bmc");
    assert_null(site.meters[2].rack);
    assert_int_equal(site.racks[0].servers, 4);
    assert_int_equal(site.racks[0].cores, 8 + 3 * 64);
    assert_true(isnan(site.pue));
}

TEST(cores_that_are_partly_known_are_unknown)
{
    AUTO(drop_site) struct site site = {0};
    struct error err;
    assert_works(load("{'racks': [{'name': 'a', 'nodes': ['x', {'name': 'y', 'cores': 4}]}, "
                      "{'name': 'b', 'servers': 2, 'nodes': {'name': 'z', 'cores': 4}}]}",
                      &site, &err));
    assert_int_equal(site.racks[0].cores, 0);
    assert_int_equal(site.racks[1].cores, 0);
}

TEST(a_rate_may_be_a_number_with_a_unit)
{
    AUTO(drop_site) struct site site = {0};
    struct error err;
    assert_works(load("{'carbon': '0.35kg/kWh', 'price': '2031/tariff.csv'}", &site, &err));
    assert_string_equal(site.carbon, "0.35kg/kWh");
    assert_true(str_ends(site.price, "/2031/tariff.csv"));
}

TEST(mistakes_are_named)
{
    static const char *const cases[][2] = {
        {"'rack': []", "unknown key 'rack'"},
        {"'pue': 0.8", "pue: must be from 1"},
        {"'pue': '1,25'", "a number in quotes"},
        {"'racks': [{'pdus': 'a'}]", "racks[0].name: is missing"},
        {"'racks': [{'name': 'r', 'pdus': [7]}]", "racks[0].pdus[0]: must be an object"},
        {"'racks': [{'name': 'r[1-2]', 'pdus': 'a'}]", "meter 'a' is given twice"},
        {"'racks': [{'name': 'r', 'servers': 1, 'nodes': 'n[1-2]'}]", "fewer than the rack's 2"},
        {"'racks': [{'name': 'r', 'cores': 8, 'servers': 2, 'cores_per_server': 8}]", "not the 16"},
        {"'racks': [{'name': 'r', 'pdus': 'a', 'feeds': 'a/1'}]", "already counted for rack 'r'"},
        {"'nodes': ['n1', 'n[1-2]']", "node 'n1' is given twice"},
        {"'nodes': {'name': 'n', 'feeds': 'b/1'}, 'meters': 'a'", "unknown meter 'b'"},
        {"'nodes': {'name': 'n', 'feeds': 'a/1-4'}, 'meters': 'a'", "not an outlet's number"},
        {"'nodes': {'name': 'n', 'feeds': 'a/'}, 'meters': 'a'", "names no channels"},
        {"'nodes': {'name': 'n[1-3]', 'feeds': 'a/[1-2]'}, 'meters': 'a'", "2 channels for 3"},
        {"'nodes': {'name': 'n[1-2]', 'feeds': 'a/[1,1]'}, 'meters': 'a'", "counted for node 'n1'"},
        {"'meters': {'name': 'a', 'type': 'smnp'}", "meters.type: unknown type 'smnp'"},
        {"'meters': {'name': 'a/b'}", "not a usable name"},
        {"'meters': {'name': 'a', 'intervall': '1s'}", "unknown key 'intervall'"},
        {"'meters': {'name': 'a', 'interval': 5}", "text with a unit"},
        {"'meters': {'name': 'a', 'host': '{rack}'}", "belongs to no rack"},
        {"'meters': {'name': 'a', 'host': null}", "host: is missing"},
        {"'meters': {'name': 'a', 'host': 'x:70000'}", "not a host's name"},
        {"'meters': {'name': 'a', 'type': 'ipmi', 'host': 'n[1-4]'}", "not a host's name"},
        {"'meters': {'name': 'a', 'type': 'ipmi', 'host': '::1%a,b'}", "not a host's name"},
        {"'meters': {'name': 'a', 'oids': [{'oid': 'sysName.0', 'unit': 'W'}]}", "in numbers"},
        {"'meters': {'name': 'a', 'oids': [{'oid': '1.3.6.1'}]}", "oids[0].unit: is missing"},
    };
    struct site site = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(drop_memory) char *text = xformat("{" DEFAULTS "%s}", cases[i][0]);
        assert_fails(load(text, &site, &err), cases[i][1]);
        assert_int_equal(err.kind, ERR_INPUT);
    }
    assert_fails(load("{'defaults': {'snmp': {'hots': 'x'}}, 'meters': 'a'}", &site, &err),
                 "defaults.snmp.hots: unknown key");
}

TEST(a_secret_in_the_site_file_is_refused_and_not_repeated)
{
    static const char *const cases[] = {
        "'community': 'hunter2'",
        "'Password': 'hunter2'",
        "'credentials': 'hunter2'",
        "'credentials': {'env': 'hunter2'}",
        "'credentials': {'user': 'hunter2'}",
        "'host': 'admin:hunter2@pdu'",
        "'url': 'https://admin:hunter2/x@pdu'",
        "'url': 'https://pdu/?a=1&access_token=hunter2'",
        "'host': 'pdu' 'hunter2'",
        "'host': hunter2",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct site site = {0};
        struct error err;
        AUTO(drop_memory) char *text =
            xformat("{" DEFAULTS "'meters': [{'name': 'a', %s}]}", cases[i]);
        assert_fails(load(text, &site, &err), "file.json");
        assert_null(strstr(err.message, "hunter"));
        assert_null(strstr(err.hint, "hunter"));
    }
    AUTO(drop_site) struct site site = {0};
    struct error err;
    assert_works(load("{'racks': [{'name': 'r', 'comment': 'was hunter2'}]}", &site, &err));
    AUTO(drop_memory) char *kept = json_canonical(site.json);
    assert_null(strstr(kept, "hunter2"));
}

TEST(credentials_come_from_a_file_that_is_never_quoted)
{
    static const char *const bad[] = {
        "hunter2", "{'password': hunter2}",      "{'hunter2': 'x'}",
        "{}",      "{'password': 'hunter2\\n'}", "{'password': ['hunter2']}"};
    AUTO(drop_scratch) char *folder = scratch_new();
    AUTO(drop_credentials) struct credentials credentials = {0};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        AUTO(drop_memory) char *path = write_json(folder, bad[i]);
        assert_fails(credentials_load(&(struct credentials_source){path, NULL}, &credentials, &err),
                     "file.json");
        assert_null(strstr(err.message, "hunter"));
    }
    AUTO(drop_memory) char *path = write_json(folder, "{'user': 'u', 'privacy_password': 'p'}");
    struct credentials_source source = {path, NULL};
    assert_works(credentials_load(&source, &credentials, &err));
    assert_string_equal(credentials.privacy_password, "p");
    assert_null(credentials.password);
    chmod(path, 0640);
    assert_true(credentials_exposed(&source));
    chmod(path, 0600);
    assert_false(credentials_exposed(&source));
}

TEST(credentials_come_from_the_environment)
{
    AUTO(drop_credentials) struct credentials credentials = {0};
    struct credentials_source source = {NULL, "TEST_SITE"};
    struct error err;
    assert_fails(credentials_load(&source, &credentials, &err), "TEST_SITE_");
    setenv("TEST_SITE_COMMUNITY", "c", 1);
    assert_works(credentials_load(&source, &credentials, &err));
    assert_string_equal(credentials.community, "c");
}

RUN_TESTS(CASE(one_entry_stands_for_many_racks), CASE(nodes_get_their_feeds),
          CASE(cores_that_are_partly_known_are_unknown), CASE(a_rate_may_be_a_number_with_a_unit),
          CASE(mistakes_are_named), CASE(a_secret_in_the_site_file_is_refused_and_not_repeated),
          CASE(credentials_come_from_a_file_that_is_never_quoted),
          CASE(credentials_come_from_the_environment))
